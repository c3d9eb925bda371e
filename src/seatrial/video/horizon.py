"""The horizon, or a far shore's waterline: the one long edge that is straight to within a pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from seatrial.video.camera import Camera

_COARSE = 4
_SLOPES = np.tan(np.radians(np.arange(-35, 35.1, 0.7)))
_CANDIDATES = 3
_STRIPS, _REACH, _PEAKS = 32, 22, 3
_ON_THE_LINE, _LEAST_SUPPORT, _LEAST_STEP = 0.5, 15, 1.0
_STANDING_OUT, _BLACK = 3.5, 20
_FLOOR = 0.1
"""Pixels of error that averaging does not remove."""


class Horizon(NamedTuple):
    angles: np.ndarray  # roll and pitch
    variances: np.ndarray


def _steps(grey: np.ndarray, rows: int) -> np.ndarray:
    """The mean of so many rows below each pixel, less that of those above."""
    kernel = np.sign(np.arange(-rows, rows + 1, dtype=np.float32))[:, None] / rows
    return cv2.filter2D(grey, cv2.CV_32F, kernel, borderType=cv2.BORDER_REPLICATE)


@njit(cache=True, nogil=True)
def _line_sums(edges: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(slopes, heights at the middle column), from (columns, rows) values."""
    columns, rows = edges.shape
    sums = np.zeros((len(slopes), rows), np.float32)
    for line, slope in enumerate(slopes):
        for column in range(columns):
            drop = round(slope * (column - (columns - 1) / 2))
            first, last = max(-drop, 0), min(rows - drop, rows)
            if first < last:
                sums[line, first:last] += edges[column, first + drop : last + drop]
    return sums


def _candidates(grey: np.ndarray) -> list[tuple[float, float]]:
    """Slopes and middle heights of the lines along which the brightness steps most, against the steps nearby."""
    small = cv2.resize(grey, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
    steps = np.abs(cv2.blur(_steps(small, 2), (3, 1)))
    sums, found = _line_sums(np.ascontiguousarray((steps / (cv2.blur(steps, (5, 13)) + 1)).T), _SLOPES), []
    for _ in range(_CANDIDATES):
        line, row = np.unravel_index(sums.argmax(), sums.shape)
        found.append((_SLOPES[line], (row + 0.5) * _COARSE - 0.5))
        sums[max(line - 4, 0) : line + 5, max(row - 2, 0) : row + 3] = 0
    return found


def _steps_along(grey: np.ndarray, slope: float, height: float) -> np.ndarray:
    """(2 x reach + 1, strips) steps in brightness above, on and below a line."""
    columns = grey.shape[1]
    shear = np.array([[1, 0, 0], [slope, 1, height - _REACH - slope * (columns - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    band = cv2.warpAffine(grey, shear, (columns, 2 * _REACH + 1), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return _steps(cv2.resize(band.astype(np.float32), (_STRIPS, len(band)), interpolation=cv2.INTER_AREA), 2)


def _is_no_wave(grey: np.ndarray, slope: float, height: float) -> bool:
    """A crest can be straight too, but it has steps like its own on both sides."""
    steps = _steps_along(grey, slope, height)
    calm = min(np.abs(steps[_REACH + side * np.arange(3, 9)]).mean() for side in (-1, 1))
    return max((way * steps[_REACH] > _STANDING_OUT * calm).sum() for way in (-1, 1)) >= _LEAST_SUPPORT - 3


def _edge_points(grey: np.ndarray, slope: float, height: float) -> np.ndarray:
    """(strips, peaks, 2) from the middle column, and down: the strongest steps near the line, or NaN."""
    (rows, columns), steps = grey.shape, np.abs(_steps_along(grey, slope, height))
    above, at, below = steps[:-2], steps[1:-1], steps[2:]
    across = ((np.arange(_STRIPS) + 0.5) / _STRIPS - 0.5) * columns
    down = np.arange(1 - _REACH, _REACH)[:, None] + (below - above) / (4 * at - 2 * above - 2 * below).clip(1e-6)
    down += height + slope * across
    down[(at <= _LEAST_STEP) | (at < above) | (at <= below) | (down < 3) | (down > rows - 4)] = np.nan
    strongest = np.take_along_axis(down, np.argsort(-at * np.isfinite(down), 0)[:_PEAKS], 0)
    return np.ascontiguousarray(np.stack(np.broadcast_arrays(across[:, None], strongest.T), -1))


@njit(cache=True, nogil=True)
def _straight(points: np.ndarray) -> np.ndarray:
    """(N, 2): the points on the line, through two of them, that has the most. Those of a strip are too far apart."""
    flat, best, chosen = points.reshape(-1, 2), 0.0, (np.nan, np.nan)
    for first in range(len(flat) // 2):
        for second in range(first + len(flat) // 3, len(flat)):
            slope = (flat[second, 1] - flat[first, 1]) / (flat[second, 0] - flat[first, 0])
            height, merit = flat[first, 1] - slope * flat[first, 0], 0.0
            for point in range(len(flat)):
                gain = _ON_THE_LINE**2 - (height + slope * flat[point, 0] - flat[point, 1]) ** 2
                merit += gain if gain > 0 else 0
            if merit > best:
                best, chosen = merit, (slope, height)
    return flat[np.abs(chosen[1] + chosen[0] * flat[:, 0] - flat[:, 1]) < _ON_THE_LINE]


def find_horizon(grey: np.ndarray, camera: Camera) -> Horizon | None:
    lit = np.flatnonzero(grey.max(1) > _BLACK)  # the edge of a black bar is the straightest line of all
    if len(lit) < 2 * _REACH:
        return None
    grey, top = grey[lit[0] : lit[-1] + 1], lit[0]
    points = max((_straight(_edge_points(grey, *line)) for line in _candidates(grey)), key=len)
    if len(points) > _LEAST_SUPPORT // 2:  # a second look, now straight along the line, has sharper edges
        points = max(_straight(_edge_points(grey, *np.polyfit(points[:, 0], points[:, 1], 1))), points, key=len)
    if len(points) < _LEAST_SUPPORT:
        return None
    (slope, height), covariance = np.polyfit(points[:, 0], points[:, 1], 1, cov=True)
    if not _is_no_wave(grey, slope, height):
        return None
    roll = -np.arctan(slope)
    pitch = np.arctan((top + height - camera.matrix[1, 0]) * np.cos(roll) / camera.focal)
    variances = (np.diag(covariance) + np.square([2 * _FLOOR / np.ptp(points[:, 0]), _FLOOR])) / [1, camera.focal**2]
    return Horizon(np.array([roll, pitch]), variances)
