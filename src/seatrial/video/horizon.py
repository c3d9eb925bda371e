"""The horizon, or a far shore's waterline: the straight edge with calm water below it and no sky.

A ridge has more contrast than the waterline under it, so an edge is judged by how far it stands out from what lies
just below, not by its strength. The search narrows from the whole picture to a band, and then to points.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

from seatrial.video.camera import Camera

_COARSE, _CANDIDATES = 4, 4
_SLOPES = np.tan(np.radians(np.arange(-35, 35.1, 0.7)))
_STRIPS, _BLOCKS = 32, 4
_GAP, _DEPTH, _NOISE = 2, 4, 1.0
"""An edge is set against so many rows, so far off it, and against so many grey levels at the least."""
_PLAIN, _STANDING_OUT, _LEAST_EVIDENCE = 6.0, 1.8, 0.35
_ON_THE_LINE, _LEAST_SPAN = 0.0011, 0.4
"""Shares of the picture's width."""
_LEAST_POINTS, _LEAST_SHARE = 8, 0.6
_SKY_REACH, _BLACK, _LEAST_ROWS = 12, 20, 44
_FLOOR = 0.1
"""Pixels of error that averaging along the line does not remove."""


class Horizon(NamedTuple):
    angles: np.ndarray  # roll and pitch
    variances: np.ndarray


class _Line(NamedTuple):
    slope: float
    height: float  # at the middle column


def _calm(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How strong the edges are a little above each place, and a little below."""
    below = (np.arange(1 - _GAP - _DEPTH, _GAP + _DEPTH) >= _GAP).astype(np.float32)[:, None] / _DEPTH
    return cv2.filter2D(edges, -1, below[::-1].copy()) + _NOISE, cv2.filter2D(edges, -1, below) + _NOISE


def _evidence(edges: np.ndarray, share_above: float) -> np.ndarray:
    """Up to 1 for a plain edge. It is capped, so that a long faint edge beats a short strong one."""
    above, below = ((np.log((edges + _NOISE) / calm) / np.log(_PLAIN).item()).clip(-0.3, 1) for calm in _calm(edges))
    return cv2.patchNaNs(share_above * above + (1 - share_above) * below, 0)


@njit(cache=True, nogil=True)
def _line_sums(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """(slopes, heights at the middle column), from (columns, rows) values."""
    columns, rows = values.shape
    sums = np.zeros((len(slopes), rows), np.float32)
    for line, slope in enumerate(slopes):
        for column in range(columns):
            drop = round(slope * (column - (columns - 1) / 2))
            first, last = max(-drop, 0), min(rows - drop, rows)
            if first < last:
                sums[line, first:last] += values[column, first + drop : last + drop]
    return sums


def _candidates(grey: np.ndarray) -> list[_Line]:
    """Lines near which the horizon may lie. At this scale they are often ridges."""
    small = cv2.resize(grey, None, fx=1 / _COARSE, fy=1 / _COARSE, interpolation=cv2.INTER_AREA)
    edges = np.abs(cv2.blur(cv2.Sobel(small, cv2.CV_32F, 0, 1, ksize=1), (3, 1)))
    sums, found = _line_sums(_evidence(edges, 0.5).T.copy(), _SLOPES), []
    for _ in range(_CANDIDATES):
        line, row = np.unravel_index(sums.argmax(), sums.shape)
        found.append(_Line(_SLOPES[line], (row + 0.5) * _COARSE - 0.5))
        sums[max(line - 4, 0) : line + 5, max(row - 3, 0) : row + 4] = -np.inf
    return found


class _Band(NamedTuple):
    """(rows, strips) around a line."""

    brightness: np.ndarray
    steps: np.ndarray
    edges: np.ndarray
    """The steps of narrow blocks, in which texture counts too."""


def _band(grey: np.ndarray, line: _Line, up: int, down: int) -> _Band:
    columns, rows = grey.shape[1], up + down + 3
    shear = np.array([[1, 0, 0], [line.slope, 1, line.height - up - 1 - line.slope * (columns - 1) / 2]])
    flags, mean = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, np.full(_BLOCKS, 1 / _BLOCKS, np.float32)
    band = cv2.warpAffine(grey, shear, (columns, rows), flags=flags, borderMode=cv2.BORDER_REFLECT)
    blocks = cv2.resize(band, (_STRIPS * _BLOCKS, rows), interpolation=cv2.INTER_AREA).reshape(rows, _STRIPS, _BLOCKS)
    steps = blocks[2:] - blocks[:-2]
    return _Band(blocks[1:-1] @ mean, np.abs(steps @ mean), np.abs(steps) @ mean)


def _best_near(grey: np.ndarray, line: _Line, up: int, down: int, tilts: np.ndarray) -> tuple[float, _Line]:
    """The mean evidence of the best line in this band, and that line. `tilts` are pixels across the picture."""
    margin = _GAP + _DEPTH
    evidence = _evidence(_band(grey, line, up + margin, down + margin).edges, 0.2)
    sums = _line_sums(evidence.T.copy(), tilts / _STRIPS)[:, margin:-margin]
    tilt, row = np.unravel_index(sums.argmax(), sums.shape)
    return sums[tilt, row] / _STRIPS, _Line(line.slope + tilts[tilt] / grey.shape[1], line.height + row - up)


def _edge_points(grey: np.ndarray, line: _Line) -> np.ndarray:
    """(N, 3) for each strip with a step within two pixels of the line: across from the middle, down, and a weight."""
    reach, strips = _GAP + _DEPTH + 3, np.arange(_STRIPS)
    _, steps, edges = _band(grey, line, reach, reach)
    rows = reach - 2 + steps[reach - 2 : reach + 3].argmax(0)
    above, at, below = (steps[rows + shift, strips] for shift in (-1, 0, 1))
    across, contrast = ((strips + 0.5) / _STRIPS - 0.5) * grey.shape[1], at / np.minimum(*_calm(edges))[rows, strips]
    down = (
        line.height + line.slope * across + rows - reach + (below - above) / (4 * at - 2 * above - 2 * below).clip(1e-6)
    )
    kept = (at >= above) & (at > below) & (contrast > _STANDING_OUT)
    return np.column_stack([across[kept], down[kept], np.log(contrast[kept]).clip(max=2.5)])


def _straight(points: np.ndarray, tolerance: float) -> np.ndarray:
    """The points on the line, through two of them, that bears the most weight."""
    (across, down, weights), (first, second) = points.T, np.triu_indices(len(points), 1)
    slopes = (down[second] - down[first]) / (across[second] - across[first])
    misses = np.abs(down[first, None] + slopes[:, None] * (across - across[first, None]) - down) / tolerance
    return points[misses[((1 - misses**2).clip(0) @ weights).argmax()] < 1]


def _crosses_sky(grey: np.ndarray, line: _Line) -> bool:
    """Whether the skyline dips below it anywhere, as it does between a deck and a hill that happen to line up."""
    (brightness, _, edges), on = _band(grey, line, _SKY_REACH, _SKY_REACH), _SKY_REACH
    along = edges[on - 1 : on + 2].max(0)
    strong = np.quantile(along[np.isfinite(along)], 0.75)
    like_sky = np.abs(brightness[on] - np.nanmedian(brightness[on - 3, along >= strong])) < strong / 4
    return bool((like_sky & (edges[: on + 2].max(0) < strong / 4) & (edges[on + 2 :].max(0) > strong / 2)).any())


def find_horizon(grey: np.ndarray, camera: Camera, hidden: np.ndarray | None = None) -> Horizon | None:
    lit = np.flatnonzero(grey.max(1) > _BLACK)  # the edge of a black bar is the straightest line of all
    if len(lit) < _LEAST_ROWS:
        return None
    grey = grey.astype(np.float32)
    if hidden is not None:
        grey[hidden] = np.nan  # which spreads to all that is worked out from it, and is then no evidence
    grey, top, width = grey[lit[0] : lit[-1] + 1], lit[0], grey.shape[1]
    _, line = max(_best_near(grey, line, 16, 44, np.arange(-64.0, 65)) for line in _candidates(grey))
    evidence, line = _best_near(grey, line, 2, 2, np.arange(-4, 4.1, 0.5))  # straight along it, edges are sharper
    if evidence < _LEAST_EVIDENCE or len(points := _edge_points(grey, line)) < _LEAST_POINTS:
        return None
    across, down, weights = _straight(points, _ON_THE_LINE * width).T
    if len(across) < max(_LEAST_POINTS, _LEAST_SHARE * len(points)) or np.ptp(across) < _LEAST_SPAN * width:
        return None
    (slope, height), covariance = np.polyfit(across, down, 1, w=weights**2, cov=True)
    if _crosses_sky(grey, _Line(slope, height)):
        return None
    roll = -np.arctan(slope)
    pitch = np.arctan((top + height - camera.matrix[1, 0]) * np.cos(roll) / camera.focal)
    variances = (np.diag(covariance) + np.square([2 * _FLOOR / np.ptp(across), _FLOOR])) / [1, camera.focal**2]
    return Horizon(np.array([roll, pitch]), variances)
