"""Running a detector over pictures."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from seatrial.data.detections import Detections
from seatrial.geometry.boxes import xyxy_to_xywh
from seatrial.inference.letterbox import Batch, Frame, letterboxed
from seatrial.inference.suppression import suppress
from seatrial.metrics.matching import falling
from seatrial.models.detector import Detector
from seatrial.store.runs import Card

SCORE_FLOOR = 0.001
"""Low enough that average precision loses nothing by it."""
_CANDIDATES = 30_000


def batches_for(model: Detector, card: Card, files: Sequence[Path]) -> Iterator[Batch]:
    on_gpu = next(model.parameters()).is_cuda
    return letterboxed(files, card.size, model.stride, card.white, room=12 if on_gpu else 1)


@torch.no_grad()
def detect(model: Detector, card: Card, pixels: Tensor, frames: list[Frame], floor: float = SCORE_FLOOR) -> Detections:
    """Boxes in original pixels, from a (B, H, W, 3) batch of bytes. Each box may come under several classes."""
    images = pixels.to(next(model.parameters()).device).permute(0, 3, 1, 2).float().div_(255)
    boxes, scores = model.propose(images)
    image, anchor, label = (scores > floor).nonzero(as_tuple=True)
    all_boxes, all_scores = boxes[image, anchor].cpu().numpy(), scores[image, anchor, label].cpu().numpy()
    all_labels = label.cpu().numpy()
    starts = np.searchsorted(image.cpu().numpy(), np.arange(len(frames) + 1))

    found = []
    for frame, start, end in zip(frames, starts, starts[1:], strict=False):
        rows = start + falling(all_scores[start:end])[:_CANDIDATES]
        if model.nms_iou is not None:
            rows = rows[suppress(xyxy_to_xywh(all_boxes[rows]), all_labels[rows], model.nms_iou, card.max_boxes)]
        rows = rows[: card.max_boxes]
        # Rounded here, so that scores of the saved file equal scores of these arrays.
        xywh = xyxy_to_xywh(frame.to_original(all_boxes[rows])).round(3)
        score = all_scores[rows].astype(np.float64).round(7)
        part = Detections.of(np.full(len(rows), frame.row), all_labels[rows], xywh, score)
        found.append(part.take(xywh[:, 2:].min(1) > 0))
    return Detections.joined(found)
