"""glibc hands large blocks back to the system, so on a CPU every pass would fault all its pages in again."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_some_memory() -> None:
    """From now on, this process keeps up to 256 MB of what it frees."""
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_THRESHOLD, 32 << 20)
        _GLIBC.mallopt(_TRIM_THRESHOLD, 256 << 20)


@contextmanager
def all_memory_kept() -> Iterator[None]:
    if _GLIBC:
        _GLIBC.mallopt(_MMAP_MAX, 0)
        _GLIBC.mallopt(_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        keep_some_memory()
        if _GLIBC:
            _GLIBC.mallopt(_MMAP_MAX, 65536)
            _GLIBC.malloc_trim(0)
