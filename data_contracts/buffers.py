"""Arrays too large to hold. Each lies in a temporary file with no name, and is mapped into memory.

A page that has been read would count as the process's own from then on. So a thread keeps handing the pages back to the
system, which holds them in its file cache for as long as it has room. Every byte of a file is written before it is
mapped, so a full disk gives an error, and not a crash.
"""

import ctypes
import mmap
import resource
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from nightcast.data_contracts.batches import by_position

IN_MEMORY_BYTES = 1 << 27
MAPPED_BYTES = 1 << 22  # Of one that has a file already.
RELEASE_SECONDS = 0.05
REGION_BYTES = 1 << 26
FILL_CELLS = 1 << 22
OPEN_FILES = 4096

_mappings: weakref.WeakSet[mmap.mmap] = weakref.WeakSet()
_lock, _in_use = threading.Lock(), threading.Event()


def _release() -> None:
    with _lock:
        mappings = list(_mappings)
        if not mappings:
            _in_use.clear()
    for mapping in mappings:
        mapping.madvise(mmap.MADV_DONTNEED)


def _keep_releasing() -> None:
    while _in_use.wait():
        _release()
        time.sleep(RELEASE_SECONDS)


_releaser = threading.Thread(target=_keep_releasing, name="release-pages", daemon=True)


def _allow_many_files() -> None:
    """Each mapping keeps its file open, and the largest forecast has more chunks than the usual limit."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES <= hard:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, hard))


def _released(array: np.memmap) -> np.ndarray:
    assert isinstance(array.base, mmap.mmap)
    with _lock:
        _mappings.add(array.base)
        _in_use.set()
        if _releaser.ident is None:
            _releaser.start()
            _allow_many_files()
    return np.asarray(array)


class Growing:
    """An array that is appended to, and is never held twice."""

    def __init__(self, dtype: DTypeLike, in_memory_bytes: int | None = None) -> None:
        self.dtype, self.size = np.dtype(dtype), 0
        self.room = IN_MEMORY_BYTES if in_memory_bytes is None else in_memory_bytes
        self.held = bytearray()
        self.file: IO[bytes] | None = None

    def append(self, values: np.ndarray) -> None:
        data = np.ascontiguousarray(values, self.dtype).reshape(-1).data
        self.size += values.size
        if self.size * self.dtype.itemsize <= self.room:
            self.held += data
            return
        try:
            if not self.file:
                self.file = tempfile.TemporaryFile()  # noqa: SIM115
                self.file.write(self.held)
                self.held = bytearray()
            self.file.write(data)
            self.file.flush()
        except OSError as error:
            advice = "Large data waits there: free some space, or set TMPDIR to another folder"
            raise OSError(f"Cannot write to {tempfile.gettempdir()} ({error}). {advice}.") from error

    def array(self) -> np.ndarray:
        """Call it once, when all has been appended."""
        if not self.file:
            return np.frombuffer(self.held, self.dtype)
        with self.file:
            return _released(np.memmap(self.file, self.dtype, "r+", shape=(self.size,)))


def full(size: int, value: Any, dtype: DTypeLike) -> np.ndarray:
    if size * np.dtype(dtype).itemsize <= IN_MEMORY_BYTES:
        return np.full(size, value, dtype)
    growing, block = Growing(dtype, 0), np.full(FILL_CELLS, value, dtype)
    for first in range(0, size, FILL_CELLS):
        growing.append(block[: size - first])
    return growing.array()


def _mapping_of(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array if isinstance(array, mmap.mmap) else None


def by_region(buffer: np.ndarray, cells: np.ndarray) -> Iterator[np.ndarray | slice]:
    """Which of the cells to read next. One read maps up to 2 MB, so scattered ones would outrun the thread."""
    if (mapping := _mapping_of(buffer)) is None or buffer.nbytes <= REGION_BYTES:
        yield slice(None)
        return
    order = cells.argsort()
    for own in by_position(cells[order], REGION_BYTES // buffer.itemsize):
        yield order[own]
        mapping.madvise(mmap.MADV_DONTNEED)


def gathered(buffer: np.ndarray, cells: np.ndarray, width: int) -> np.ndarray:
    """[cells, width]: the values from each of the cells on."""
    stretches = sliding_window_view(buffer, width)
    if _mapping_of(buffer) is None:
        return stretches[cells]
    found = np.empty((len(cells), width), buffer.dtype)
    for own in by_region(buffer, cells):
        found[own] = stretches[cells[own]]
    return found


def copy_stretches(
    buffer: np.ndarray, offsets: np.ndarray, sizes: np.ndarray, target: np.ndarray, places: np.ndarray
) -> None:
    for own in by_region(buffer, offsets):
        for place, first, size in zip(places[own].tolist(), offsets[own].tolist(), sizes[own].tolist(), strict=True):
            target[place : place + size] = buffer[first : first + size]


def end_to_end(buffer: np.ndarray, offsets: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Some stretches of a buffer, in one of their own."""
    found = np.empty(sizes.sum(), buffer.dtype)
    copy_stretches(buffer, offsets, sizes, found, sizes.cumsum() - sizes)
    return found


def load(path: Path) -> np.ndarray:
    """A saved array. A large one is mapped, and cannot be changed."""
    return _released(np.load(path, "r")) if path.stat().st_size > MAPPED_BYTES else np.load(path)


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """A new buffer that holds the parts, end to end."""
    growing = Growing(parts[0].dtype)
    for part in parts:
        growing.append(part)
    return growing.array()


def on_disk(array: np.ndarray) -> np.ndarray:
    growing = Growing(array.dtype, 0)
    growing.append(array)
    return growing.array().reshape(array.shape)


def return_freed_memory() -> None:
    """glibc keeps what has been freed, in gaps and in each thread's own heap, where later work often cannot use it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
