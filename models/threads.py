"""Work that goes side by side in threads. PyTorch's own threads gain little on small tensors, and NumPy has none."""

import contextvars
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

import torch

MAX_THREADS = 8  # More would only wait for the interpreter's lock.

T = TypeVar("T")
R = TypeVar("R")

_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """It lasts, because the numerical libraries keep buffers for every thread that has ever called them."""
    return ThreadPoolExecutor(workers, "side-by-side")


os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its threads.


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The items share PyTorch's threads. After an error or Ctrl-C, the others stop at `stop_if_abandoned`."""
    threads, abandoned = torch.get_num_threads(), threading.Event()
    if (workers := min(threads, len(items), MAX_THREADS)) < 2 or _abandoned.get():
        return list(map(function, items))

    def work(item: T) -> R:
        _abandoned.set(abandoned)
        stop_if_abandoned()
        if torch.get_num_threads() != threads // workers:
            torch.set_num_threads(threads // workers)
        return function(item)

    futures = [_pool(min(threads, MAX_THREADS)).submit(contextvars.copy_context().run, work, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        abandoned.set()
        wait(futures)
        torch.set_num_threads(threads)  # The last count that any thread set is the one that a new thread starts with.


def stop_if_abandoned() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError
