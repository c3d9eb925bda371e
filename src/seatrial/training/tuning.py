"""Process-wide settings that training wants, and the choice of whether to compile."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from seatrial.messages import InputError
from seatrial.models.allocator import all_memory_kept

_PIXELS_THAT_REPAY = 100_000 * 640**2


def should_compile(asked: bool | None, device: torch.device, pixels_ahead: float) -> bool:
    """Never on a CPU, where the compiled step is no faster than the one with fused norms."""
    able = device.type == "cuda" and bool(find_spec("triton") and shutil.which(os.environ.get("CC", "gcc")))
    if asked and not able:
        raise InputError("--compile is for a GPU, and needs gcc and Triton. Install them or leave it out.")
    return able and pixels_ahead >= _PIXELS_THAT_REPAY if asked is None else asked


def forget_compiled() -> None:
    """torch keeps eight compilations of a function, and then silently compiles no more."""
    if torch.cuda.is_initialized():
        torch.compiler.reset()


@contextmanager
def threads_set(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def tuned(device: torch.device) -> Iterator[None]:
    """The caller's random state is put back afterwards."""
    if device.type == "cuda":
        benchmarked = torch.backends.cudnn.flags(enabled=True, benchmark=True)
        with torch.random.fork_rng([device]), torch.cuda.device(device), benchmarked:
            yield
    else:
        with torch.random.fork_rng([]), all_memory_kept():
            yield
