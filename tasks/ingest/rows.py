"""A table's rows as compact arrays: labels become codes, and what does not fit in memory waits on disk."""

import tempfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, Self

import numpy as np
import polars as pl

from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.table import BATCH_CELLS

IN_MEMORY_BYTES = 1 << 26
_CODE = "\0code"


class Rows(NamedTuple):
    series: np.ndarray  # A code per row.
    time: np.ndarray  # A code per row, or later a grid position.
    values: np.ndarray  # [columns, rows]

    def where(self, keep: np.ndarray) -> "Rows":
        return Rows(self.series[keep], self.time[keep], self.values[:, keep])

    @classmethod
    def join(cls, parts: "list[Rows]") -> Self:
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


Passes = Callable[[], Iterator[Rows]]  # Each call goes through all the rows again.


class Spool:
    """Batches of rows, to be gone through several times."""

    def __init__(self) -> None:
        self.held: list[Rows] = []
        self.spilled: list[int] = []
        self.file: IO[bytes] | None = None
        self.bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.file:
            self.file.close()

    def add(self, rows: Rows) -> None:
        self.bytes += sum(array.nbytes for array in rows)
        if self.bytes <= IN_MEMORY_BYTES:
            self.held.append(rows)
            return
        self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115
        self.spilled.append(self.file.seek(0, 2))
        for array in rows:
            np.save(self.file, array)

    def __call__(self) -> Iterator[Rows]:
        yield from self.held
        for place in self.spilled:
            assert self.file
            self.file.seek(place)
            yield Rows(*[np.load(self.file) for _ in Rows._fields])


class Codes:
    """Numbers the distinct rows of some columns, across batches. Row i of `distinct` has the code i."""

    def __init__(self) -> None:
        self.distinct = pl.DataFrame()

    def encode(self, frame: pl.DataFrame) -> np.ndarray:
        if self.distinct.width and frame.schema != self.distinct.schema:  # Files of several formats.
            frame, self.distinct = frame.cast(pl.String), self.distinct.cast(pl.String)
        if _changes(frame.head(200)).mean() > 0.5:
            return self._look_up(frame)
        runs = np.flatnonzero(_changes(frame))
        return self._look_up(frame[runs]).repeat(np.diff(runs, append=frame.height))

    def append(self, frame: pl.DataFrame) -> np.ndarray:
        """Give each row a new code, for rows that are not expected to repeat."""
        first = self.distinct.height
        self.distinct = pl.concat([self.distinct, frame], how="vertical_relaxed") if first else frame
        return np.arange(first, self.distinct.height, dtype=np.int32)

    def _look_up(self, frame: pl.DataFrame) -> np.ndarray:
        column = frame.to_series()
        if (
            frame.width == 1
            and len(column) > 1000
            and column.to_physical().dtype.is_integer()
            and not column.has_nulls()
        ):
            indices = column.to_physical().rechunk().to_arrow().dictionary_encode().indices
            local: np.ndarray = np.from_dlpack(indices)  # Arrow's own to_numpy would import pandas.
            row = np.empty(local.max() + 1, dtype=np.int32)
            row[local] = np.arange(len(local), dtype=np.int32)
            if not self.distinct.width:
                self.distinct = frame[row]
                return local
            return self._extend(frame[row]).take(local)
        return self._extend(frame)

    def _extend(self, frame: pl.DataFrame) -> np.ndarray:
        if self.distinct.width:
            codes = self._codes(frame)
            if not codes.has_nulls():
                return codes.to_numpy()
            self.distinct = pl.concat([self.distinct, frame.filter(codes.is_null()).unique(maintain_order=True)])
        else:
            self.distinct = frame.unique(maintain_order=True)
            if self.distinct.height == frame.height:
                return np.arange(frame.height, dtype=np.int32)
        return self._codes(frame).to_numpy()

    def _codes(self, frame: pl.DataFrame) -> pl.Series:
        on = [pl.nth(index) for index in range(frame.width)]
        known = self.distinct.with_columns(pl.int_range(pl.len(), dtype=pl.Int32).alias(_CODE))
        joined = frame.lazy().join(known.lazy(), on=on, how="left", nulls_equal=True, maintain_order="left")
        return joined.select(_CODE).collect(engine="in-memory").to_series()


def _changes(frame: pl.DataFrame) -> np.ndarray:
    changes = np.zeros(frame.height, dtype=bool)
    changes[0] = True
    for column in frame:
        changes[1:] |= column[1:].ne_missing(column[:-1]).to_numpy()
    return changes


def distinct(values: np.ndarray) -> np.ndarray:
    """The different values, in order."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def cells_of(spans: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The series and the step of every cell, a bounded batch of whole series at a time."""
    batch = spans.cumsum() // BATCH_CELLS
    for rows in np.split(np.arange(len(spans)), np.flatnonzero(np.diff(batch)) + 1):
        lengths = spans[rows]
        yield rows.repeat(lengths), np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
