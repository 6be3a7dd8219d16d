"""Work that goes side by side in threads. PyTorch's own threads gain little on small tensors, and NumPy has none."""

import contextvars
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

MAX_THREADS = 8  # More would only wait for the interpreter's lock.

T = TypeVar("T")
R = TypeVar("R")

_abandoned = contextvars.ContextVar[threading.Event | None]("abandoned", default=None)


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """It lasts, because the numerical libraries keep buffers for every thread that has ever called them."""
    return ThreadPoolExecutor(workers, "side-by-side")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of its threads.


def side_by_side(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The items share the cores. After an error or Ctrl-C, the others stop at `stop_if_abandoned`."""
    import torch  # Only now, so that a command which looks a forecast up need not wait for it.

    threads, abandoned = torch.get_num_threads(), threading.Event()
    if (workers := min(threads, len(items), MAX_THREADS)) < 2 or _abandoned.get():
        return list(map(function, items))

    def work(item: T) -> R:
        _abandoned.set(abandoned)
        stop_if_abandoned()
        if torch.get_num_threads() != threads // workers:
            torch.set_num_threads(threads // workers)
        return function(item)

    limits = _blas().limit(limits=threads // workers)
    futures = [_pool(min(threads, MAX_THREADS)).submit(contextvars.copy_context().run, work, item) for item in items]
    try:
        return [future.result() for future in futures]
    finally:
        abandoned.set()
        wait(futures)
        limits.restore_original_limits()
        torch.set_num_threads(threads)  # The last count that any thread set is the one that a new thread starts with.


def in_waves(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """The same, for items or results that are too large to hold all at once."""
    waiting = iter(items)
    while wave := list(islice(waiting, MAX_THREADS)):
        yield from side_by_side(function, wave)


def stop_if_abandoned() -> None:
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError
