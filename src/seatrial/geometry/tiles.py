"""Cutting a picture into overlapping tiles."""

import math

import numpy as np


def tile_grid(width: int, height: int, side: int, overlap: float) -> np.ndarray:
    """(rows, columns, 4) corners of evenly spread tiles that stay inside the picture. A `side` of 0 gives one tile."""

    def spans(length: int) -> tuple[np.ndarray, np.ndarray]:
        own = min(side or length, length)
        starts = np.linspace(0, length - own, math.ceil((length - own) / (own * (1 - overlap))) + 1).round().astype(int)
        return starts, starts + own

    (left, right), (top, bottom) = spans(width), spans(height)
    return np.stack(np.broadcast_arrays(left, top[:, None], right, bottom[:, None]), -1)
