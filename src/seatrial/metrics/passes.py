"""Weighted passes over a match table.

Weights are (images, L): L ways of counting each image, such as L bootstrap resamples. That axis is the
innermost one in every loop, so the passes vectorise.
"""

import numpy as np
from numba import njit

_KERNEL = {"cache": True, "nogil": True, "error_model": "numpy"}


@njit(**_KERNEL)
def weigh(image: np.ndarray, label: np.ndarray, chosen: np.ndarray, classes: int, weights: np.ndarray) -> np.ndarray:
    """(K, L) weighted counts of the chosen boxes."""
    total = np.zeros((classes, weights.shape[1]))
    for row in range(len(image)):
        if chosen[row]:
            for lane in range(weights.shape[1]):
                total[label[row], lane] += weights[image[row], lane]
    return total


@njit(**_KERNEL)
def tally(
    starts: np.ndarray,
    ends: np.ndarray,
    image: np.ndarray,
    rank: np.ndarray,
    bits: np.ndarray,
    mask: int,
    cap: int,
    weights: np.ndarray,
) -> np.ndarray:
    """(K, L) weighted counts of the `bits` under `mask`, over each class's rows from start to end."""
    total = np.zeros((len(ends), weights.shape[1]))
    for label in range(len(ends)):
        for row in range(starts[label], ends[label]):
            marked = bits[row] & mask
            if marked and rank[row] < cap:
                times = 0
                while marked:
                    marked &= marked - 1
                    times += 1
                for lane in range(weights.shape[1]):
                    total[label, lane] += times * weights[image[row], lane]
    return total


@njit(inline="always", **_KERNEL)
def _levels_reached(recall: float) -> float:
    """How many of COCO's 101 recall levels are at most `recall`, rounding as its evaluator does."""
    nearest = np.floor(recall * 100 + 0.5)
    return nearest + (1.0 if nearest * 0.01 <= recall else 0.0)


@njit(**_KERNEL)
def average_precision(
    starts: np.ndarray,
    image: np.ndarray,
    rank: np.ndarray,
    hits: np.ndarray,
    skips: np.ndarray,
    thresholds: np.ndarray,
    cap: int,
    objects: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """(K, T, L) 101-point average precision, given the (K, L) weighted counts of true objects.

    Precision only rises at a true positive. So one sweep counts all detections and remembers the count
    at each row that is not a plain false positive, and each threshold then visits those rows alone.
    """
    classes, lanes = objects.shape
    mask = 0
    for t in thresholds:
        mask |= 1 << t
    most = 0
    for label in range(classes):
        events = 0
        for row in range(starts[label], starts[label + 1]):
            events += (hits[row] | skips[row]) & mask != 0 and skips[row] & mask != mask
        most = max(most, events)
    event_row, seen_by = np.empty(most, np.int64), np.empty((most, lanes))
    precision, levels = np.empty((most, lanes)), np.empty((most + 1, lanes), np.float32)
    seen, found, skipped, best = np.empty(lanes), np.empty(lanes), np.empty(lanes), np.empty(lanes)
    result = np.zeros((classes, len(thresholds), lanes))

    for label in range(classes):
        seen[:] = 0
        events = 0
        for row in range(starts[label], starts[label + 1]):
            if rank[row] < cap and skips[row] & mask != mask:
                at = image[row]
                for lane in range(lanes):
                    seen[lane] += weights[at, lane]
                if (hits[row] | skips[row]) & mask:
                    event_row[events] = row
                    for lane in range(lanes):
                        seen_by[events, lane] = seen[lane]
                    events += 1
        for t in range(len(thresholds)):
            bit, points = 1 << thresholds[t], 0
            for lane in range(lanes):
                found[lane] = skipped[lane] = best[lane] = levels[0, lane] = 0
            for event in range(events):
                row = event_row[event]
                at = image[row]
                if hits[row] & bit:
                    for lane in range(lanes):
                        found[lane] += weights[at, lane]
                    for lane in range(lanes):
                        precision[points, lane] = found[lane] / max(seen_by[event, lane] - skipped[lane], 1e-12)
                    for lane in range(lanes):
                        levels[points + 1, lane] = _levels_reached(found[lane] / objects[label, lane])
                    points += 1
                elif skips[row] & bit:
                    for lane in range(lanes):
                        skipped[lane] += weights[at, lane]
            for point in range(points - 1, -1, -1):
                for lane in range(lanes):
                    best[lane] = max(best[lane], precision[point, lane])
                for lane in range(lanes):
                    result[label, t, lane] += best[lane] * (levels[point + 1, lane] - levels[point, lane])
            for lane in range(lanes):
                result[label, t, lane] = result[label, t, lane] / 101 if objects[label, lane] > 0 else np.nan
    return result


@njit(**_KERNEL)
def first_below(starts: np.ndarray, score: np.ndarray, least: float) -> np.ndarray:
    """For each class, its first row that scores under `least`."""
    ends = starts[:-1].copy()
    for label in range(len(ends)):
        while ends[label] < starts[label + 1] and score[ends[label]] >= least:
            ends[label] += 1
    return ends
