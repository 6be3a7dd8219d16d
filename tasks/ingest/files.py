"""Which files a `data` setting stands for, and their bytes."""

import bz2
import glob
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.reading import DATASET
from nightcast.tasks.datasets import downloads
from nightcast.tasks.storage.owned import recorded_files

MAX_FILES = 100_000
_PACKED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
# In order of preference, where one table comes in several formats.
KINDS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather"), "arrow"),
    **dict.fromkeys((".csv", ".tsv"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".tsf": "tsf",
    ".zip": "zip",
}


@dataclass(frozen=True)
class File:
    """A file or a member of an archive. `open` gives its bytes, decompressed."""

    name: str
    open: Callable[[], IO[bytes]]

    @property
    def kind(self) -> str:
        return KINDS.get(unpacked(self.name).suffix.lower(), "text")


def unpacked(name: str) -> PurePath:
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in _PACKED else path


def _tables_among(names: list[str]) -> list[str]:
    """The names of tables: no hidden files or lock files, and .txt only if there is nothing else."""
    visible = sorted(n for n in names if not any(p.startswith((".", "~$", "_")) for p in PurePath(n).parts))
    found = [name for name in visible if unpacked(name).suffix.lower() in KINDS]
    return found or [name for name in visible if unpacked(name).suffix.lower() == ".txt"]


def paths_of(data: str) -> list[Path]:
    """The files of a path, a folder, a pattern such as air_*.csv, or a named data set."""
    path = downloads.locate(data.removeprefix(DATASET)) if data.startswith(DATASET) else Path(data).expanduser()
    if path.is_dir():
        runs = {saved.parent.parent for saved in path.glob("*/**/model/forecaster.json")}  # Results are not data.
        results = recorded_files(path, deep=True)
        found = (p for p in path.rglob("*") if p.is_file() and runs.isdisjoint(p.parents) and p not in results)
        paths = [path / name for name in _tables_among([str(p.relative_to(path)) for p in found])]
    elif path.exists():
        paths = [path]
    else:
        paths = sorted(Path(name) for name in glob.glob(str(path)) if Path(name).is_file())  # noqa: PTH207
    if not paths:
        fault = "holds no CSV, Parquet, Excel, JSON or .tsf file" if path.is_dir() else "does not exist"
        raise NightcastError(f"{str(path)!r} {fault}; check the path.")
    if len(paths) > MAX_FILES:
        raise NightcastError(f"{str(path)!r} holds {len(paths):,} files, and the limit is {MAX_FILES:,}; combine them.")
    return paths


def _decompressed(name: str, raw: Callable[[], IO[bytes]]) -> File:
    unpack = _PACKED[PurePath(name).suffix.lower()] if unpacked(name) != PurePath(name) else None
    return File(name, (lambda: unpack(raw())) if unpack else raw)


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


def files_in(path: Path) -> Iterator[File]:
    if (unpack := _PACKED.get(path.suffix.lower())) is not None:
        yield File(path.name, partial(unpack, path))
    elif path.suffix.lower() != ".zip":
        yield File(path.name, lambda: path.open("rb"))
    else:
        with zipfile.ZipFile(path) as archive:
            names = _tables_among([name for name in archive.namelist() if not name.lower().endswith(("/", ".zip"))])
        if not names:
            raise NightcastError(f"{path.name} holds no table; if it holds another archive, unpack that first.")
        yield from (_decompressed(name, partial(_member, path, name)) for name in names)
