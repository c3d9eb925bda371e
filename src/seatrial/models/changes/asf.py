"""ASF-YOLO's neck: each node sees three scales, and a scale sequence is added to the finest level."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import NECK, Change
from seatrial.models.yolo.blocks import Conv, batch_norm
from seatrial.models.yolo.plan import UP, Layer, Plan, conv, down
from seatrial.models.yolo.tables import c3k2_b, c3k2_k


class _Shrink(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return functional.max_pool2d(x, 2) + functional.avg_pool2d(x, 2)


class ScaleSequence(nn.Module):
    def __init__(self, main: int, fine: int, middle: int, coarse: int, outputs: int) -> None:
        super().__init__()
        self.levels = nn.ModuleList(Conv(width, outputs) for width in (fine, middle, coarse))
        # With the scales stacked along the batch, these are the original's 1x1x1 convolution and 3-D norm.
        self.shared = nn.Sequential(nn.Conv2d(outputs, outputs, 1), batch_norm(outputs), nn.LeakyReLU(0.1))

    def forward(self, main: Tensor, *levels: Tensor) -> Tensor:
        maps = [functional.interpolate(one(x), main.shape[2:]) for one, x in zip(self.levels, levels, strict=True)]
        return main + self.shared(torch.cat(maps)).unflatten(0, (3, -1)).amax(0)


def _apply(plan: Plan, form: str) -> None:
    plan.replaces(NECK)
    shrink = Layer(lambda *widths: _Shrink(), step=2)
    plan.add(x3=conv(512).of(4), x3_small=shrink.of("x3"), x5=conv(512).of(10), x5_up=UP.of("x5"))
    plan.add(n4=c3k2_b(512).of("x3_small", 6, "x5_up"), t=conv(256).of("n4"), t_up=UP.of("t"))
    plan.add(x2=conv(256).of(2), x2_small=shrink.of("x2"), n3=c3k2_b(256).of("x2_small", 4, "t_up"))
    plan.add(n3_down=down(256).of("n3"), o4=c3k2_b(512).of("n3_down", "t"))
    plan.add(o4_down=down(512).of("o4"), o5=c3k2_k(1024).of("o4_down", 10))
    plan.add(o3=Layer(ScaleSequence, apart=True).of("n3", 4, 6, 8))
    plan.levels = ["o3", "o4", "o5"]


CHANGES = {"asf": Change(_apply, "Kang et al., ASF-YOLO, 2024", early=True)}
