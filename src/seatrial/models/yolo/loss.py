"""The YOLO loss: box, class and distribution terms, in 32-bit floats."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from seatrial.models.detector import Targets
from seatrial.models.yolo.assignment import assign, take_rows
from seatrial.models.yolo.ciou import ciou
from seatrial.models.yolo.head import BINS, Outputs, decode

BOX_GAIN, CLASS_GAIN, DISTRIBUTION_GAIN = 7.5, 0.5, 1.5


def _distribution_loss(sides: Tensor, distances: Tensor) -> Tensor:
    """Cross-entropy against the two bins around each true distance (Li et al., NeurIPS 2020)."""
    bins = torch.arange(BINS, device=sides.device)
    share = (1 - (distances.clamp(0, BINS - 1.01)[..., None] - bins).abs()).clamp(min=0)
    return -(sides.unflatten(-1, (4, BINS)).log_softmax(-1) * share).sum(-1).mean(-1)


class YoloLoss(nn.Module):
    def __init__(self, min_side: float) -> None:
        super().__init__()
        self.min_side = min_side

    def forward(self, outputs: Outputs, targets: Targets) -> Tensor:
        logits = outputs.logits.float()
        with torch.no_grad():
            proposed = decode(outputs.sides, outputs.centres, outputs.strides)
            anchor, owner, quality = assign(proposed, logits.sigmoid(), outputs.centres, targets, self.min_side)

        # Cross-entropy on a logit z with target q is softplus(z) - q z, and q is 0 off the positives.
        own_class = anchor * logits.shape[-1] + targets.labels.gather(1, owner)
        class_loss = functional.softplus(logits).sum() - (quality * logits.flatten(1).gather(1, own_class)).sum()

        sides = take_rows(outputs.sides, anchor).float()
        centres, strides = outputs.centres[anchor], outputs.strides[anchor]
        truth = take_rows(targets.boxes_xyxy, owner)
        box_loss = 1 - ciou(decode(sides, centres, strides) / strides, truth / strides)
        distances = torch.cat([centres - truth[..., :2], truth[..., 2:] - centres], -1) / strides
        placement = BOX_GAIN * box_loss + DISTRIBUTION_GAIN * _distribution_loss(sides, distances)

        total = CLASS_GAIN * class_loss + (quality * placement).sum()
        return len(logits) * total / quality.sum().clamp(min=1)
