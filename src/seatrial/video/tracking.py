"""Linking detections into tracks.

Sure detections are matched first and weak ones then keep tracks alive, as in ByteTrack (Zhang et al., ECCV 2022).
Tracks move with the camera before each match, as in BoT-SORT (Aharon et al., 2022). Boxes are compared with a
margin, as in C-BIoU (Yang et al., WACV 2023), because a small one soon ceases to overlap itself.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from seatrial.data.detections import Detections
from seatrial.data.formats.mot import Tracks
from seatrial.geometry.boxes import cxcywh_to_xywh, xywh_to_cxcywh
from seatrial.geometry.overlap import pairwise_iou

WEAK_SHARE = 0.4
"""Of the threshold: the least score that keeps a track alive."""
_MARGIN, _LEAST_IOU = np.array([1, 1, 1.6, 1.6]), 0.15
_PULL, _SPEED_PULL = 0.6, 0.15
_LOST_SECONDS, _LEAST_HITS = 1.0, 3


@dataclass(eq=False)
class _Track:
    box: np.ndarray  # centre and size
    identity: int
    seen: float
    speed: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def carry(self, elapsed: float, camera: np.ndarray) -> None:
        ahead = np.array([[*self.box[:2], 1], [*self.box[:2] + self.speed * elapsed, 1]]) @ camera.T
        here, there = ahead[:, :2] / ahead[:, 2:]
        self.box[:2], self.speed = there, (there - here) / elapsed

    def meet(self, box: np.ndarray, seconds: float) -> None:
        self.speed += _SPEED_PULL * (box - self.box)[:2] / (seconds - self.seen)
        self.box += _PULL * (box - self.box)
        self.seen = seconds


def _matches(tracks: list[_Track], boxes: np.ndarray) -> list[tuple[_Track, int]]:
    widened = (cxcywh_to_xywh(own.reshape(-1, 4) * _MARGIN) for own in (np.array([t.box for t in tracks]), boxes))
    overlap = pairwise_iou(*widened)
    pairs = zip(*linear_sum_assignment(overlap * (overlap > _LEAST_IOU), maximize=True), strict=True)
    return [(tracks[track], box) for track, box in pairs if overlap[track, box] > _LEAST_IOU]


def link(frames: Sequence[Detections], seconds: np.ndarray, camera: np.ndarray, threshold: float) -> Tracks:
    """`camera` (N - 1, 3, 3) takes each frame's pixels to the next one's. Frames and identities count from 1."""
    tracks, rows, started = list[_Track](), list[list[float]](), 0
    for number, (found, now) in enumerate(zip(frames, seconds.tolist(), strict=True)):
        tracks = [track for track in tracks if now - track.seen <= _LOST_SECONDS or track.seen == seconds[number - 1]]
        for track in tracks:
            track.carry(now - seconds[number - 1], camera[number - 1])
        boxes, sure, owners = xywh_to_cxcywh(found.xywh), found.score >= threshold, {}
        for wanted in map(np.flatnonzero, (sure, ~sure & (found.score >= WEAK_SHARE * threshold))):
            for track, place in _matches([track for track in tracks if track.seen < now], boxes[wanted]):
                track.meet(boxes[wanted[place]], now)
                owners[wanted[place]] = track.identity
        for row in (row for row in np.flatnonzero(sure) if row not in owners):
            owners[row] = started = started + 1
            tracks.append(_Track(boxes[row].copy(), started, now))
        rows += [[number + 1, identity, *found.xywh[row], found.score[row]] for row, identity in owners.items()]
    hits = Counter(row[1] for row in rows)
    table = np.array([row for row in rows if hits[row[1]] >= min(_LEAST_HITS, len(frames))]).reshape(-1, 7)
    identities = np.unique(table[:, 1], return_inverse=True)[1] + 1
    return Tracks(table[:, 0].astype(int), identities, table[:, 2:6], table[:, 6], np.arange(len(table)) + 1)
