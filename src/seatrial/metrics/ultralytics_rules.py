"""The numbers that Ultralytics 8.4 prints, so that a user can see why they differ from COCO's.

Matching is the same, but crowds are dropped and nothing caps the detections. Precision and recall are means over
classes at the score where the mean F1 peaks on these very images, which flatters them. Up to release 8.4.190, average
precision joins the curve's points by straight lines.
"""

from typing import NamedTuple

import numpy as np

from seatrial.data.dataset import Boxes, Dataset
from seatrial.data.detections import Detections
from seatrial.metrics.curves import precision_envelope
from seatrial.metrics.matching import COCO_THRESHOLDS, MatchConfig, MatchTable, match
from seatrial.metrics.measures import nanmean
from seatrial.records import Record, nan_to_none

_RECALL_LEVELS = np.linspace(0, 1, 101)
_SCORE_GRID = np.linspace(0, 1, 1000)
_SMOOTHING_WINDOW = 101


class PrintedScores(Record):
    map: float | None
    map50: float | None
    map75: float | None
    precision: float | None
    recall: float | None
    f1: float | None


class UltralyticsScore(PrintedScores, kw_only=True):
    classes: dict[str, PrintedScores]
    confidence: float
    images: int
    notes: list[str]


class _ClassCurves(NamedTuple):
    """A row for each class. It is 0 for a class that lacks true boxes or detections."""

    ap: np.ndarray  # at each of COCO_THRESHOLDS
    precision: np.ndarray  # at IoU 0.5 and each score of _SCORE_GRID
    recall: np.ndarray  # likewise


def _average_steps(recall: np.ndarray, precision: np.ndarray) -> float:
    """As in COCO: the mean of the upper envelope at 101 recalls."""
    return float(np.append(precision_envelope(precision), 0)[np.searchsorted(recall, _RECALL_LEVELS)].mean())


def _sum_trapezoids(recall: np.ndarray, precision: np.ndarray) -> float:
    """The area under the upper envelope, which starts at (0, 1) and drops to 0 at the last recall."""
    x = [0, *recall, recall[-1], 1]
    y = [1, *precision_envelope(precision), 0, 0]
    return float(np.trapezoid(np.interp(_RECALL_LEVELS, x, y), _RECALL_LEVELS))


def _trace_curves(table: MatchTable, objects: np.ndarray, trapezoids: bool) -> _ClassCurves:
    curves = _ClassCurves(
        ap=np.zeros((len(objects), len(COCO_THRESHOLDS))),
        precision=np.zeros((len(objects), len(_SCORE_GRID))),
        recall=np.zeros((len(objects), len(_SCORE_GRID))),
    )
    bits = np.arange(len(COCO_THRESHOLDS))[:, None]
    for label in np.flatnonzero((objects > 0) & (np.diff(table.starts) > 0)):
        rows = slice(table.starts[label], table.starts[label + 1])
        hits = ((table.hits[0, rows] >> bits) & 1).cumsum(1)  # (thresholds, detections)
        recalls = hits / objects[label]
        precisions = hits / np.arange(1, hits.shape[1] + 1)
        curves.ap[label] = list(map(_sum_trapezoids if trapezoids else _average_steps, recalls, precisions))
        # np.interp needs a rising x, and the scores fall.
        curves.precision[label] = np.interp(-_SCORE_GRID, -table.score[rows], precisions[0], left=1)
        curves.recall[label] = np.interp(-_SCORE_GRID, -table.score[rows], recalls[0], left=0)
    return curves


def _find_smoothed_peak(values: np.ndarray) -> int:
    padded = np.pad(values, _SMOOTHING_WINDOW // 2, "edge")
    box_filter = np.full(_SMOOTHING_WINDOW, 1 / _SMOOTHING_WINDOW)
    return int(np.convolve(padded, box_filter, "valid").argmax())


def _drop_ignored_regions(truth: Dataset) -> Dataset:
    """Crowds go. The other boxes are built anew, without the mark that makes one difficult."""
    boxes = truth.boxes.take(~truth.boxes.crowd)
    return truth.with_boxes(Boxes.of(boxes.image, boxes.label, boxes.xywh, boxes.line, corners=boxes.corners))


def score_as_ultralytics(
    truth: Dataset, detections: Detections, overlap: str, trapezoids: bool, notes: list[str]
) -> UltralyticsScore:
    truth = _drop_ignored_regions(truth)
    objects = truth.boxes_per_class()
    table = match(truth, detections, MatchConfig(max_detections=len(detections) + 1, overlap=overlap))
    curves = _trace_curves(table, objects, trapezoids)
    f1 = 2 * curves.precision * curves.recall / (curves.precision + curves.recall + 1e-16)
    peak = _find_smoothed_peak(f1.sum(0))
    columns = {
        "map": curves.ap.mean(1),
        "map50": curves.ap[:, 0],
        "map75": curves.ap[:, 5],
        "precision": curves.precision[:, peak],
        "recall": curves.recall[:, peak],
        "f1": f1[:, peak],
    }
    by_class = {field: np.where(objects > 0, column, np.nan) for field, column in columns.items()}
    classes = {
        name: PrintedScores(**{field: nan_to_none(column[label]) for field, column in by_class.items()})
        for label, name in enumerate(truth.classes.names)
    }
    return UltralyticsScore(
        **{field: nan_to_none(nanmean(column)) for field, column in by_class.items()},
        classes=classes,
        confidence=float(_SCORE_GRID[peak]),
        images=len(truth.images),
        notes=notes,
    )
