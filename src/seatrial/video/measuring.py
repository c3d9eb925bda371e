"""What the pictures say of the camera's motion. Only a few numbers a frame are kept."""

from array import array
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from seatrial.data.video import Shot
from seatrial.geometry.boxes import xywh_to_xyxy
from seatrial.messages import InputError
from seatrial.threads import in_threads
from seatrial.video.camera import Camera
from seatrial.video.features import StillPoints
from seatrial.video.horizon import Horizon, find_horizon

_WORKING_SIDE, _LEAST_SIDE = 640, 64
_AROUND, _STEADY_SHARE = 0.5, 0.4


class Reading(NamedTuple):
    """(N, 3) for roll, pitch and yaw, or about those axes. The variance is infinite where nothing is known."""

    values: np.ndarray
    variances: np.ndarray

    @classmethod
    def nothing(cls, frames: int) -> "Reading":
        return cls(np.zeros((frames, 3)), np.full((frames, 3), np.inf))


class Measured(NamedTuple):
    camera: Camera
    seconds: np.ndarray
    horizon: Reading
    turns: Reading
    """Between each frame and the next."""


def _without_flickers(horizon: Reading, seconds: np.ndarray) -> Reading:
    """A ridge or a deck may pass for the horizon now and then, but seldom for long."""
    found = np.append(0, np.cumsum(np.isfinite(horizon.variances[:, 0])))
    middles = seconds.clip(_AROUND, seconds[-1] - _AROUND + 1e-6)  # the ends of the video need a whole second too
    first, last = np.searchsorted(seconds, [middles - _AROUND, middles + _AROUND])
    steady = found[last] - found[first] >= _STEADY_SHARE * (last - first)
    return Reading(horizon.values, np.where(steady[:, None], horizon.variances, np.inf))


def measure(frames: Iterable[tuple[Shot, np.ndarray]], fov: float, sources: Collection[str]) -> Measured:
    """Each frame comes with the (N, 4) boxes of its vessels."""

    def looked_at(frame: tuple[Shot, np.ndarray]) -> tuple[Shot, np.ndarray, np.ndarray, Horizon | None]:
        shot, vessels = frame
        if min(shot.size) < _LEAST_SIDE:
            raise InputError(
                f"Frames of {shot.size[0]}x{shot.size[1]} are too small: each side needs {_LEAST_SIDE} px."
            )
        scale = min(_WORKING_SIDE / max(shot.size), 1)
        grey = shot.grey(size := (round(scale * shot.size[0]), round(scale * shot.size[1])))
        return shot, grey, xywh_to_xyxy(vessels) * scale, find_horizon(grey, Camera(size, fov))

    table, points = array("d"), None
    for shot, grey, vessels, horizon in in_threads(looked_at, frames):
        points, row = points or StillPoints(Camera(grey.shape[::-1], fov)), np.array([[0.0] * 3, [np.inf] * 3] * 2)
        if horizon and "horizon" in sources:
            row[:2, :2] = horizon
        if "features" in sources and (turn := points.advance(grey, shot.seconds, horizon, vessels)):
            row[2:] = turn
        table.extend([shot.seconds, *row.flat])
    seconds, *columns = np.split(np.frombuffer(table).reshape(-1, 13), [1, 4, 7, 10], 1)
    levels, turns = _without_flickers(Reading(*columns[:2]), seconds[:, 0]), Reading(columns[2][1:], columns[3][1:])
    return Measured(Camera(shot.size, fov), seconds[:, 0], levels, turns)
