"""The anchor-free head, and the way from its outputs to boxes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seatrial.models.yolo.blocks import Conv, depthwise

BINS = 16
_FALL_PER_BIN = {8: 0.5, 16: 0.28}
"""By stride. With these slopes an untrained head proposes boxes of about 25, 100 and 480 px."""


class Outputs(NamedTuple):
    """Raw outputs at A anchors, which run row by row, finest level first."""

    sides: Tensor  # (B, A, 4 * BINS) logits of the distance to the left, top, right and bottom side
    logits: Tensor  # (B, A, K)
    centres: Tensor  # (A, 2) x and y in pixels
    strides: Tensor  # (A, 1)


def decode(sides: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """Pixel corners (..., 4) from side logits (..., 4 * BINS)."""
    # Written out, because softmax over a last axis this short is several times slower on a CPU.
    logits = sides.float().unflatten(-1, (4, BINS))
    odds = (logits - logits.detach().amax(-1, keepdim=True)).exp()
    bins = torch.arange(BINS, device=sides.device, dtype=torch.float32)
    reach = (odds * bins).sum(-1) / odds.sum(-1) * strides
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


def _branch(inputs: int, hidden: int, outputs: int, bias: float, light: bool = False) -> nn.Sequential:
    def stage(width: int) -> nn.Module:
        return nn.Sequential(depthwise(width), Conv(width, hidden)) if light else Conv(width, hidden, 3)

    branch = nn.Sequential(stage(inputs), stage(hidden), nn.Conv2d(hidden, outputs, 1))
    nn.init.constant_(branch.get_parameter("2.bias"), bias)
    return branch


def _by_anchor(maps: list[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)


class Head(nn.Module):
    def __init__(self, widths: Sequence[int], strides: Sequence[int], classes: int, light: bool) -> None:
        super().__init__()
        self.strides = tuple(strides)
        box_hidden = max(widths[0] // 4, 4 * BINS)
        class_hidden = max(widths[0], min(classes, 100))
        self.cv2 = nn.ModuleList(_branch(width, box_hidden, 4 * BINS, 2.0) for width in widths)
        # The class bias expects five objects in a 640 px image, whatever the input size.
        self.cv3 = nn.ModuleList(
            _branch(width, class_hidden, classes, math.log(5 / classes / (640 / stride) ** 2), light)
            for width, stride in zip(widths, strides, strict=True)
        )
        # The bin values are never trained or read, but published checkpoints and parameter counts hold them.
        bins = nn.Conv2d(BINS, 1, 1, bias=False).requires_grad_(False)
        bins.weight.copy_(torch.arange(BINS).view_as(bins.weight))
        self.dfl = nn.ModuleDict({"conv": bins})

    @torch.no_grad()
    def start_small(self) -> None:
        """Tilt the box biases of the fine levels toward short distances.

        With the published flat biases, every first box is 15 strides wide. A small object then overlaps none
        well enough to get a target above zero, and training stalls for a number of epochs that depends on the seed.
        """
        for branch, stride in zip(self.cv2, self.strides, strict=True):
            branch.get_parameter("2.bias").sub_(_FALL_PER_BIN.get(stride, 0) * torch.arange(BINS).repeat(4))

    def forward(self, levels: list[Tensor]) -> Outputs:
        centres, strides = [], []
        for level, stride in zip(levels, self.strides, strict=True):
            rows, columns = (torch.arange(n, device=level.device) + 0.5 for n in level.shape[2:])
            centres.append(torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1) * stride)
            strides.append(torch.full_like(centres[-1][:, :1], stride))
        return Outputs(
            _by_anchor([branch(level) for branch, level in zip(self.cv2, levels, strict=True)]),
            _by_anchor([branch(level) for branch, level in zip(self.cv3, levels, strict=True)]),
            torch.cat(centres),
            torch.cat(strides),
        )
