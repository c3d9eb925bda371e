"""Parallelised patch-aware attention in place of the first two stages of each branch of the head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.changes.change import Change
from seatrial.models.changes.parts import SpatialGate
from seatrial.models.yolo.blocks import Conv, batch_norm, chained
from seatrial.models.yolo.plan import Plan


class PatchAttention(nn.Module):
    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.embed = nn.Sequential(
            nn.Linear(side**2, width // 2), nn.LayerNorm(width // 2), nn.Linear(width // 2, width)
        )
        self.task, self.mix = nn.Parameter(torch.randn(width)), nn.Parameter(torch.eye(width))
        self.last = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        grey = functional.pad(x.mean(1, keepdim=True), (0, -x.shape[3] % self.side, 0, -x.shape[2] % self.side))
        tokens = self.embed(functional.pixel_unshuffle(grey, self.side).permute(0, 2, 3, 1))
        tokens = tokens * tokens.softmax(-1)
        likeness = functional.normalize(tokens, dim=-1) @ functional.normalize(self.task, dim=0)[:, None]
        patches = (tokens * likeness.clamp(0, 1) @ self.mix).permute(0, 3, 1, 2)
        return self.last(functional.interpolate(patches, x.shape[2:], mode="bilinear"))


class Ppa(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.skip = Conv(inputs, outputs, linear=True)
        self.series = nn.ModuleList(Conv(width, outputs, 3) for width in (inputs, outputs, outputs))
        self.near, self.far = PatchAttention(outputs, 2), PatchAttention(outputs, 4)
        self.channels = nn.Conv1d(1, 1, 3, padding=1, bias=False)
        self.last = nn.Sequential(SpatialGate(bias=True), nn.Dropout2d(0.1), batch_norm(outputs), nn.SiLU())

    def forward(self, x: Tensor) -> Tensor:
        skip = self.skip(x)
        x = sum(chained([x], self.series)[1:], skip + self.near(skip) + self.far(skip))
        return self.last(x * self.channels(x.mean((2, 3))[:, None])[:, 0, :, None, None].sigmoid())


def _apply(plan: Plan, form: str) -> None:
    plan.head.stages = Ppa


_CAVEAT = "is fitted: the sonar paper gives no placement, and this one matches its cost"
CHANGES = {"detect-ppa": Change(_apply, "Xu et al., HCF-Net, 2024", caveat=_CAVEAT, families=None)}
