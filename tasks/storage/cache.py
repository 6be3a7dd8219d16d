"""The stage cache, which lets a run that was stopped resume. A result's key derives from all that went into it."""

import inspect
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from typing import Any, TypeVar

from nightcast.tasks.storage import values
from nightcast.tasks.storage.atomic import atomic, draft_beside, remove
from nightcast.tasks.storage.digests import files_digest, json_digest
from nightcast.tasks.storage.environment import SOURCE_FOLDERS
from nightcast.tasks.storage.home import cache_folder

KEEP_SECONDS = 3 * 24 * 3600
LIBRARIES = ("numpy", "polars", "torch")

R = TypeVar("R")


class CacheError(OSError):
    """The cache could not be written. That is the disk's fault, and never that of the stage whose result it was."""


@contextmanager
def writing() -> Iterator[None]:
    """For a block that writes to the cache."""
    try:
        yield
    except Exception as error:  # Each library has its own error for a failed write.
        raise CacheError(f"Cannot write to {cache_folder()}: {error}") from error


@cache
def code_version() -> str:
    """A digest of the code that stages run, so that no edit or upgrade meets a stale result."""
    patterns = ("*.py", "*.safetensors")
    sources = sorted(path for folder in SOURCE_FOLDERS for pattern in patterns for path in folder.rglob(pattern))
    return json_digest([files_digest(sources), *map(version, LIBRARIES)])


def remembered(name: str, inputs: object, compute: Callable[[], R]) -> R:
    """What `compute` gave for equal inputs, if that is still kept; otherwise what it gives now."""
    with writing():
        key = json_digest([code_version(), values.describe(inputs, store=False)])
    entry = cache_folder() / f"{name}-{key}.json"
    with suppress(FileNotFoundError, json.JSONDecodeError):
        os.utime(entry)
        return values.restore(json.loads(entry.read_text()))
    result = compute()
    with writing(), atomic(entry) as draft:
        description = values.describe(result)
        draft.write_text(json.dumps(description))
    return values.restore(description)  # A large array so leaves the memory, and a resumed run sees the same value.


def cached_call(function: Callable[..., R], /, *arguments: Any, **keywords: Any) -> R:
    call = inspect.signature(function).bind(*arguments, **keywords)
    call.apply_defaults()
    inputs = [function.__module__, call.arguments]
    return remembered(function.__name__, inputs, lambda: function(*arguments, **keywords))


def prune() -> None:
    """Delete what no run has used for three days."""
    for path in cache_folder().glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > KEEP_SECONDS:
                remove(path.rename(draft_beside(cache_folder() / "expired")))  # None is ever seen half deleted.
