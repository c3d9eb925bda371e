"""Process-wide settings that training wants, and the choice of whether to compile."""

import ctypes
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import numba
import torch

from seatrial.messages import InputError

_PIXELS_THAT_REPAY = 100_000 * 640**2
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def should_compile(asked: bool | None, device: torch.device, pixels_ahead: float) -> bool:
    """Never on a CPU, where the compiled step is no faster than the one with fused norms."""
    able = device.type == "cuda" and bool(find_spec("triton") and shutil.which(os.environ.get("CC", "gcc")))
    if asked and not able:
        raise InputError("--compile is for a GPU, and needs gcc and Triton. Install them or leave it out.")
    return able and pixels_ahead >= _PIXELS_THAT_REPAY if asked is None else asked


@contextmanager
def _memory_kept() -> Iterator[None]:
    """glibc hands large blocks back to the system, so every step would fault all its pages in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)


@contextmanager
def threads_set(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads(), numba.get_num_threads()
    torch.set_num_threads(threads or before[0])
    numba.set_num_threads(min(threads or before[0], before[1]))
    try:
        yield
    finally:
        numba.set_num_threads(before[1])
        torch.set_num_threads(before[0])


@contextmanager
def tuned(device: torch.device) -> Iterator[None]:
    """The caller's random state is put back afterwards."""
    if device.type == "cuda":
        benchmarked = torch.backends.cudnn.flags(enabled=True, benchmark=True)
        with torch.random.fork_rng([device]), torch.cuda.device(device), benchmarked:
            yield
    else:
        with torch.random.fork_rng([]), _memory_kept():
            yield
