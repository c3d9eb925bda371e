"""Curves averaged over runs, with all classes pooled."""

from collections.abc import Sequence

import numpy as np

from seatrial.metrics.curves import sweep
from seatrial.metrics.matching import MatchTable
from seatrial.records import Record

RECALLS = np.linspace(0, 1, 51)
ALARMS = np.geomspace(0.01, 10, 31)


class MeanCurves(Record):
    precision: list[float]
    """The best at each of RECALLS or beyond."""
    recall: list[float]
    """The best with at most each of ALARMS false alarms an image."""


def mean_curves(tables: Sequence[MatchTable]) -> MeanCurves:
    precision, recall = [], []
    for table in tables:
        own = sweep(table)
        found, best = own.hits / max(own.objects, 1), np.maximum.accumulate(own.precision[::-1])[::-1]
        precision.append(np.append(best, 0)[np.searchsorted(found, RECALLS)])
        recall.append(np.append(0, found)[np.searchsorted(own.alarms / len(table.truth.images), ALARMS, "right")])
    return MeanCurves(np.mean(precision, 0).round(4).tolist(), np.mean(recall, 0).round(4).tolist())
