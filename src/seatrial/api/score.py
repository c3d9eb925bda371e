from typing import Unpack

from seatrial.api.load_predictions import load_predictions
from seatrial.data.align import align, choose_split
from seatrial.data.detections import Predictions
from seatrial.data.loading import Data, LoadOptions, load_sound
from seatrial.files import PathLike
from seatrial.messages import collected_notes
from seatrial.metrics.matching import Rules
from seatrial.metrics.scores import Score, score_images


def score(
    truth: Data,
    predictions: Predictions | PathLike,
    *,
    split: str | None = None,
    confidence: float = Rules.confidence,
    iou: float = Rules.iou,
    max_detections: int | None = None,
    category_shift: int | None = None,
    **options: Unpack[LoadOptions],
) -> Score:
    """Score one set of predictions by COCO's rules, in original pixels."""
    with collected_notes() as notes:
        dataset, given = load_sound(truth, **options), load_predictions(predictions)
        found = align(given, dataset, split, category_shift)
        rows = choose_split(dataset, [(given.source, found)], split)
        result = score_images(dataset, found, rows, Rules(confidence, iou, max_detections))
    result.notes = notes
    return result
