"""Nearly level lines across a grey picture, and the bands around them. Masked pixels are NaN."""

from typing import NamedTuple

import cv2
import numpy as np
from numba import njit

STRIPS = 32
"""The picture is cut into so many upright strips, and each gives one point of a line."""
BACKGROUND_REACH = 6
"""An edge is set against the rows from `_BACKGROUND_GAP` off it to this far."""
NOISE = 1.0
"""Grey levels that are added to every background, so that a flat one makes no edge of nothing."""
_BACKGROUND_GAP = 2
_BLOCKS_PER_STRIP = 4
_COARSE_FACTOR = 4
_SLOPES = np.tan(np.radians(np.arange(-35, 35.1, 0.7)))
_MIN_SCATTER = 0.1
"""Pixels."""


class Line(NamedTuple):
    slope: float
    height: float
    """At the middle column."""

    def at(self, x: np.ndarray) -> np.ndarray:
        """The rows at these distances from the middle column."""
        return self.height + self.slope * x


class LineFit(NamedTuple):
    line: Line
    slope_std: float
    height_std: float


class Band(NamedTuple):
    """(rows, strips) around a line."""

    brightness: np.ndarray
    gradients: np.ndarray
    """The vertical gradient of whole strips, with its sign."""
    edges: np.ndarray
    """The size of that of narrow blocks, in which texture counts too."""


def locate_strips(width: int) -> np.ndarray:
    """The middles of the strips, from the middle column."""
    return ((np.arange(STRIPS) + 0.5) / STRIPS - 0.5) * width


def cut_rows(grey: np.ndarray, line: Line, up: int, down: int) -> np.ndarray:
    """The rows from `up` above the line to `down` below it, sheared so that the line is level."""
    width = grey.shape[1]
    top_left = line.height - up - line.slope * (width - 1) / 2
    shear = np.array([[1, 0, 0], [line.slope, 1, top_left]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, shear, (width, up + down + 1), flags=flags, borderMode=cv2.BORDER_REFLECT)


def cut_band(grey: np.ndarray, line: Line, up: int, down: int) -> Band:
    """As `cut_rows`, by strips."""
    rows = cut_rows(grey, line, up + 1, down + 1)
    blocks = cv2.resize(rows, (STRIPS * _BLOCKS_PER_STRIP, len(rows)), interpolation=cv2.INTER_AREA)
    blocks = blocks.reshape(len(rows), STRIPS, _BLOCKS_PER_STRIP)
    gradients = blocks[2:] - blocks[:-2]
    mean = np.full(_BLOCKS_PER_STRIP, 1 / _BLOCKS_PER_STRIP, np.float32)
    return Band(blocks[1:-1] @ mean, gradients @ mean, np.abs(gradients) @ mean)


def measure_background(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How strong the edges are a little above each place, and a little below."""
    offsets = np.arange(1 - BACKGROUND_REACH, BACKGROUND_REACH)[:, None]
    kernel_below = (offsets >= _BACKGROUND_GAP).astype(np.float32) / (BACKGROUND_REACH - _BACKGROUND_GAP)
    above = cv2.filter2D(edges, -1, kernel_below[::-1].copy())
    below = cv2.filter2D(edges, -1, kernel_below)
    return above + NOISE, below + NOISE


def weigh_edges(edges: np.ndarray, background: np.ndarray, full_contrast: float) -> np.ndarray:
    """Evidence of up to 1 for a plain edge. It is capped, so that a long faint edge beats a short strong one."""
    return (np.log((edges + NOISE) / background) / np.log(full_contrast).item()).clip(-0.3, 1)


@njit(cache=True, nogil=True)
def sum_along_lines(values: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """A Hough transform: (slopes, heights at the middle column), from (columns, rows) values."""
    columns, rows = values.shape
    sums = np.zeros((len(slopes), rows), np.float32)
    for line, slope in enumerate(slopes):
        for column in range(columns):
            drop = round(slope * (column - (columns - 1) / 2))
            source = values[column, max(drop, 0) :]
            target = sums[line, max(-drop, 0) :]
            for row in range(min(len(source), len(target))):
                target[row] += source[row]
    return sums


def find_coarse_edges(grey: np.ndarray) -> np.ndarray:
    """The size of the vertical gradient, in a reduced picture."""
    small = cv2.resize(grey, None, fx=1 / _COARSE_FACTOR, fy=1 / _COARSE_FACTOR, interpolation=cv2.INTER_AREA)
    return np.abs(cv2.blur(cv2.Sobel(small, cv2.CV_32F, 0, 1, ksize=1), (3, 1)))


def propose_lines(coarse_evidence: np.ndarray, count: int) -> list[Line]:
    """The distinct lines with the most evidence along them, in the pixels of the whole picture."""
    sums = sum_along_lines(coarse_evidence.T.copy(), _SLOPES)
    lines = []
    for _ in range(count):
        slope, row = divmod(int(sums.argmax()), sums.shape[1])
        lines.append(Line(_SLOPES[slope], (row + 0.5) * _COARSE_FACTOR - 0.5))
        sums[max(slope - 4, 0) : slope + 5, max(row - 3, 0) : row + 4] = -np.inf
    return lines


def refine_peaks(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The top of the parabola through each column's value at `rows` and its two neighbours."""
    columns = np.arange(values.shape[1])
    above, peak, below = (values[rows + shift, columns] for shift in (-1, 0, 1))
    return rows + (below - above) / (4 * peak - 2 * above - 2 * below).clip(1e-6)


@njit(cache=True, nogil=True)
def _fit_robustly(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    pair_slopes = [(y[j] - y[i]) / (x[j] - x[i]) for j in range(len(x)) for i in range(j)]
    slope = np.median(np.array(pair_slopes))
    height = np.median(y - slope * x)
    scatter = _MIN_SCATTER
    for _ in range(5):
        residuals = y - height - slope * x
        scatter = max(1.48 * np.median(np.abs(residuals)), _MIN_SCATTER)
        shares = weights / (1 + (residuals / (2.5 * scatter)) ** 2) ** 2
        shares /= shares.sum()
        mean_x = (shares * x).sum()
        slope = (shares * (x - mean_x) * y).sum() / (shares * (x - mean_x) ** 2).sum()
        height = (shares * y).sum() - slope * mean_x
    return slope, height, scatter


def fit_line(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[Line, float]:
    """A robust line, and the points' scatter about it in pixels.

    It starts from the Theil-Sen line. Far points then lose their weight smoothly, so that the line does not hop from
    one frame to the next, as it would with a choice of inliers.
    """
    slope, height, scatter = _fit_robustly(x, y, weights.astype(float))
    return Line(slope, height), scatter
