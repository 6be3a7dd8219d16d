"""Files and folders that appear whole or not at all, and the locks that say who is at work on them."""

import fcntl
import os
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, would outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_all(folder: Path) -> None:
    for path in (*folder.rglob("*"), folder):
        flush(path)


def draft_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".draft-{uuid.uuid4().hex[:12]}-{path.name}")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write a file or a folder under; it becomes `path` only if the block succeeds."""
    draft = draft_beside(path)
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


@contextmanager
def durable_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to fill. It takes the name `folder` once all of it is on the disk."""
    with atomic(folder) as draft:
        draft.mkdir()
        yield draft
        flush_all(draft)
    flush(folder.parent)


def copy_sqlite(source: Path, target: Path) -> None:
    """A whole copy of a database, even of one that is being written."""
    with closing(sqlite3.connect(source)) as read, closing(sqlite3.connect(target)) as written:
        read.backup(written)


def is_locked(path: Path) -> bool:
    """Whether a living process holds the file's lock. Those who only ask do not disturb one another."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False
