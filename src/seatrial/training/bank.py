"""The training images, decoded once and kept as bytes where the warp can reach them."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from seatrial.data.images import fitted_size, read_fitted
from seatrial.inference.letterbox import GREY
from seatrial.progress import tracked
from seatrial.threads import in_threads


class Bank:
    """`pixels` holds one int32 (red, green, blue, spare) a pixel: a grey one, then image after image.

    Past the budget the images lie in a memory-mapped temporary file, and `pixels` holds one batch's worth.
    """

    def __init__(
        self,
        files: Sequence[Path],
        originals: np.ndarray,
        size: int,
        white: float | None,
        device: torch.device,
        budget: float,
    ) -> None:
        self.sizes = fitted_size(originals, size)
        self.starts = np.concatenate([[0], np.cumsum(self.sizes.prod(1))]) + 1
        self.device = device
        self.on_disk: np.ndarray | None = None

        def packed(file: Path) -> np.ndarray:
            return cv2.cvtColor(read_fitted(file, size, white)[0], cv2.COLOR_RGB2RGBA).view(np.int32).ravel()

        images: Iterator[np.ndarray] = tracked("Decoding", in_threads(packed, files), len(files))
        if 4 * self.starts[-1] <= budget:
            self.pixels = self._blank(self.starts[-1])
            for start, image in zip(self.starts[:-1], images, strict=True):
                self.pixels[start : start + len(image)] = torch.from_numpy(image)
        else:
            self.pixels = self._blank(1)
            with tempfile.TemporaryFile() as cache:
                cache.write(bytes(4))
                cache.writelines(image.data for image in images)
                cache.flush()
                self.on_disk = np.memmap(cache, np.int32, "r")

    def _blank(self, length: int) -> torch.Tensor:
        return torch.full((4 * int(length),), GREY, dtype=torch.uint8, device=self.device).view(torch.int32)

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        """Make these images available in `pixels`, and return where each starts."""
        if self.on_disk is None:
            return self.starts[rows]
        lengths = np.diff(self.starts)
        if len(self.pixels) < (room := 1 + rows.size * lengths.max()):
            self.pixels = self._blank(room)
        needed, place = np.unique(rows, return_inverse=True)
        staged = torch.empty(int(lengths[needed].sum()), dtype=torch.int32, pin_memory=self.pixels.is_cuda)
        np.concatenate([self.on_disk[self.starts[i] : self.starts[i + 1]] for i in needed], out=staged.numpy())
        self.pixels[1 : 1 + len(staged)].copy_(staged, non_blocking=True)
        return (1 + np.cumsum(lengths[needed]) - lengths[needed])[place].reshape(rows.shape)
