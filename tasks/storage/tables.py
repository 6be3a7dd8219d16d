"""Writes tables for people and their spreadsheets."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import polars as pl
import polars.selectors as cs
from polars.io.plugins import register_io_source

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.owned import recorded_files

_FORMULA = r"^[=+\-@\t\r]"
SHEET_ROWS, SHEET_DIGITS = 1_048_575, 15


def check_suffix(path: Path) -> None:
    if path.expanduser().is_dir() or path.suffix.lower() not in {".csv", ".parquet", ".xlsx"}:
        raise NightcastError(
            f"Cannot write a table to {str(path)!r}: give a file name that ends in .csv, .parquet or .xlsx."
        )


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
    check_suffix(path)
    if target.exists() and any(target in recorded_files(folder) for folder in target.parents[:2]):
        raise NightcastError(f"{path} belongs to the results in its folder, which must stay whole; give another name.")


def write_table(table: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """In the format that its suffix names."""
    with atomic(path.expanduser()) as draft:
        if path.suffix.lower() == ".parquet":
            table.lazy().sink_parquet(draft, compression_level=1)
        else:
            (_write_sheet if path.suffix.lower() == ".xlsx" else _write_csv)(table.lazy(), draft)


def _write_csv(rows: pl.LazyFrame, path: Path) -> None:
    """An apostrophe keeps a spreadsheet from running text as a formula. Excel needs a mark to read UTF-8."""
    text = (cs.string() | cs.categorical() | cs.enum()).cast(pl.String)
    plain = (text.str.len_bytes() == text.str.len_chars()).all()
    found = rows.select(plain, cs.datetime().unique().implode()).collect(engine="streaming")
    times = [_shortest(column[0].alias(column.name)) for column in found.select(cs.list())]
    is_ascii = "".join(rows.collect_schema()).isascii() and all(one.item() for one in found.select(cs.boolean()))
    guarded = rows.with_columns(text.str.replace(_FORMULA, "'$0"), *times)
    guarded.rename(lambda name: re.sub(_FORMULA, r"'\g<0>", name)).sink_csv(path, include_bom=not is_ascii)


def _write_sheet(rows: pl.LazyFrame, path: Path) -> None:
    """A sheet has no time zones, and no whole numbers past fifteen digits, so those become text."""
    import xlsxwriter

    if len(frame := rows.head(SHEET_ROWS + 1).collect()) > SHEET_ROWS:
        count = rows.select(pl.len()).collect().item()
        raise NightcastError(f"A sheet holds {SHEET_ROWS:,} rows, and this has {count:,}. Write .csv or .parquet.")
    long = [
        one.cast(pl.String) for one in frame.select(cs.integer()) if (one.cast(float).abs() >= 10**SHEET_DIGITS).any()
    ]
    times = frame.select(cs.datetime())
    frame = frame.with_columns(*long, *(_shortest(one) for one in times if _are_dates(one) or _is_zoned(one)))
    as_text = {"strings_to_formulas": False, "strings_to_urls": False, "strings_to_numbers": False}
    with xlsxwriter.Workbook(path, as_text) as book:
        formats = {cs.numeric(): "General", cs.string(): "@"}
        frame.write_excel(book, column_formats=formats, column_widths=130, freeze_panes=(1, 0))  # type: ignore[arg-type]


def _are_dates(times: pl.Series) -> bool:
    return (times.unique().dt.time().cast(pl.Int64) == 0).all()


def _is_zoned(times: pl.Series) -> bool:
    return bool(getattr(times.dtype, "time_zone", None))


def _shortest(times: pl.Series) -> pl.Expr:
    if _are_dates(times):
        return pl.col(times.name).dt.date()
    return pl.col(times.name).dt.to_string("%F %T%:z" if _is_zoned(times) else "%F %T")


def scan(path: Path) -> pl.LazyFrame:
    """One Parquet file, whatever characters its path holds."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def in_parts(parts: Callable[[], Iterable[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """A table whose parts are made as they are read, so that it can be written without being held."""

    def source(
        columns: list[str] | None, wanted: pl.Expr | None, most: int | None, _: object
    ) -> Iterator[pl.DataFrame]:
        for part in parts():
            if most is not None:
                part, most = part.head(most), max(most - len(part), 0)
            part = part if wanted is None else part.filter(wanted)
            yield part if columns is None else part[columns]
            if most == 0:
                return

    return register_io_source(source, schema=schema)
