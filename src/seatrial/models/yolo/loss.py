"""The YOLO loss: box, class and distance terms, in 32-bit floats."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.detector import Targets
from seatrial.models.yolo.assignment import assign, take_rows
from seatrial.models.yolo.ciou import ciou
from seatrial.models.yolo.head import Outputs, decode

BOX_GAIN, CLASS_GAIN, DISTANCE_GAIN = 7.5, 0.5, 1.5

BoxTerm = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(B, P) losses from predicted and true corners (B, P, 4) in grid units, and their strides (B, P, 1)."""


def ciou_loss(predicted: Tensor, truth: Tensor, strides: Tensor) -> Tensor:
    return 1 - ciou(predicted, truth)


class Emphasis(nn.Module):
    """Weighs the class loss of each positive anchor's own class."""

    def forward(self, probability: Tensor, quality: Tensor) -> Tensor:
        raise NotImplementedError

    def begin_epoch(self) -> None:
        """A chance to adapt."""


@dataclass
class LossPlan:
    box_term: BoxTerm = ciou_loss
    emphasis: Callable[[], Emphasis] | None = None
    widen_small: bool = True
    """Whether a box narrower than the second stride is widened to it when looking for anchors (STAL)."""
    progressive: bool = True
    """Whether a dual head's loss moves from the first pair to the second (ProgLoss), or is their plain sum."""


def _distribution_loss(sides: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy against the two bins around each true distance (Li et al., NeurIPS 2020)."""
    bins = torch.arange(sides.shape[-1] // 4, device=sides.device)
    share = (1 - (distances.clamp(0, len(bins) - 1.01)[..., None] - bins).abs()).clamp(min=0)
    return -(sides.unflatten(-1, (4, -1)).log_softmax(-1) * share).sum(-1).mean(-1)


class YoloLoss(nn.Module):
    shares: Tensor
    class_weights: Tensor

    def __init__(self, plan: LossPlan, classes: int, second_stride: int) -> None:
        super().__init__()
        self.plan, self.min_side = plan, second_stride * plan.widen_small
        self.emphasis = plan.emphasis() if plan.emphasis else None
        self.register_buffer("shares", torch.tensor([0.8, 0.2] if plan.progressive else [1.0, 1.0]), persistent=False)
        self.register_buffer("class_weights", torch.ones(classes), persistent=False)

    def begin_epoch(self, epoch: int, epochs: int) -> None:
        if self.plan.progressive:
            first = 0.1 + 0.7 * max(1 - epoch / max(epochs - 1, 1), 0)
            self.shares.copy_(torch.tensor([first, 1 - first]))
        if self.emphasis:
            self.emphasis.begin_epoch()

    def forward(self, pairs: list[Outputs], targets: Targets, height: int, width: int) -> Tensor:
        many = self._of_pair(pairs[0], targets, height, width, picks=10, single=False)
        if len(pairs) == 1:
            return many
        picks, single = (7, True) if self.plan.progressive else (1, False)
        return self.shares[0] * many + self.shares[1] * self._of_pair(pairs[1], targets, height, width, picks, single)

    def _class_loss(self, logits: Tensor, anchor: Tensor, label: Tensor, quality: Tensor) -> Tensor:
        # Cross-entropy on a logit z with target q is softplus(z) - q z, and q is 0 off the positives.
        own = logits.flatten(1).gather(1, anchor * logits.shape[-1] + label)
        extra = -quality * own
        if self.emphasis:
            factor = torch.where(quality > 0, self.emphasis(own.sigmoid(), quality), 1)
            extra = extra + (factor - 1) * (functional.softplus(own) + extra)
        return (functional.softplus(logits) * self.class_weights).sum() + (extra * self.class_weights[label]).sum()

    def _of_pair(self, outputs: Outputs, targets: Targets, height: int, width: int, picks: int, single: bool) -> Tensor:
        logits = outputs.logits.float()
        with torch.no_grad():
            proposed = decode(outputs.sides, outputs.centres, outputs.strides)
            positives = assign(proposed, logits.sigmoid(), outputs.centres, targets, self.min_side, picks, single)
        anchor, owner, quality = positives

        sides = take_rows(outputs.sides, anchor).float()
        centres, strides = outputs.centres[anchor], outputs.strides[anchor]
        predicted, truth = decode(sides, centres, strides), take_rows(targets.boxes_xyxy, owner)
        if sides.shape[-1] > 4:
            distances = torch.cat([centres - truth[..., :2], truth[..., 2:] - centres], -1) / strides
            distance_loss = _distribution_loss(sides, distances)
        else:
            error = (predicted - truth).abs()
            distance_loss = (error[..., ::2] / width + error[..., 1::2] / height).sum(-1) / 4
        box_loss = self.plan.box_term(predicted / strides, truth / strides, strides)

        total = CLASS_GAIN * self._class_loss(logits, anchor, targets.labels.gather(1, owner), quality)
        total = total + (quality * (BOX_GAIN * box_loss + DISTANCE_GAIN * distance_loss)).sum()
        return len(logits) * total / quality.sum().clamp(min=1)
