"""The anchor-free head, and the way from its outputs to boxes."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.oriented import rotate

ONE_TO_MANY = 0
ONE_TO_ONE = 1
"""The places of a head's pairs of branches. Only a dual head has the second."""

_BIAS_FALL_PER_BIN = {4: 0.5, 8: 0.5, 16: 0.28}
"""By stride. With these slopes an untrained head proposes boxes of about 25, 100 and 480 px at strides 8 to 32."""


@dataclass
class HeadPlan:
    light: bool = True
    """Whether the class branches use depthwise convolutions."""
    dual: bool = False
    """Whether a one-to-one pair of branches learns to give each object one box, so that NMS is not needed."""
    nms: bool = False
    """Whether a dual head predicts with its one-to-many pair and NMS all the same."""
    bins: int = 16
    """Of the distribution over each side's distance (`reg_max`). With 1, the distance itself is predicted."""
    box_bias: float = 2.0
    bounded_angle: bool = True
    """Whether an oriented head's angle is held from -45 to 135 degrees by a sigmoid, or is its output as it is."""
    stages: Callable[[int, int], nn.Module] | None = None
    """From an input and a hidden width, what stands in place of each branch's first two stages."""
    mixer: Callable[[Sequence[int], int], nn.Module] | None = None
    """From the levels' widths and a common width, a module that turns their maps into maps of that width."""


class HeadOutputs(NamedTuple):
    """Raw outputs at A anchors, which run row by row, finest level first."""

    sides: Tensor  # (B, A, 4 x bins) for the left, top, right and bottom side: its bins' logits, or its distance
    logits: Tensor  # (B, A, K)
    centres: Tensor  # (A, 2) x and y in pixels
    strides: Tensor  # (A, 1)
    angles: Tensor | None = None  # (B, A, 1) float32, clockwise radians, by which the sides are turned about the anchor


class BranchPair(NamedTuple):
    """Each list has a branch for each level."""

    boxes: nn.ModuleList
    classes: nn.ModuleList
    angles: nn.ModuleList | None


def decode_boxes(sides: Tensor, centres: Tensor, strides: Tensor, angles: Tensor | None = None) -> Tensor:
    """Pixel corners (..., 4) from the fields of `HeadOutputs`. With angles, they are oriented boxes (..., 5)."""
    bins = sides.shape[-1] // 4
    distances = sides.float()
    if bins > 1:
        # The expected bin. It is written out, because softmax over an axis this short is several times slower on a CPU.
        logits = distances.unflatten(-1, (4, bins))
        odds = (logits - logits.detach().amax(-1, keepdim=True)).exp()
        distances = (odds * torch.arange(bins, device=sides.device, dtype=torch.float32)).sum(-1) / odds.sum(-1)
    distances = distances * strides
    if angles is None:
        return torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], -1)
    before, after = distances.chunk(2, -1)
    box_centres = centres + rotate((after - before) / 2, angles)
    half_sides = (before + after) / 2
    return torch.cat([box_centres - half_sides, box_centres + half_sides, angles], -1)


def make_anchors(levels: Sequence[Tensor], level_strides: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The `centres` and `strides` of `HeadOutputs`."""
    centres = []
    strides = []
    for level, stride in zip(levels, level_strides, strict=True):
        rows = torch.arange(level.shape[2], device=level.device) + 0.5
        columns = torch.arange(level.shape[3], device=level.device) + 0.5
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        points = torch.stack([x, y], -1).flatten(0, 1) * stride
        centres.append(points)
        strides.append(torch.full_like(points[:, :1], stride))
    return torch.cat(centres), torch.cat(strides)


def run_branches(branches: nn.ModuleList, levels: Sequence[Tensor]) -> Tensor:
    """(B, A, outputs)."""
    by_level = [branch(level).permute(0, 2, 3, 1).flatten(1, 2) for branch, level in zip(branches, levels, strict=True)]
    return torch.cat(by_level, 1)


def _make_light_stage(inputs: int, middle: int, outputs: int) -> nn.Module:
    return nn.Sequential(Conv(inputs, middle, 3, groups=math.gcd(inputs, middle)), Conv(middle, outputs))


class Head(nn.Module):
    def __init__(
        self, widths: Sequence[int], strides: Sequence[int], classes: int, plan: HeadPlan, oriented: bool = False
    ) -> None:
        super().__init__()
        self.strides = tuple(strides)
        self.bins = plan.bins
        self.bounded_angle = plan.bounded_angle
        mixed_width = 2 * widths[0]
        self.mixer = plan.mixer(widths, mixed_width) if plan.mixer else nn.Identity()

        def make_branch(width: int, hidden: int, outputs: int, bias: float, light: bool) -> nn.Sequential:
            inputs = mixed_width if plan.mixer else width
            if plan.stages:
                stages = [plan.stages(inputs, hidden), nn.Identity()]
            elif light:
                stages = [_make_light_stage(inputs, width, hidden), _make_light_stage(hidden, hidden, hidden)]
            else:
                stages = [Conv(inputs, hidden, 3), Conv(hidden, hidden, 3)]
            last = nn.Conv2d(hidden, outputs, 1)
            nn.init.constant_(last.get_parameter("bias"), bias)
            return nn.Sequential(*stages, last)

        box_hidden = max(16, widths[0] // 4, 4 * plan.bins)
        self.cv2 = nn.ModuleList(
            make_branch(width, box_hidden, 4 * plan.bins, plan.box_bias, light=False) for width in widths
        )
        class_hidden = max(widths[0], min(classes, 100))
        # The class bias expects five objects in a 640 px image, whatever the input size.
        class_biases = [math.log(5 / classes / (640 / stride) ** 2) for stride in strides]
        self.cv3 = nn.ModuleList(
            make_branch(width, class_hidden, classes, bias, plan.light)
            for width, bias in zip(widths, class_biases, strict=True)
        )
        if plan.bins > 1:
            # The bin values are never trained or read, but published checkpoints and parameter counts hold them.
            bin_values = nn.Conv2d(plan.bins, 1, 1, bias=False).requires_grad_(False)
            bin_values.weight.copy_(torch.arange(plan.bins).view_as(bin_values.weight))
            self.dfl = nn.ModuleDict({"conv": bin_values})
        self.cv4 = None
        if oriented:
            self.cv4 = nn.ModuleList(make_branch(width, widths[0] // 4, 1, 0.0, light=False) for width in widths)
        self.pairs = [BranchPair(self.cv2, self.cv3, self.cv4)]
        if plan.dual:
            self.one2one_cv2 = copy.deepcopy(self.cv2)
            self.one2one_cv3 = copy.deepcopy(self.cv3)
            self.one2one_cv4 = copy.deepcopy(self.cv4)
            self.pairs.append(BranchPair(self.one2one_cv2, self.one2one_cv3, self.one2one_cv4))

    @torch.no_grad()
    def start_small(self) -> None:
        """Tilt the box biases of the fine levels toward short distances.

        With the published flat biases, every first box is 15 strides wide. A small object then overlaps none
        well enough to get a target above zero, and training stalls for a number of epochs that depends on the seed.
        """
        bin_numbers = torch.arange(self.bins).repeat(4)
        for pair in self.pairs:
            for branch, stride in zip(pair.boxes, self.strides, strict=True):
                branch.get_parameter("2.bias").sub_(_BIAS_FALL_PER_BIN.get(stride, 0) * bin_numbers)

    def decode_angles(self, outputs: Tensor) -> Tensor:
        outputs = outputs.float()
        return (outputs.sigmoid() - 0.25) * math.pi if self.bounded_angle else outputs

    def forward(self, levels: list[Tensor], only_pair: int | None = None) -> list[HeadOutputs]:
        """The outputs of each pair of branches, or of one of them."""
        levels = self.mixer(levels)
        centres, strides = make_anchors(levels, self.strides)
        outputs = []
        for place, pair in enumerate(self.pairs):
            if only_pair in (None, place):
                # The one-to-one pair trains nothing but itself.
                inputs = [level.detach() for level in levels] if place == ONE_TO_ONE else levels
                sides = run_branches(pair.boxes, inputs)
                logits = run_branches(pair.classes, inputs)
                angles = None if pair.angles is None else self.decode_angles(run_branches(pair.angles, inputs))
                outputs.append(HeadOutputs(sides, logits, centres, strides, angles))
        return outputs
