"""A config's folder under NIGHTCAST_HOME, its lock, and its versioned records."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import is_locked
from nightcast.tasks.storage.home import home

FORMAT = 2
LOCK_SECONDS = 3600

M = TypeVar("M", bound=BaseModel)
logger = logging.getLogger(__name__)


def root_of(name: str) -> Path:
    return home() / "nightly" / name


def numbered(folder: Path, number: int) -> Path:
    return folder / f"{number:06d}"


def numbers_in(folder: Path) -> list[int]:
    return sorted(int(path.name) for path in folder.glob("[0-9]*") if path.name.isdecimal())


def read_record(path: Path, kind: type[M]) -> M:
    """A JSON file that carries a format version."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["format"] <= FORMAT:
            return kind.model_validate(saved)
    except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
        raise NightcastError(f"{path} is damaged ({type(error).__name__}); restore it from a backup.") from error
    raise NightcastError(
        f"{path} has format {saved['format']}, and this Nightcast reads up to {FORMAT}. Upgrade Nightcast."
    )


def is_busy(root: Path) -> bool:
    return is_locked(root / "lock")


@contextmanager
def locked(root: Path) -> Iterator[None]:
    """One night or rollback at a time. The system frees the lock of a process that dies."""
    root.mkdir(parents=True, exist_ok=True)
    if is_busy(root):
        logger.info("Waiting for another run of %r to end", root.name)
    try:
        held = FileLock(root / "lock").acquire(timeout=LOCK_SECONDS)
    except Timeout:
        raise NightcastError(
            f"Another run of {root.name!r} is still going after an hour. Let it end or stop it, then run this again."
        ) from None
    with held:
        yield
