"""Pictures of any shape as batches for a network, and boxes back again."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seatrial.data.images import read_fitted
from seatrial.threads import in_threads

GREY = 114
_BATCH_PIXELS = 1 << 20
_WAITING_SHAPES = 16


class Frame(NamedTuple):
    """Where a picture lies in the network's input."""

    row: int
    """Its place in the list of files."""
    size: tuple[int, int]
    fitted: tuple[int, int]
    corner: tuple[int, int]

    def to_original(self, boxes_xyxy: np.ndarray) -> np.ndarray:
        points = (boxes_xyxy.reshape(-1, 2, 2).astype(np.float64) - self.corner) * np.divide(self.size, self.fitted)
        return points.clip(0, self.size).reshape(-1, 4)


class Batch(NamedTuple):
    pixels: np.ndarray  # (B, H, W, 3) uint8
    frames: list[Frame]


def letterboxed(files: Sequence[Path], size: int, stride: int, white: float | None, room: int = 1) -> Iterator[Batch]:
    """Scale each long side to `size`, and pad evenly to a multiple of `stride`.

    Only pictures of one padded shape share a batch, so no result depends on the other pictures.
    A batch holds about `room` megapixels.
    """

    def prepare(row: int) -> tuple[np.ndarray, Frame]:
        pixels, original = read_fitted(files[row], size, white)
        height, width = pixels.shape[:2]
        spare_rows, spare_columns = -height % stride, -width % stride
        top, left = spare_rows // 2, spare_columns // 2
        padded = np.full((height + spare_rows, width + spare_columns, 3), GREY, np.uint8)
        padded[top : top + height, left : left + width] = pixels
        return padded, Frame(row, original, (width, height), (left, top))

    waiting: dict[tuple[int, ...], list[tuple[np.ndarray, Frame]]] = {}

    def release(shape: tuple[int, ...]) -> Batch:
        pixels, frames = zip(*waiting.pop(shape), strict=True)
        return Batch(np.stack(pixels), list(frames))

    for pixels, frame in in_threads(prepare, range(len(files))):
        waiting.setdefault(pixels.shape, []).append((pixels, frame))
        if len(waiting[pixels.shape]) * size**2 >= room * _BATCH_PIXELS:
            yield release(pixels.shape)
        elif len(waiting) > _WAITING_SHAPES:
            yield release(next(iter(waiting)))
    yield from map(release, list(waiting))
