"""Files and folders that appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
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
