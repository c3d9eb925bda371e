"""SDFM: each level of the head gets a learned blend of the backbone's map and the neck's."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from seatrial.models.changes.change import NECK, P2, P5, Change
from seatrial.models.changes.parts import mean_of
from seatrial.models.yolo.blocks import Conv
from seatrial.models.yolo.plan import Layer, Plan


class DetailFusion(nn.Module):
    def __init__(self, width: int, *same: int) -> None:
        super().__init__()
        self.channels = nn.Sequential(Conv(2 * width, width // 2), Conv(width // 2, 2 * width, linear=True))
        self.join = Conv(2 * width, width)
        self.local = nn.Sequential(Conv(width, width // 4), Conv(width // 4, width, linear=True))
        self.whole = nn.Sequential(Conv(width, width // 4), Conv(width // 4, width))

    def forward(self, first: Tensor, second: Tensor) -> Tensor:
        both = torch.cat([first, second], 1)
        both = both * (1 + self.channels(mean_of(both)).sigmoid())
        (first, second), joined = both.chunk(2, 1), self.join(both)
        return second + (self.local(joined) * self.whole(mean_of(joined))).sigmoid() * (first - second)


def _apply(plan: Plan, form: str) -> None:
    plan.needs(NECK, P2, P5)
    plan.layers[16] = replace(plan.layers[16], width=512)
    fusion = Layer(DetailFusion, apart=True)
    plan.add(o3=fusion.of(4, 16), o4=fusion.of(6, 19), o5=fusion.of(10, 22))
    plan.levels = ["o3", "o4", "o5"]


CHANGES = {"sdfm": Change(_apply, "Tang et al., PSFusion, 2023")}
