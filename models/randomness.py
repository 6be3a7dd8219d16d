"""Seeds for PyTorch, which leave the caller's random state as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

_shared_state = threading.RLock()
_generator = ContextVar[torch.Generator | None]("generator", default=None)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a block that may draw in any way. All threads share that state, so they take turns."""
    with _shared_state, torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


@contextmanager
def privately_seeded(seed: int) -> Iterator[None]:
    """For a block that draws only with `generator`, and so can run beside others."""
    before = _generator.set(torch.Generator().manual_seed(seed))
    try:
        yield
    finally:
        _generator.reset(before)


def generator() -> torch.Generator | None:
    """It draws on the CPU, so that a seed gives the same numbers on any device."""
    return _generator.get()
