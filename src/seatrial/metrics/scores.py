"""All box metrics of one run, overall and by class."""

from typing import Any

import msgspec
import numpy as np

from seatrial.metrics.matching import MatchTable
from seatrial.metrics.measures import METRICS, Measures
from seatrial.records import Record, nan_to_none


class Scores(Record, kw_only=True):
    """Fractions from 0 to 1, then rates and counts. None where undefined."""

    map: float | None
    map50: float | None
    map75: float | None
    map_small: float | None
    map_medium: float | None
    map_large: float | None
    mar1: float | None
    mar10: float | None
    mar100: float | None
    mar_small: float | None
    mar_medium: float | None
    mar_large: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    macro_precision: float | None
    macro_recall: float | None
    macro_f1: float | None
    recall_small: float | None
    recall_medium: float | None
    recall_large: float | None
    recall_rare: float | None
    false_alarms_per_image: float | None
    false_alarms_per_empty_image: float | None
    boxes: int
    true_positives: int
    false_positives: int


class Score(Scores, kw_only=True):
    classes: dict[str, Scores]
    images: int
    confidence: float
    iou: float
    max_detections: int
    notes: list[str] = msgspec.field(default_factory=list)


def summarise(table: MatchTable, rare: np.ndarray) -> Score:
    """Every metric, with each image counted once. `rare` is a mask of the classes."""
    measures = Measures(table, rare=rare)
    overall: dict[str, Any] = {}
    by_class: dict[str, list] = {}
    for field, metric in METRICS.items():
        values = metric(measures)
        overall[field] = nan_to_none(values.overall[0])
        by_class[field] = [nan_to_none(value) for value in values.by_class[:, 0].tolist()]
    counts = {
        "boxes": measures.objects(),
        "true_positives": measures.true_positives(),
        "false_positives": measures.false_positives(),
    }
    for field, count in counts.items():
        overall[field] = int(count.sum())
        by_class[field] = count[:, 0].astype(int).tolist()
    classes = {
        name: Scores(**{field: column[label] for field, column in by_class.items()})
        for label, name in enumerate(table.truth.classes.names)
    }
    return Score(
        **overall,
        classes=classes,
        images=len(table.truth.images),
        confidence=table.config.confidence,
        iou=table.config.iou,
        max_detections=table.cap,
    )
