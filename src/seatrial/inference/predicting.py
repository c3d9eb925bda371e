"""From saved weights and image files to a file of predictions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from seatrial.data.detections import Detections, Reference
from seatrial.data.formats.coco_results import write_coco_results
from seatrial.data.images import read_header
from seatrial.inference.detection import SCORE_FLOOR, batches_for, detect
from seatrial.messages import note
from seatrial.models.devices import pick_device
from seatrial.models.weights import load_weights
from seatrial.progress import progress


def predict_to_file(
    weights: Path,
    files: Sequence[Path],
    references: list[Reference],
    out: Path,
    device: str | None = None,
    floor: float | None = None,
) -> int:
    """Write COCO results in which `references` name the files. Returns the number of detections."""
    model, card = load_weights(weights, pick_device(device))
    if card.white is None and read_header(files[0]).deep:
        note("These weights saw only 8-bit images, so each deeper image is scaled by its own brightest value.")

    def found() -> Iterator[Detections]:
        with progress("Predicting", len(files)) as advance:
            for pixels, frames in batches_for(model, card, files):
                yield detect(model, card, torch.from_numpy(pixels), frames, SCORE_FLOOR if floor is None else floor)
                advance(len(frames))

    categories = [Reference(*pair) for pair in zip(card.class_ids, card.classes, strict=True)]
    return write_coco_results(out, found(), references, categories)
