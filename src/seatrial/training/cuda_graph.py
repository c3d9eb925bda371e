"""Replaying a step as a CUDA graph, so that it costs one launch instead of a thousand."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch

_WARM_UP_CALLS = 2


@contextmanager
def _forbid_reading_back() -> Iterator[None]:
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
        torch.cuda.set_sync_debug_mode("error")
        try:
            yield
        finally:
            torch.cuda.set_sync_debug_mode(mode)


@contextmanager
def _pause_collector() -> Iterator[None]:
    """An old graph that is collected during a capture spoils that capture."""
    gc.collect()
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def _clean_up_on_failure(pool: Any) -> Iterator[None]:
    """A failed capture can leave torch's generator and allocator believing that it goes on.

    See pytorch/pytorch#171263 and #180395.
    """
    device = torch.cuda.current_device()
    generator = torch.cuda.default_generators[device]
    generator_state = generator.clone_state()
    try:
        yield
    except Exception:
        generator.graphsafe_set_state(generator_state)
        with suppress(RuntimeError):  # torch has done it already
            torch._C._cuda_endAllocateToPool(device, pool)
        raise


def capture_graph(work: Callable[[], None]) -> Callable[[], None]:
    """A replay of `work`, which must touch only tensors that stay in place. `work` is run a few times on the way."""
    graph = torch.cuda.CUDAGraph()
    pool = torch.cuda.graph_pool_handle()
    main_stream = torch.cuda.current_stream()
    side_stream = torch.cuda.Stream()
    side_stream.wait_stream(main_stream)
    try:
        # This block also restores the main stream, which a failed `torch.cuda.graph` does not.
        with torch.cuda.stream(side_stream):
            for _ in range(_WARM_UP_CALLS):  # cuDNN and cuBLAS make their choices
                work()
            # Reading back is what most often spoils a capture. Found in a rehearsal, it leaves nothing to clean up.
            with _forbid_reading_back():
                work()
            # Other threads, such as a notebook's, remain free to call CUDA.
            capturing = torch.cuda.graph(graph, pool, side_stream, capture_error_mode="thread_local")
            with _pause_collector(), _clean_up_on_failure(pool), capturing:
                work()
    finally:
        main_stream.wait_stream(side_stream)
    return graph.replay
