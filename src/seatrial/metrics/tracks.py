"""MOTA, MOTP, IDF1 and HOTA, pooled over sequences under any weights."""

from pathlib import Path

import numpy as np

from seatrial.data.formats.mot import Footage, read_run
from seatrial.metrics.measures import ratio
from seatrial.metrics.track_matching import TrackCounts, count_sequence
from seatrial.records import Record, defined

TRACK_METRICS = ("hota", "mota", "motp", "idf1", "deta", "assa")


class TrackScores(Record):
    hota: float | None
    mota: float | None
    """It falls below 0 when there are more mistakes than true boxes."""
    motp: float | None
    """The mean IoU of the matches."""
    idf1: float | None
    deta: float | None
    assa: float | None
    boxes: int
    misses: int
    false_positives: int
    switches: int


class TrackScore(TrackScores, kw_only=True):
    sequences: dict[str, TrackScores]
    notes: list[str]


def count_run(footage: dict[str, Footage], path: Path, iou: float) -> TrackCounts:
    """Each field's last axis runs over the sequences."""
    run = read_run(path, footage)
    counts = [count_sequence(truth.file, truth.tracks, *run[name], iou) for name, truth in footage.items()]
    return TrackCounts(*(np.stack(field, -1) for field in zip(*counts, strict=True)))


def track_metrics(counts: TrackCounts, weights: np.ndarray) -> dict[str, np.ndarray]:
    """(L,) values for (sequences, L) weights."""
    c = TrackCounts(*(field @ weights for field in counts))
    detection = ratio(c.hota_matches, c.boxes + c.predicted - c.hota_matches)
    association = c.association / np.maximum(c.hota_matches, 1e-12)
    return {
        "hota": np.sqrt(detection * association).mean(0),
        "mota": ratio(2 * c.matches - c.predicted - c.switches, c.boxes),
        "motp": ratio(c.overlap, c.matches),
        "idf1": ratio(2 * c.identity_matches, c.boxes + c.predicted),
        "deta": detection.mean(0),
        "assa": association.mean(0),
    }


def track_score(counts: TrackCounts, names: list[str], notes: list[str]) -> TrackScore:
    weights = np.column_stack([np.eye(len(names)), np.ones(len(names))])
    values = track_metrics(counts, weights)
    tallies = (counts.boxes, counts.boxes - counts.matches, counts.predicted - counts.matches, counts.switches)
    rows: list[list] = [
        [*(defined(values[name][lane]) for name in TRACK_METRICS), *(int(own @ weights[:, lane]) for own in tallies)]
        for lane in range(len(names) + 1)
    ]
    *each, pooled = rows
    return TrackScore(
        *pooled, sequences={name: TrackScores(*own) for name, own in zip(names, each, strict=True)}, notes=notes
    )
