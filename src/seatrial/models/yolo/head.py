"""The anchor-free head, and the way from its outputs to boxes."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seatrial.models.yolo.blocks import Conv

_FALL_PER_BIN = {4: 0.5, 8: 0.5, 16: 0.28}
"""By stride. With these slopes an untrained head proposes boxes of about 25, 100 and 480 px at strides 8 to 32."""


@dataclass
class HeadPlan:
    light: bool = True
    """Whether the class branches use depthwise convolutions."""
    dual: bool = False
    """Whether a second pair of branches learns to give each object one box, so that NMS is not needed."""
    nms: bool = False
    """Whether a dual head predicts with its first pair and NMS all the same."""
    bins: int = 16
    box_bias: float = 2.0
    stages: Callable[[int, int], nn.Module] | None = None
    """From an input and a hidden width, what stands in place of each branch's first two stages."""
    mixer: Callable[[Sequence[int], int], nn.Module] | None = None
    """From the levels' widths and a common width, a module that turns their maps into maps of that width."""


class Outputs(NamedTuple):
    """Raw outputs at A anchors, which run row by row, finest level first."""

    sides: (
        Tensor  # (B, A, 4 x bins) the distance to the left, top, right and bottom side: logits of its bins, or itself
    )
    logits: Tensor  # (B, A, K)
    centres: Tensor  # (A, 2) x and y in pixels
    strides: Tensor  # (A, 1)


def decode(sides: Tensor, centres: Tensor, strides: Tensor) -> Tensor:
    """Pixel corners (..., 4) from `Outputs.sides`."""
    reach, bins = sides.float(), sides.shape[-1] // 4
    if bins > 1:
        # Written out, because softmax over a last axis this short is several times slower on a CPU.
        logits = reach.unflatten(-1, (4, bins))
        odds = (logits - logits.detach().amax(-1, keepdim=True)).exp()
        reach = (odds * torch.arange(bins, device=sides.device, dtype=torch.float32)).sum(-1) / odds.sum(-1)
    reach = reach * strides
    return torch.cat([centres - reach[..., :2], centres + reach[..., 2:]], -1)


def _by_anchor(branches: nn.ModuleList, levels: Sequence[Tensor]) -> Tensor:
    maps = (branch(level) for branch, level in zip(branches, levels, strict=True))
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)


class Head(nn.Module):
    def __init__(self, widths: Sequence[int], strides: Sequence[int], classes: int, plan: HeadPlan) -> None:
        super().__init__()
        self.strides, self.bins = tuple(strides), plan.bins
        common = 2 * widths[0] if plan.mixer else 0
        self.mixer = plan.mixer(widths, common) if plan.mixer else nn.Identity()

        def branch(width: int, hidden: int, outputs: int, bias: float, light: bool) -> nn.Sequential:
            def stage(inputs: int, middle: int) -> nn.Module:
                if not light:
                    return Conv(inputs, hidden, 3)
                return nn.Sequential(Conv(inputs, middle, 3, groups=math.gcd(inputs, middle)), Conv(middle, hidden))

            if plan.stages:
                stages = [plan.stages(common or width, hidden), nn.Identity()]
            else:
                stages = [stage(common or width, width), stage(hidden, hidden)]
            whole = nn.Sequential(*stages, nn.Conv2d(hidden, outputs, 1))
            nn.init.constant_(whole.get_parameter("2.bias"), bias)
            return whole

        box_hidden, class_hidden = max(16, widths[0] // 4, 4 * plan.bins), max(widths[0], min(classes, 100))
        self.cv2 = nn.ModuleList(branch(width, box_hidden, 4 * plan.bins, plan.box_bias, False) for width in widths)
        # The class bias expects five objects in a 640 px image, whatever the input size.
        self.cv3 = nn.ModuleList(
            branch(width, class_hidden, classes, math.log(5 / classes / (640 / stride) ** 2), plan.light)
            for width, stride in zip(widths, strides, strict=True)
        )
        if plan.bins > 1:
            # The bin values are never trained or read, but published checkpoints and parameter counts hold them.
            bins = nn.Conv2d(plan.bins, 1, 1, bias=False).requires_grad_(False)
            bins.weight.copy_(torch.arange(plan.bins).view_as(bins.weight))
            self.dfl = nn.ModuleDict({"conv": bins})
        self.pairs = [(self.cv2, self.cv3)]
        if plan.dual:
            self.one2one_cv2, self.one2one_cv3 = copy.deepcopy(self.pairs[0])
            self.pairs.append((self.one2one_cv2, self.one2one_cv3))

    @torch.no_grad()
    def start_small(self) -> None:
        """Tilt the box biases of the fine levels toward short distances.

        With the published flat biases, every first box is 15 strides wide. A small object then overlaps none
        well enough to get a target above zero, and training stalls for a number of epochs that depends on the seed.
        """
        for branches, _ in self.pairs:
            for branch, stride in zip(branches, self.strides, strict=True):
                branch.get_parameter("2.bias").sub_(_FALL_PER_BIN.get(stride, 0) * torch.arange(self.bins).repeat(4))

    def forward(self, levels: list[Tensor], only: int | None = None) -> list[Outputs]:
        """The outputs of each pair of branches, or of the pair `only`. The second pair trains nothing but itself."""
        levels, centres, strides = self.mixer(levels), [], []
        for level, stride in zip(levels, self.strides, strict=True):
            rows, columns = (torch.arange(n, device=level.device) + 0.5 for n in level.shape[2:])
            centres.append(torch.stack(torch.meshgrid(rows, columns, indexing="ij")[::-1], -1).flatten(0, 1) * stride)
            strides.append(torch.full_like(centres[-1][:, :1], stride))
        inputs = (levels, [level.detach() for level in levels])
        return [
            Outputs(
                _by_anchor(boxes, inputs[n]), _by_anchor(classes, inputs[n]), torch.cat(centres), torch.cat(strides)
            )
            for n, (boxes, classes) in enumerate(self.pairs)
            if only in (None, n)
        ]
