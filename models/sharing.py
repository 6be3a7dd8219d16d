"""The members of an ensemble often read the same windows in the same way. Within `sharing`, that is done once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

R = TypeVar("R")

_found = ContextVar[dict[Hashable, tuple[object, Any]] | None]("found", default=None)


@contextmanager
def sharing(wanted: bool = True) -> Iterator[None]:
    """Only for models that change none of their inputs."""
    before = _found.set({} if wanted else None)
    try:
        yield
    finally:
        _found.reset(before)


def shared(source: object, settings: Hashable, compute: Callable[[], R]) -> R:
    """`compute` may depend only on that very `source`, and on the settings."""
    if (found := _found.get()) is None:
        return compute()
    if (key := (id(source), settings)) not in found:
        found[key] = source, compute()  # The source is kept, so that no other can take its id.
    return found[key][1]
