"""Process-wide settings that training wants, and the choice of whether to compile."""

import ctypes
import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import torch

from seatrial.messages import InputError

_PIXELS_THAT_REPAY = {"cuda": 100_000 * 640**2, "cpu": 20_000 * 256**2}
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def should_compile(asked: bool | None, device: torch.device, pixels_ahead: float) -> bool:
    if device.type == "cuda":
        able = bool(find_spec("triton") and shutil.which(os.environ.get("CC", "gcc")))
    else:
        able = bool(shutil.which(os.environ.get("CXX", "g++")))
    if asked and not able:
        raise InputError("--compile needs g++ on a CPU, and gcc and Triton on a GPU. Install them or leave it out.")
    return able and pixels_ahead >= _PIXELS_THAT_REPAY[device.type] if asked is None else asked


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
def tuned(device: torch.device) -> Iterator[None]:
    """The caller's random state is put back afterwards."""
    if device.type == "cuda":
        benchmarked = torch.backends.cudnn.flags(enabled=True, benchmark=True)
        with torch.random.fork_rng([device]), torch.cuda.device(device), benchmarked:
            yield
    else:
        with torch.random.fork_rng([]), _memory_kept():
            yield
