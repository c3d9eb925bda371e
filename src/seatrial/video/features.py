"""The camera's turn from frame to frame, from points that really stand still.

Water is left out in two ways: nothing below a known horizon is used, and without one a point counts only after
it has kept its look for some frames, which waves do not. Detected vessels are masked, and what else moves is
outvoted.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from seatrial.video.camera import Camera, attitude
from seatrial.video.horizon import Horizon

_POINTS, _FEWEST, _SEEK_EVERY = 120, 12, 5
_CLEARANCE = 7
"""Pixels between a point and the horizon or a vessel."""
_PROVEN_SECONDS, _SAME_LOOK = 0.3, 0.85
_AGREEING, _LEAST_SHARE, _FLOOR = 0.5, 0.5, 0.02
_PATCH = np.stack(np.meshgrid(np.arange(-4, 5), np.arange(-4, 5)), -1).reshape(-1, 2).astype(np.float32)
_FLOW: dict = {
    "winSize": (15, 15),
    "maxLevel": 3,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02),
}


class Turn(NamedTuple):
    vector: np.ndarray  # about the camera's own axes, from the previous frame to this one
    variances: np.ndarray


def _looks(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(N, 81) patches of zero mean and unit length."""
    if not len(points):
        return np.zeros((0, len(_PATCH)), np.float32)
    places = points[:, None] + _PATCH
    patches = cv2.remap(grey, places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(np.float32)
    patches -= patches.mean(1, keepdims=True)
    return patches / (np.linalg.norm(patches, axis=1, keepdims=True) + 1e-6)


def _turn(before: np.ndarray, after: np.ndarray, camera: Camera) -> Turn | None:
    """The turn that most of these pairs of pixels agree on, if most do."""
    if len(before) < _FEWEST:
        return None
    first, second = camera.rays(before), camera.rays(after)
    middle, moves = (first + second) / 2, first - second  # a move is the turn's cross product with the middle
    normals, sides = np.eye(3) - middle[:, :, None] * middle[:, None], np.cross(middle, moves)
    pairs = np.random.default_rng(0).integers(len(moves), size=(2, 32))
    guesses = np.linalg.solve(normals[pairs].sum(0) + 1e-12 * np.eye(3), sides[pairs].sum(0)[..., None])[..., 0]
    misses = np.linalg.norm(np.cross(guesses[:, None], middle) - moves, axis=-1) * camera.focal
    miss, limit = misses[(misses.clip(max=_AGREEING) ** 2).sum(1).argmin()], _AGREEING
    for _ in range(3):
        if (agreeing := miss < limit).sum() < max(_FEWEST, _LEAST_SHARE * len(moves)):
            return None
        inverse = np.linalg.inv(normals[agreeing].sum(0))
        vector = inverse @ sides[agreeing].sum(0)
        miss = np.linalg.norm(np.cross(vector, middle) - moves, axis=-1) * camera.focal
        limit = min(3 * np.median(miss) + _FLOOR, _AGREEING)
    return Turn(vector, 4 * np.diag(inverse) * (np.mean(miss[agreeing] ** 2) + _FLOOR**2) / camera.focal**2)


class StillPoints:
    def __init__(self, camera: Camera, hidden: np.ndarray | None) -> None:
        self.camera, self.hidden, self.frames = camera, hidden, 0
        self.grey: np.ndarray | None = None
        self.down: np.ndarray | None = None
        """The direction of gravity, from the latest horizon and the turns since."""
        self.points: np.ndarray = np.zeros((0, 2), np.float32)
        self.born = np.zeros(0)
        self.looks = np.zeros((0, len(_PATCH)), np.float32)

    def _keep(self, rows: np.ndarray) -> None:
        self.points, self.born, self.looks = self.points[rows], self.born[rows], self.looks[rows]

    def _allowed(self, points: np.ndarray, vessels_xyxy: np.ndarray) -> np.ndarray:
        allowed = ((points > _CLEARANCE) & (points < np.subtract(self.camera.size, _CLEARANCE + 1))).all(1)
        if self.hidden is not None:
            across, down = points.astype(int).clip(0, np.subtract(self.camera.size, 1)).T
            allowed &= ~self.hidden[down, across]
        if self.down is not None:
            allowed &= self.camera.rays(points) @ self.down < -_CLEARANCE / self.camera.focal
        near = (points[:, None] > vessels_xyxy[:, :2] - _CLEARANCE) & (
            points[:, None] < vessels_xyxy[:, 2:] + _CLEARANCE
        )
        return allowed & ~near.all(2).any(1)

    def _seek(self, grey: np.ndarray, seconds: float, vessels_xyxy: np.ndarray) -> None:
        width, height = self.camera.size
        cells = np.stack(np.meshgrid(np.arange(4, width, 8), np.arange(4, height, 8)), -1)
        free = self._allowed(cells.reshape(-1, 2), vessels_xyxy).reshape(cells.shape[:2])
        free[tuple((self.points // 8).astype(int).clip(0, np.subtract(free.shape[::-1], 1)).T[::-1])] = False
        if not free.any():
            return
        rows = min(8 * (np.flatnonzero(free.any(1))[-1] + 1), height)
        mask = cv2.resize(free.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST)[:rows]
        corners = cv2.goodFeaturesToTrack(grey[:rows], _POINTS - len(self.points), 0.01, 10, mask=mask, blockSize=5)
        if corners is not None:
            self.points = np.vstack([self.points, corners[:, 0]])
            self.born = np.append(self.born, np.full(len(corners), seconds))
            self.looks = np.vstack([self.looks, _looks(grey, corners[:, 0])])

    def advance(
        self, grey: np.ndarray, seconds: float, horizon: Horizon | None, vessels_xyxy: np.ndarray
    ) -> Turn | None:
        turn, before = None, self.points
        if horizon:
            self.down = attitude(np.append(horizon.angles, 0)).inv().apply([0, 0, 1])
        if self.grey is not None and len(before):
            self.points, found, _ = cv2.calcOpticalFlowPyrLK(self.grey, grey, before, before.copy(), **_FLOW)
            kept = (found[:, 0] > 0) & ((_looks(grey, self.points) * self.looks).sum(1) > _SAME_LOOK)
            kept &= self._allowed(self.points, vessels_xyxy)
            proven = kept & ((self.down is not None) | (self.born <= max(seconds - _PROVEN_SECONDS, 0)))
            if self.down is not None or seconds >= _PROVEN_SECONDS or proven.mean() > _LEAST_SHARE:
                turn = _turn(before[proven], self.points[proven], self.camera)
            self._keep(kept)
        if not horizon and self.down is not None:
            self.down = Rotation.from_rotvec(-turn.vector).apply(self.down) if turn else None
        if len(self.points) < 0.8 * _POINTS and (self.frames % _SEEK_EVERY == 0 or len(self.points) < 2 * _FEWEST):
            self._seek(grey, seconds, vessels_xyxy)
        self.grey, self.frames = grey, self.frames + 1
        return turn
