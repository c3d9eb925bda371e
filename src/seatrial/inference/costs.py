"""What a detector costs to run."""

import time
from collections.abc import Callable

import numpy as np

from seatrial.records import Record

_WARM_UP, _FEWEST, _MOST = 3, 5, 200


class Latency(Record):
    """For one picture, from its decoded pixels to its boxes."""

    latency_ms: float
    """The median."""
    latency_p95_ms: float
    frames_per_second: float
    device: str


class Cost(Latency):
    model: str
    size: int
    parameters: int
    gflops: float
    megabytes: float
    peak_memory_mb: float | None
    """Of the weights and of the tensors that are alive at once."""
    onnx: Latency | None = None


def latency_of(work: Callable[[], object], device: str, seconds: float) -> Latency:
    """`work` must wait for its result. It is repeated for about so many seconds."""
    times: list[float] = []
    while len(times) < _WARM_UP + _FEWEST or (sum(times[_WARM_UP:]) < seconds and len(times) < _MOST):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    median, slow = np.percentile(times[_WARM_UP:], (50, 95)).tolist()
    return Latency(1000 * median, 1000 * slow, 1 / median, device)
