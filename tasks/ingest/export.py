"""Writes tables for people and their spreadsheets."""

from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import time_column
from nightcast.tasks.cache import atomic

_FORMULA = r"^[=+\-@\t\r]"


def check_destination(path: Path, *data: Path | str | None) -> None:
    """Before any work is done for it, refuse a name that `write_table` cannot write, or that would spoil `data`."""
    for source in filter(None, data):
        if path.expanduser().resolve().is_relative_to(Path(source).expanduser().resolve()):
            raise NightcastError(f"Writing {path} would overwrite or add to the data in {source}; give another place.")
    if path.is_dir() or path.suffix.lower() not in {".csv", ".parquet"}:
        raise NightcastError(f"Cannot write a table to {str(path)!r}: give a file name that ends in .csv or .parquet.")


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write CSV or Parquet, by the suffix. In CSV, an apostrophe keeps a spreadsheet from running text as a formula."""
    path = Path(path).expanduser()
    check_destination(path)
    with atomic(path) as draft:
        if path.suffix.lower() == ".parquet":
            frame.write_parquet(draft)
            return
        text = (cs.string() | cs.categorical() | cs.enum()).cast(pl.String).str.replace(_FORMULA, "'$0")
        times = [_shortest(column) for column in frame.select(cs.datetime())]
        frame.lazy().with_columns(text, *times).sink_csv(draft)


def _shortest(times: pl.Series) -> pl.Expr:
    if (times.unique().dt.time().cast(pl.Int64) == 0).all():
        return pl.col(times.name).dt.date()
    return pl.col(times.name).dt.to_string("%F %T%:z" if getattr(times.dtype, "time_zone", None) else "%F %T")


def long_table(panel: Panel) -> pl.DataFrame:
    """A panel's targets as rows of series_id, time and y. A missing value is null."""
    ids, parts = pl.Series("series_id", panel.ids.tolist(), pl.String), []
    for rows in np.array_split(np.arange(len(panel)), 1 + int(panel.lengths.sum()) // 2_000_000):
        lengths = panel.lengths[rows]
        series = rows.repeat(lengths)
        steps = np.arange(len(series)) - (lengths.cumsum() - lengths).repeat(lengths)
        values = pl.Series("y", panel.values[panel.offsets[series] + steps], nan_to_null=True)
        parts.append(pl.DataFrame([ids.gather(series), time_column(panel.grid, panel.starts[series] + steps), values]))
    return pl.concat(parts, rechunk=False)
