"""The files that a path holds, itself or in an archive, and their decompressed bytes."""

import bz2
import gzip
import io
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
MAX_EXPANSION, FREELY_EXPANDED = 400, 1 << 25  # Real tables shrink less. The limit holds past so many bytes.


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


def check_expansion(name: str, size: int, packed: int) -> None:
    if size > max(FREELY_EXPANDED, MAX_EXPANSION * packed):
        raise NightcastError(
            f"{name} expands to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real table, unpack it."
        )


class _Expanding(io.RawIOBase):
    """Decompressed bytes, for as long as they are not too many for the packed ones behind them."""

    def __init__(self, name: str, unpack: Callable[..., Any], packed: IO[bytes]) -> None:
        self.name, self.packed, self.stream = name, packed, unpack(packed)

    def readinto(self, buffer: Any) -> int:
        count = self.stream.readinto(buffer)
        check_expansion(self.name, self.stream.tell(), self.packed.tell())
        return count

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self.stream.seek(offset, whence)

    def close(self) -> None:
        self.stream.close()
        self.packed.close()
        super().close()


def _expanding(name: str, unpack: Callable[..., Any], raw: Callable[[], IO[bytes]]) -> IO[bytes]:
    return io.BufferedReader(_Expanding(name, unpack, raw()))


def _decompressed(name: str, raw: Callable[[], IO[bytes]]) -> File:
    if (unpack := DECOMPRESSORS.get(PurePath(name).suffix.lower())) is None:
        return File(name, raw)
    return File(name, partial(_expanding, name, unpack, raw))


def _member(path: Path, name: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        check_expansion(name, archive.getinfo(name).file_size, archive.getinfo(name).compress_size)
        return archive.open(name)


def files_in(path: Path) -> Iterator[File]:
    if path.suffix.lower() != ".zip":
        yield _decompressed(path.name, lambda: path.open("rb"))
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
