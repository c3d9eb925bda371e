"""Multi-frequency responses after each downsampling: fine, middle and coarse bands, mixed channel by channel."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import Change
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Layer, Plan


def bands(x: Tensor) -> Tensor:
    """(B, 3C, H, W): each channel's three bands in turn. They sum to the channel."""
    near, far = (functional.avg_pool2d(x, side, 1, side // 2) for side in (3, 7))
    pixels = [band.permute(0, 2, 3, 1) for band in (x - near, near - far, far)]
    return torch.stack(pixels, -1).flatten(3).permute(0, 3, 1, 2)


class Mfa(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.mix = Conv(3 * inputs, outputs, 3, groups=inputs, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(bands(x))


def _apply(plan: Plan, form: str) -> None:
    for number in (key for key in (1, 3, 5, 7) if key in plan.layers):
        plan.insert(number, **{f"mfa{number}": Layer(Mfa).of(number)})


CHANGES = {"mfa": Change(_apply, "the sonar paper", caveat="is a stand-in: no description or code is public")}
