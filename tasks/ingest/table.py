"""One file or frame, as every layout sees it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import polars as pl

from nightcast.data_contracts.reading import Note

BATCH_CELLS = 2_000_000
HEAD_CELLS, SHORT_HEAD_CELLS = 100_000, 2000
MIN_BATCH_ROWS = 1000
MIN_HEAD_ROWS = 20
FILE_STEM = "\0file"  # The column in which a table of several files gives each row's.

Batches = Callable[[Sequence[str], Sequence[str]], Iterator[pl.DataFrame]]


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """With texts of its own. Rows that were picked from a batch keep all of that batch's texts in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


@dataclass(frozen=True)
class Table:
    """`batches(columns, numbers)` yields those columns, a bounded batch at a time; `numbers` may come parsed or not."""

    name: str
    head: pl.DataFrame
    batches: Batches
    separator: str | None = None
    layout: str | None = None  # Set by formats that come as series_id, time and y.
    notes: tuple[Note, ...] = ()
    time: tuple[str, ...] = ()  # Set by a step that has moved a part of the time out of the header.
    files: int = 1

    @cached_property
    def columns(self) -> pl.Schema:
        return self.head.schema

    def with_short_head(self) -> Self:
        rows = min(max(SHORT_HEAD_CELLS // max(self.head.width, 1), MIN_HEAD_ROWS), self.head.height)
        return self if rows == self.head.height else replace(self, head=detached(self.head[list(range(rows))]))

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, **more: Any) -> Self:
        def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
            wanted = [*columns, *numbers]
            return frame[wanted].iter_slices(max(BATCH_CELLS // len(wanted), MIN_BATCH_ROWS))

        return cls(name, frame.head(max(HEAD_CELLS // max(frame.width, 1), MIN_HEAD_ROWS)), batches, **more)
