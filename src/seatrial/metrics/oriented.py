"""Scoring oriented boxes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from seatrial.data.dataset import Boxes, Dataset
from seatrial.data.detections import Detections
from seatrial.geometry.boxes import xywh_to_cxcywh
from seatrial.geometry.oriented import quad_areas, to_corners
from seatrial.geometry.oriented_overlap import kf_iou, prob_iou, rotated_iou
from seatrial.metrics.matching import MatchTable
from seatrial.records import Record


class PairOverlaps(Record):
    """Means over the true positives at the operating confidence and IoU."""

    pairs: int
    rotated_iou: float | None
    probiou: float | None
    kfiou: float | None
    """At most 1/3."""


def with_corners[Table: (Boxes, Detections)](table: Table) -> Table:
    """Upright boxes get their own four corners."""
    if table.corners.shape[1]:
        return table
    return replace(table, corners=to_corners(xywh_to_cxcywh(table.xywh)))


def as_oriented(truth: Dataset) -> Dataset:
    """The data set with corners on every box, and with sizes that go by the area within them."""
    boxes = with_corners(truth.boxes)
    return truth.with_boxes(replace(boxes, area=quad_areas(boxes.corners)))


def measure_overlaps(table: MatchTable) -> PairOverlaps:
    is_hit, _ = table.outcomes()
    rows = is_hit & (table.score >= table.config.confidence)
    predicted = table.detections.corners[table.source[rows]]
    true = table.truth.boxes.corners[table.partner[rows]]

    def average(overlap: Callable[[np.ndarray, np.ndarray], float]) -> float | None:
        return float(np.mean(list(map(overlap, predicted, true)))) if len(true) else None

    return PairOverlaps(
        pairs=len(true), rotated_iou=average(rotated_iou), probiou=average(prob_iou), kfiou=average(kf_iou)
    )
