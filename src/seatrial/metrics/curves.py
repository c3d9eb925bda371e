"""Precision, recall and false alarms as the score threshold falls, and how honest the scores are."""

from typing import NamedTuple

import numpy as np

from seatrial.metrics.matching import MatchTable, argsort_descending
from seatrial.metrics.measures import safe_divide
from seatrial.records import Record, nan_to_none

_MAX_POINTS = 200
_BINS = 10


class Sweep(NamedTuple):
    """The counts at each distinct score, from the highest."""

    score: np.ndarray
    hits: np.ndarray  # true positives with at least that score
    alarms: np.ndarray  # false positives with at least that score
    objects: int  # true boxes

    @property
    def precision(self) -> np.ndarray:
        return self.hits / (self.hits + self.alarms)

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.hits / (self.hits + self.alarms + self.objects)


class Curve(Record):
    """Recall against precision, and against false alarms (FROC). Long curves are thinned."""

    auprc: float | None
    """The exact area under the steps, without COCO's interpolation."""
    score: list[float]
    precision: list[float]
    recall: list[float]
    false_alarms_per_image: list[float]


class Bin(Record):
    detections: int
    mean_score: float
    precision: float


class Calibration(Record):
    error: float | None
    """The mean, over detections, of the gap between their bin's mean score and its precision."""
    bins: list[Bin]


def precision_envelope(precision: np.ndarray) -> np.ndarray:
    """At each point of a curve, the best precision there or at any higher recall."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def sweep(table: MatchTable, label: int | None = None) -> Sweep:
    """Lower the threshold over the detections of one class, or of all classes pooled."""
    if label is None:
        rows = argsort_descending(table.score)
        wanted = table.wanted[0]
    else:
        rows = np.arange(table.starts[label], table.starts[label + 1])
        wanted = table.wanted[0] & (table.truth.boxes.label == label)
    is_hit, is_alarm = table.outcomes()
    rows = rows[is_hit[rows] | is_alarm[rows]]
    scores = table.score[rows]
    # No threshold parts equal scores, so only the last of them is a point.
    points = np.flatnonzero(np.diff(scores, append=-np.inf))
    return Sweep(
        score=scores[points],
        hits=is_hit[rows].cumsum()[points],
        alarms=is_alarm[rows].cumsum()[points],
        objects=int(wanted.sum()),
    )


def _thin_points(counts: Sweep) -> np.ndarray:
    """Evenly spaced in recall, and in the logarithm of the detections, so that both ends keep their detail."""
    length = len(counts.score)
    if length <= _MAX_POINTS:
        return np.arange(length)
    by_recall = np.searchsorted(counts.hits, np.linspace(0, counts.hits.max(), _MAX_POINTS // 2))
    by_rank = np.geomspace(1, length, _MAX_POINTS // 2).round().astype(int) - 1
    return np.union1d(by_recall, by_rank)


def curve(counts: Sweep, images: int) -> Curve:
    if not counts.objects:
        return Curve(auprc=None, score=[], precision=[], recall=[], false_alarms_per_image=[])
    new_hits = np.diff(counts.hits, prepend=0)
    points = _thin_points(counts)
    return Curve(
        auprc=float(new_hits @ counts.precision / counts.objects),
        score=counts.score[points].tolist(),
        precision=counts.precision[points].tolist(),
        recall=(counts.hits[points] / counts.objects).tolist(),
        false_alarms_per_image=(counts.alarms[points] / images).tolist(),
    )


def calibration(table: MatchTable) -> Calibration:
    """Precision against score in ten bins of equal width, for the detections that reach the table's confidence."""
    is_hit, is_alarm = table.outcomes()
    rows = (is_hit | is_alarm) & (table.score >= table.config.confidence)
    scores = table.score[rows]
    bin_index = (scores * _BINS).clip(0, _BINS - 1).astype(int)
    counts = np.bincount(bin_index, minlength=_BINS)
    score_sums = np.bincount(bin_index, scores, minlength=_BINS)
    hit_counts = np.bincount(bin_index, is_hit[rows], minlength=_BINS)
    bins = [
        Bin(detections=int(count), mean_score=float(score_sum / count), precision=float(hits / count))
        for count, score_sum, hits in zip(counts, score_sums, hit_counts, strict=True)
        if count
    ]
    error = safe_divide(np.abs(score_sums - hit_counts).sum(), np.asarray(counts.sum()))
    return Calibration(nan_to_none(error), bins)
