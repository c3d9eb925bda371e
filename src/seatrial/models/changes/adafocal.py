"""AdaFocal: a focal loss whose exponent, in each range of confidence, follows how overconfident that range is."""

import torch
from torch import Tensor

from seatrial.models.changes.change import Change
from seatrial.models.yolo.loss import Emphasis
from seatrial.models.yolo.plan import Plan

_BINS, _CELLS = 15, 1000
_LEAST, _RANGE = 0.2, (-2, 20)


class AdaFocal(Emphasis):
    """Gaps come from the epoch's training positives, so validation data do not steer training."""

    exponents: Tensor
    edges: Tensor
    seen: Tensor  # for each fine cell of confidence: how many positives, and their summed gap

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("exponents", torch.ones(_BINS))
        self.register_buffer("edges", torch.arange(1, _BINS) / _BINS)
        self.register_buffer("seen", torch.zeros(2, _CELLS))

    def forward(self, probability: Tensor, quality: Tensor) -> Tensor:
        confidence = probability.detach()
        cells = (confidence.nan_to_num() * _CELLS).long().clamp(max=_CELLS - 1).flatten()
        self.seen.index_add_(
            1, cells, (torch.stack([torch.ones_like(confidence), confidence - quality]) * (quality > 0)).flatten(1)
        )
        exponent = self.exponents[(confidence[..., None] >= self.edges).sum(-1)]
        return (1 - exponent.sign() * probability).clamp(min=1e-6) ** exponent.abs()

    def begin_epoch(self) -> None:
        counts, gaps = self.seen
        if not counts.sum():
            return
        bins = ((counts.cumsum(0) - counts / 2) / counts.sum() * _BINS).long().clamp(max=_BINS - 1)
        self.edges.copy_(torch.searchsorted(bins, torch.arange(1, _BINS, device=bins.device)) / _CELLS)
        gap = bins.bincount(gaps, _BINS) / bins.bincount(counts, _BINS).clamp(min=1)
        moved = self.exponents * (self.exponents.sign() * gap).exp()
        self.exponents.copy_(torch.where(moved.abs() < _LEAST, -_LEAST * moved.sign(), moved).clamp(*_RANGE))
        self.seen.zero_()


def _apply(plan: Plan, form: str) -> None:
    plan.loss.emphasis = AdaFocal


_CAVEAT = "is a stand-in: the original is a classifier's loss, and here it weighs the class loss of the positives"
CHANGES = {"adafocal": Change(_apply, "Ghosh et al., NeurIPS 2022", caveat=_CAVEAT, families=None)}
