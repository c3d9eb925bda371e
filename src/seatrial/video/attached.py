"""What is fixed to the camera, such as a time stamp, a mast or the bow. It would say that the camera never turns."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

_LEAST_LOOKS = 5
_FAINT, _LASTING, _LEAST_PIXELS = 8, 0.7, 8
_MARGIN = 9
"""Pixels, which keep the window of a tracked point clear."""
_RIM, _SCENE_SHARE = 0.2, 1 / 3


class Lasting(NamedTuple):
    """Masks around the edges that never move."""

    every: np.ndarray
    stamps: np.ndarray
    """Those along the top and the bottom, where cameras write their text."""

    @property
    def may_be_scene(self) -> bool:
        """Whether the others run far across the picture, as a horizon or a shore does."""
        return bool((self.every & ~self.stamps).any(0).mean() > _SCENE_SHARE)


def lasting_edges(greys: Iterable[np.ndarray]) -> Lasting | None:
    """The Laplacian changes its sign when an edge moves by a pixel, so even a slow, far shore does not last."""
    total, looks = np.zeros((), np.float32), 0
    for grey in greys:
        bends = cv2.Laplacian(grey, cv2.CV_32F)
        total, looks = total + bends / (np.abs(bends) + _FAINT), looks + 1
    if looks < _LEAST_LOOKS:
        return None
    lasting = np.abs(total) > _LASTING * looks
    _, edge, sizes, _ = cv2.connectedComponentsWithStats(lasting.astype(np.uint8))
    lasting &= sizes[np.asarray(edge, int), cv2.CC_STAT_AREA] >= _LEAST_PIXELS
    around = cv2.dilate(lasting.astype(np.uint8), np.ones((2 * _MARGIN + 1,) * 2))
    patches, patch, _, middles = cv2.connectedComponentsWithStats(around)
    on_rim = np.abs(middles[:, 1] / len(around) - 0.5) > 0.5 - _RIM
    return Lasting(around > 0, (around > 0) & on_rim[np.asarray(patch, int)]) if patches > 1 else None
