"""Large-kernel grouped attention gates: the neck decides which pixels of a skip connection get through."""

from torch import Tensor, nn

from seatrial.models.changes.change import NECK, Change
from seatrial.models.yolo.blocks import batch_norm
from seatrial.models.yolo.plan import CAT, Layer, Plan


class Gate(nn.Module):
    def __init__(self, skip: int, guide: int, outputs: int) -> None:
        super().__init__()
        inner = min(guide, skip) // 2
        self.of_guide, self.of_skip = (
            nn.Sequential(nn.Conv2d(width, inner, 3, padding=1, groups=inner), batch_norm(inner))
            for width in (guide, skip)
        )
        self.gate = nn.Sequential(nn.ReLU(), nn.Conv2d(inner, 1, 1), batch_norm(1), nn.Sigmoid())

    def forward(self, skip: Tensor, guide: Tensor) -> Tensor:
        return skip * self.gate(self.of_guide(guide) + self.of_skip(skip))


def _apply(plan: Plan, placement: str) -> None:
    plan.needs(NECK)
    for join in (key for key in ((15,) if placement == "p3" else (12, 15, 21)) if key in plan.layers):
        guide, skip = plan.layers[join].sources
        gated = Layer(Gate, apart=True).of(skip, guide)
        plan.layers[join] = CAT.of(guide, f"lgag{join}")
        plan.put_after(guide, **{f"lgag{join}": gated})


CHANGES = {"lgag": Change(_apply, "Rahman et al., EMCAD, CVPR 2024", ("all", "p3"))}
