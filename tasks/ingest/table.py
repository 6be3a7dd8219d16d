"""One file or frame, as every layout sees it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import polars as pl

from nightcast.data_contracts.errors import NightcastError, suggest

BATCH_CELLS = 2_000_000
HEAD_CELLS = 100_000

Batches = Callable[[Sequence[str], Sequence[str]], Iterator[pl.DataFrame]]


@dataclass(frozen=True)
class Table:
    """`batches(columns, numbers)` yields those columns, a bounded batch at a time; `numbers` may come parsed or not."""

    name: str
    head: pl.DataFrame
    batches: Batches
    separator: str | None = None
    layout: str | None = None  # Set by formats that come as series_id, time and y.
    notes: tuple[str, ...] = ()

    @cached_property
    def columns(self) -> pl.Schema:
        return self.head.schema

    @classmethod
    def of(cls, name: str, frame: pl.DataFrame, **more: Any) -> Self:
        def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
            wanted = [*columns, *numbers]
            return frame[wanted].iter_slices(max(BATCH_CELLS // len(wanted), 1000))

        return cls(name, frame.head(max(HEAD_CELLS // max(frame.width, 1), 20)), batches, **more)


def from_frame(frame: Any) -> Table:
    """A Polars, pandas or Arrow table. A pandas index counts as columns, unless it only numbers the rows."""
    try:
        if hasattr(frame, "reset_index"):
            frame = _from_pandas(frame)
        elif isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif isinstance(frame, dict) or hasattr(frame, "__arrow_c_stream__"):
            frame = frame if isinstance(frame, pl.DataFrame) else pl.DataFrame(frame)
        else:
            raise TypeError(f"it is of type {type(frame).__name__}")
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise NightcastError(
            f"Cannot read the data ({error}). Give a path, or a Polars, pandas or Arrow table."
        ) from None
    return Table.of("the table", frame)


def _from_pandas(frame: Any) -> pl.DataFrame:
    frame = frame.to_frame("y" if frame.name is None else frame.name) if frame.ndim == 1 else frame
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        frame = frame.reset_index(drop=True)
    else:
        frame = frame.reset_index(drop=all(name in frame.columns for name in index.names))
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    for name, dtype in frame.dtypes.items():
        if str(dtype).startswith("period"):
            frame[name] = frame[name].dt.to_timestamp()
        elif str(dtype) == "object" or re.search(r"UTC[+-]\d\d:[1-5]", str(dtype)):  # Polars has no such zones.
            frame[name] = frame[name].astype("string")
    return pl.from_pandas(frame)


def plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def without_unit(name: str) -> str:
    return re.sub(r"\s*[(\[].*[)\]]$", "", plain(name))


def match(name: str, columns: Iterable[str]) -> str | None:
    """The one column that a typed name means: itself, in another letter case, or without its unit in brackets."""
    columns = list(columns)
    if name in columns:
        return name
    for simplify in (plain, without_unit):
        if len(found := [column for column in columns if simplify(column) == plain(name)]) == 1:
            return found[0]
    return None


def require(name: str, columns: Sequence[str], setting: str, where: str) -> str:
    if (column := match(name, columns)) is None:
        raise NightcastError(f"There is no column {name!r} in {where}, as `{setting}` asks. {suggest(name, columns)}")
    return column


def as_text(column: pl.Series) -> pl.Series:
    """Labels as text. A whole number reads the same whether it was stored as an integer or as a float."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        raise NightcastError(f"The column {column.name!r} holds {column.dtype} values; give it numbers, text or dates.")
    return column if column.dtype == pl.String else column.cast(pl.String)
