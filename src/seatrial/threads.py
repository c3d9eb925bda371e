"""Threads for work that releases the GIL: decoding, NumPy and the Numba kernels."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from itertools import chain, islice

_MAX_WORKERS = 16


def count_cores() -> int:
    """The cores that this process may use, where the system tells; otherwise all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. Only a few results wait at a time, so memory does not grow with the number of items."""
    remaining = iter(items)
    first_two = list(islice(remaining, 2))
    if len(first_two) < 2:  # not worth a pool
        yield from map(function, first_two)
        return
    workers = min(count_cores(), _MAX_WORKERS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in chain(first_two, remaining):
            # The context carries the caller's list of notes and its spelling of options into the thread.
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
