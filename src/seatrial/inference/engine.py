"""What runs a network: PyTorch or ONNX Runtime."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from seatrial.inference.letterbox import Intake


class Proposals(NamedTuple):
    """The candidates of a batch that pass a score, image by image."""

    image: np.ndarray
    label: np.ndarray
    boxes_xyxy: np.ndarray
    score: np.ndarray


def passing(boxes: Any, scores: Any, places: Any) -> tuple[Any, ...]:
    """The fields of `Proposals` from `Candidates` and the places of the passing scores, as arrays or as tensors."""
    image, anchor, label = places
    return image, label, boxes[image, anchor] if boxes.ndim == 3 else boxes[places], scores[places]


class Engine(Protocol):
    intake: Intake
    nms_iou: float | None

    def __call__(self, pixels: Any, floor: float, mirrored: bool) -> Proposals:
        """From (B, H, W, 3) bytes, or from their mirror image."""
