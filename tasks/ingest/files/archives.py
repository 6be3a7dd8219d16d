"""The files that a path holds, itself or in an archive, and their decompressed bytes."""

import bz2
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from nightcast.data_contracts.errors import NightcastError

DECOMPRESSORS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
FORMATS = {
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather"), "arrow"),
    **dict.fromkeys((".csv", ".tsv"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    ".tsf": "tsf",
    ".zip": "zip",
}
MAX_WHOLE_BYTES = 1 << 29  # For formats that cannot be read a block at a time.


@dataclass(frozen=True)
class File:
    """A file or a member of an archive. `open` gives its bytes, decompressed."""

    name: str
    open: Callable[[], IO[bytes]]

    @property
    def kind(self) -> str:
        return FORMATS.get(unpacked(self.name).suffix.lower(), "text")


def unpacked(name: str) -> PurePath:
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def tables_among(names: list[str]) -> list[str]:
    """The names of tables: no hidden files or lock files, and .txt only if there is nothing else."""
    visible = sorted(n for n in names if not any(p.startswith((".", "~$", "_")) for p in PurePath(n).parts))
    found = [name for name in visible if unpacked(name).suffix.lower() in FORMATS]
    return found or [name for name in visible if unpacked(name).suffix.lower() == ".txt"]


def _decompressed(name: str, raw: Callable[[], IO[bytes]]) -> File:
    if (unpack := DECOMPRESSORS.get(PurePath(name).suffix.lower())) is None:
        return File(name, raw)
    return File(name, lambda: unpack(raw()))


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        return archive.open(name)


def files_in(path: Path) -> Iterator[File]:
    if (unpack := DECOMPRESSORS.get(path.suffix.lower())) is not None:
        yield File(path.name, partial(unpack, path))
    elif path.suffix.lower() != ".zip":
        yield File(path.name, lambda: path.open("rb"))
    else:
        with zipfile.ZipFile(path) as archive:
            names = tables_among([name for name in archive.namelist() if not name.lower().endswith(("/", ".zip"))])
        if not names:
            raise NightcastError(f"{path.name} holds no table; if it holds another archive, unpack that first.")
        yield from (_decompressed(name, partial(_member, path, name)) for name in names)


def read_whole(file: File) -> bytes:
    with file.open() as stream:
        if len(content := stream.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
            raise NightcastError(f"{file.name} is past its format's limit of 512 MB; save it as CSV or Parquet.")
    return content
