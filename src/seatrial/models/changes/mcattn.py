"""Monte Carlo attention: a channel gate that, in training, sees only a random share of the pixels."""

import torch
from torch import Tensor, nn

from seatrial.models.changes.change import P5, STAGES, Change, edit_units
from seatrial.models.changes.parts import mean_of
from seatrial.models.yolo.plan import Layer, Plan


class MonteCarloAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(width // 4, 32)
        self.gate = nn.Sequential(nn.Conv2d(width, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, width, 1), nn.Sigmoid())

    def summary(self, x: Tensor) -> Tensor:
        if not self.training:
            return mean_of(x)
        # One cell of a shuffled map, pooled to a side of 1, 2 or 3, is the mean of all, 1/4 or 1/9 of the pixels.
        side, pixels = torch.randint(1, 4, (), device=x.device), x.shape[2] * x.shape[3]
        drawn = (torch.rand(pixels, device=x.device).argsort() * side**2 < pixels).view(x.shape[2:])
        return mean_of(x * drawn) * (pixels / drawn.sum())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(self.summary(x))


def _apply(plan: Plan, placement: str) -> None:
    if placement == "sppf":
        plan.needs(P5)
        plan.insert(8, mcattn=Layer(lambda width, _: MonteCarloAttention(width)).of(8))
    else:
        edit_units(plan, placement, lambda unit: unit.gates.append(MonteCarloAttention(unit.width)))


CHANGES = {"mcattn": Change(_apply, "Dai et al., SvANet, 2024", (*STAGES, "sppf"))}
