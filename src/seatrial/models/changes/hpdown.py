"""Hybrid pooling downsampling: half of the channels are averaged and half keep their maxima."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import DOWNSAMPLING, Change
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Plan


class HpDown(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.wide, self.narrow = (Conv(inputs // 4, outputs // 4, kernel, 2) for kernel in (7, 5))
        self.peaks = Conv(inputs // 2, outputs // 2)

    def forward(self, x: Tensor) -> Tensor:
        smooth, sharp = x.chunk(2, 1)
        first, second = functional.avg_pool2d(smooth, 2, 1).chunk(2, 1)
        return torch.cat([self.wide(first), self.narrow(second), self.peaks(functional.max_pool2d(sharp, 3, 2, 1))], 1)


def _apply(plan: Plan, form: str) -> None:
    plan.replaces(DOWNSAMPLING)
    plan.remake((1, 3, 5, 7), HpDown)


CHANGES = {"hpdown": Change(_apply, "the sonar paper; its origin is unknown")}
