"""DAMO-YOLO's RepGFPN: a neck whose nodes also hear from the level below, built of CSP stages."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import NECK, Change
from seatrial.models.yolo.blocks import Conv, chained
from seatrial.models.yolo.plan import UP, Layer, Plan, conv, down


class RepUnit(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.wide, self.point = Conv(width, width, 3, linear=True), Conv(width, width, linear=True)
        self.last = Conv(width, width, 3)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.last(functional.silu(self.wide(x) + self.point(x)))


class CspStage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = outputs // 2
        self.bypass, self.start = Conv(inputs, hidden), Conv(inputs, hidden)
        self.units = nn.ModuleList([RepUnit(hidden), RepUnit(hidden)])
        self.join = Conv(3 * hidden, outputs)

    def forward(self, x: Tensor) -> Tensor:
        return self.join(torch.cat([self.bypass(x), *chained([self.start(x)], self.units)[1:]], 1))


def _apply(plan: Plan, form: str) -> None:
    plan.replaces(NECK)
    stage = partial(Layer, CspStage)
    plan.add(x4_down=down(512).of(6), x5=conv(512).of(10), n5=stage(512).of("x4_down", "x5"))
    plan.add(n5_up=UP.of("n5"), x3_down=down(256).of(4), n4=stage(512).of("n5_up", "x3_down", 6))
    plan.add(n4_up=UP.of("n4"), o3=stage(256).of("n4_up", 4))
    plan.add(o3_down=down(256).of("o3"), o4=stage(512).of("o3_down", "n4"))
    plan.add(n4_down=down(256).of("n4"), o4_down=down(256).of("o4"), o5=stage(1024).of("n5", "n4_down", "o4_down"))
    plan.levels = ["o3", "o4", "o5"]


CHANGES = {"cspstage": Change(_apply, "Xu et al., DAMO-YOLO, 2022", early=True)}
