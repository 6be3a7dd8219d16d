"""Whole-or-nothing writes, and the keyed folders that give stages their retries and resuming."""

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from nightcast.tasks.environment import home

KEEP_SECONDS = 3 * 24 * 3600


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write a file or a folder under; it becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{uuid.uuid4().hex[:12]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        remove(draft)


@contextmanager
def replace_folder(folder: Path) -> Iterator[Path]:
    """Yield a new folder to fill. An existing `folder` gives way to it only once the block has succeeded."""
    folder = folder.resolve()
    old = folder.with_name(f".replaced-{uuid.uuid4().hex[:12]}-{folder.name}")
    with atomic(folder) as draft:
        draft.mkdir()
        yield draft
        if folder.exists():
            folder.rename(old)
    remove(old)


def file_digest(paths: Iterable[Path]) -> str:
    """A digest of the files' names and contents."""
    total = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()[:20]


def folder_digest(folder: Path) -> str:
    return file_digest(sorted(path for path in folder.rglob("*") if path.is_file()))


@cache
def code_version() -> str:
    """A digest of the code that stages run, so that no edit or upgrade meets a stale result."""
    root = Path(__file__).resolve().parent.parent
    folders = [root / name for name in ("data_contracts", "models", "tasks")]
    return file_digest(sorted(p for f in folders for p in f.rglob("*") if p.suffix in {".py", ".json"}))


def cached(stage: str, inputs: object, write: Callable[[Path], object]) -> Path:
    """The folder that `write` fills for these JSON-like inputs. It is written once, and only ever seen whole."""
    key = hashlib.sha256(json.dumps([code_version(), inputs], sort_keys=True, default=str).encode()).hexdigest()
    folder = home() / "cache" / f"{stage}-{key[:20]}"
    if not folder.exists():
        try:
            with atomic(folder) as draft:
                draft.mkdir()
                write(draft)
        except OSError:
            if not folder.exists():  # Otherwise another run finished the same work first.
                raise
    os.utime(folder)
    return folder


def prune() -> None:
    """Delete the cached results that no run has used for three days."""
    for folder in (home() / "cache").glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - folder.stat().st_mtime > KEEP_SECONDS:
                remove(folder.rename(folder.with_name(f".expired-{uuid.uuid4().hex[:12]}")))
