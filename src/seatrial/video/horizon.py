"""The horizon, or a far shore's waterline: the one long edge that is straight to within a pixel."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from seatrial.video.camera import Camera

_COARSE = 4
_SLOPES = np.tan(np.radians(np.arange(-35, 35.1, 0.7)))
_CANDIDATES = 3
_STRIPS, _REACH = 32, 12
_ON_THE_LINE, _LEAST_SUPPORT, _LEAST_STEP = 0.6, 14, 1.0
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


def _edge_points(grey: np.ndarray, slope: float, height: float) -> np.ndarray:
    """(N, 2) from the middle column, and down: the strongest step near the line in each strip that has one."""
    rows, columns = grey.shape
    shear = np.array([[1, 0, 0], [slope, 1, height - _REACH - slope * (columns - 1) / 2]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    band = cv2.warpAffine(grey, shear, (columns, 2 * _REACH + 1), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    steps = np.abs(_steps(cv2.resize(band.astype(np.float32), (_STRIPS, len(band)), interpolation=cv2.INTER_AREA), 2))
    peak, strips = steps[2:-2].argmax(0) + 2, np.arange(_STRIPS)
    above, at, below = (steps[peak + shift, strips] for shift in (-1, 0, 1))
    across = ((strips + 0.5) / _STRIPS - 0.5) * columns
    down = height + slope * across + peak - _REACH + (below - above) / (4 * at - 2 * above - 2 * below).clip(1e-6)
    kept = (at > _LEAST_STEP) & (at >= np.maximum(above, below)) & (down > 3) & (down < rows - 4)
    return np.column_stack([across, down])[kept]


def _straight(points: np.ndarray) -> np.ndarray:
    """The most points that lie on a line through two of them."""
    if len(points) < _LEAST_SUPPORT:
        return points[:0]
    first, second = (points[ends] for ends in np.triu_indices(len(points), 4))
    slopes = (second[:, 1] - first[:, 1]) / (second[:, 0] - first[:, 0])
    misses = np.abs(first[:, 1:] + slopes[:, None] * (points[:, 0] - first[:, :1]) - points[:, 1])
    return points[misses[(misses.clip(max=_ON_THE_LINE) ** 2).sum(1).argmin()] < _ON_THE_LINE]


def find_horizon(grey: np.ndarray, camera: Camera) -> Horizon | None:
    points = max((_straight(_edge_points(grey, *line)) for line in _candidates(grey)), key=len)
    if len(points) < _LEAST_SUPPORT:
        return None
    # A second look, now straight along the line, has sharper edges.
    points = max(_straight(_edge_points(grey, *np.polyfit(points[:, 0], points[:, 1], 1))), points, key=len)
    (slope, height), covariance = np.polyfit(points[:, 0], points[:, 1], 1, cov=True)
    roll = -np.arctan(slope)
    pitch = np.arctan((height - camera.matrix[1, 0]) * np.cos(roll) / camera.focal)
    variances = (np.diag(covariance) + np.square([2 * _FLOOR / np.ptp(points[:, 0]), _FLOOR])) / [1, camera.focal**2]
    return Horizon(np.array([roll, pitch]), variances)
