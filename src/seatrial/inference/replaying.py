"""Replaying a network as a CUDA graph. On a picture or two, launching its kernels takes longer than running them."""

import threading
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from seatrial.messages import note
from seatrial.models.cuda_graph import capture_graph
from seatrial.models.detector import Candidates

_CALLS_BEFORE_CAPTURE = 4
"""With one shape. A capture costs about as much as thirty calls."""
_MAX_GRAPHS = 4
_MAX_VALUES = 3 * 1280**2
"""Of the input. A larger one keeps the GPU busy anyway, and its graph would hold much memory."""
_TOLERANCE = 0.01

Network = Callable[[Tensor], Candidates]


class _Graph(NamedTuple):
    pixels: Tensor
    candidates: Candidates
    replay: Callable[[], None]

    def run(self, pixels: Tensor) -> Candidates:
        self.pixels.copy_(pixels)
        self.replay()
        return Candidates(*(field.clone() for field in self.candidates))


def _capture(network: Network, pixels: Tensor) -> _Graph:
    """It is captured on another picture, and checked on this one."""
    expected = network(pixels)
    static_pixels = torch.zeros_like(pixels)
    static_candidates = Candidates(*map(torch.empty_like, expected))

    def work() -> None:
        for target, field in zip(static_candidates, network(static_pixels), strict=True):
            target.copy_(field)

    graph = _Graph(static_pixels, static_candidates, capture_graph(work))
    for replayed, plain in zip(graph.run(pixels), expected, strict=True):
        if (replayed - plain).norm() > _TOLERANCE * plain.norm():
            raise RuntimeError("it gives other boxes than the plain network")
    return graph


class Replayer:
    """The network must keep its shapes, and read nothing back."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._calls = Counter[torch.Size]()
        self._graphs: dict[torch.Size, _Graph] = {}
        self._has_failed = False
        self._lock = threading.Lock()  # a graph has one place for its input

    def _is_capture_due(self, pixels: Tensor) -> bool:
        has_room = len(self._graphs) < _MAX_GRAPHS and pixels.numel() <= _MAX_VALUES
        return has_room and not self._has_failed and self._calls[pixels.shape] == _CALLS_BEFORE_CAPTURE

    def __call__(self, pixels: Tensor) -> Candidates:
        with self._lock:
            if self._is_capture_due(pixels):
                try:
                    with torch.cuda.device_of(pixels):
                        self._graphs[pixels.shape] = _capture(self._network, pixels)
                except RuntimeError as error:
                    self._has_failed = True
                    note(f"Prediction goes on without CUDA graphs ({str(error).splitlines()[0]}).")
            self._calls[pixels.shape] += 1
            graph = self._graphs.get(pixels.shape)
            return graph.run(pixels) if graph else self._network(pixels)
