"""Seeds for PyTorch, which leave the caller's random state as it was."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from nightcast.models.hardware import has_gpu

_shared_state = threading.RLock()
_generator = ContextVar[torch.Generator | None]("generator", default=None)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a block that may draw in any way. All threads share that state, so they take turns."""
    with _shared_state, torch.random.fork_rng(), repeatable():
        torch.manual_seed(seed)
        yield


@contextmanager
def repeatable() -> Iterator[None]:
    """A GPU's quickest kernels add up gradients in whatever order its threads finish, so a seed would not repeat."""
    if not has_gpu():
        yield
        return
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode(before or "warn")
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.set_deterministic_debug_mode(before)


@contextmanager
def privately_seeded(seed: int) -> Iterator[None]:
    """For a block on the CPU that draws only with `generator`, and so can run beside others."""
    before = _generator.set(torch.Generator().manual_seed(seed))
    try:
        yield
    finally:
        _generator.reset(before)


def generator() -> torch.Generator | None:
    """None stands for PyTorch's own."""
    return _generator.get()
