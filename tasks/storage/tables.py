"""Writes tables for people and their spreadsheets."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.owned import recorded_files

_FORMULA = r"^[=+\-@\t\r]"


def check_destination(path: Path, inputs: Iterable[Path | str] = ()) -> None:
    """Before any work is done for it, refuse a name that `write_table` cannot write, or that would harm other files.

    `inputs` are files, folders or patterns that are read as data.
    """
    target = path.expanduser().resolve()
    for given in inputs:
        source = Path(given).expanduser().resolve()
        same = target.exists() and source.exists() and target.samefile(source)
        if same or target.is_relative_to(source) or target.match(str(source)):
            raise NightcastError(f"Writing {path} would overwrite or add to the data in {given}; give another place.")
    if target.is_dir() or path.suffix.lower() not in {".csv", ".parquet"}:
        raise NightcastError(f"Cannot write a table to {str(path)!r}: give a file name that ends in .csv or .parquet.")
    if target.exists() and any(target in recorded_files(folder) for folder in target.parents[:2]):
        raise NightcastError(f"{path} belongs to the results in its folder, which must stay whole; give another name.")


def write_table(frame: pl.DataFrame, path: Path) -> None:
    """Write CSV or Parquet, by the suffix. In CSV, an apostrophe keeps a spreadsheet from running text as a formula."""
    with atomic(path.expanduser()) as draft:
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
