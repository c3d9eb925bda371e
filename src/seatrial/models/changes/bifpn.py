"""BiFPN: a neck of one width whose nodes take learned, normalised shares of their inputs."""

import torch
from torch import Tensor, nn

from seatrial.models.changes.change import NECK, Change
from seatrial.models.yolo.plan import UP, Key, Layer, Plan, conv, down
from seatrial.models.yolo.tables import c3k2_b


class Blend(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.ones(len(widths) - 1))

    def forward(self, *maps: Tensor) -> Tensor:
        shares = self.shares.relu() / (self.shares.relu().sum() + 1e-4)
        return sum((shares[n] * x for n, x in enumerate(maps[1:], 1)), shares[0] * maps[0])


def _apply(plan: Plan, form: str) -> None:
    def node(name: str, resized: Layer, *others: Key) -> None:
        blend = Layer(Blend, apart=True).of(f"{name}_in", *others)
        plan.add(**{f"{name}_in": resized, f"{name}_blend": blend, name: c3k2_b(256, 4).of(f"{name}_blend")})

    plan.replaces(NECK)
    plan.add(l3=conv(256).of(4), l4=conv(256).of(6), l5=conv(256).of(10))
    node("n4", UP.of("l5"), "l4")
    node("n3", UP.of("n4"), "l3")
    node("o3", down(256).of(2), "l3", "n3")
    node("o4", down(256).of("o3"), "l4", "n4")
    node("o5", down(256).of("o4"), "l5")
    plan.levels = ["o3", "o4", "o5"]


CHANGES = {"bifpn": Change(_apply, "Tan et al., EfficientDet, CVPR 2020", early=True)}
