"""CBAM before the SPPF: a gate over channels, then one over pixels."""

from torch import Tensor, nn

from seatrial.models.changes.change import P5, Change
from seatrial.models.changes.parts import ChannelWeights, SpatialGate
from seatrial.models.yolo.plan import Layer, Plan


class Cbam(nn.Module):
    def __init__(self, width: int, original: bool) -> None:
        super().__init__()
        simple = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(width, width, 1), nn.Sigmoid())
        self.channels = ChannelWeights(width, 16) if original else simple
        self.pixels = SpatialGate(bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.pixels(x * self.channels(x))


def _apply(plan: Plan, form: str) -> None:
    plan.needs(P5)
    plan.insert(8, cbam=Layer(lambda width, _: Cbam(width, form == "original")).of(8))


CHANGES = {"cbam": Change(_apply, "Woo et al., ECCV 2018", ("simple", "original"))}
