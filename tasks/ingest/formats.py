"""Opens each file format as a Table."""

import csv
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed, suggest
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest import ragged
from nightcast.tasks.ingest.files import File, files_in
from nightcast.tasks.ingest.headers import find_header
from nightcast.tasks.ingest.table import BATCH_CELLS, HEAD_CELLS, Table, as_text, match
from nightcast.tasks.ingest.text import HEAD_ROWS, encoding_of, open_text, text_table

MAX_WHOLE_BYTES = 1 << 29  # For formats that cannot be read a block at a time.
_DAMAGE = (OSError, EOFError, ValueError, RecursionError, RuntimeError, csv.Error, zlib.error, lzma.LZMAError)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except NightcastError:
        raise
    except (*_DAMAGE, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        reason = str(error).partition("\n")[0][:200]
        undecodable = isinstance(error, UnicodeError) or "utf-8" in reason.lower()
        fix = (
            "Set `encoding`, as in --encoding cp1252"
            if undecodable
            else "Check that it is whole, and named for its format"
        )
        raise NightcastError(f"Cannot read {name}: {reason}. {fix}.") from None


def _guarded(table: Table) -> Table:
    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        with _reading(table.name):
            yield from table.batches(columns, numbers)

    return replace(table, batches=batches)


def _partitioned(table: Table, path: Path) -> Table:
    """Folders such as store=7, which data warehouses write, stand for columns."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    constants = {name: pl.lit(unquote(value)).alias(name) for name, value in pairs if name not in table.columns}

    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        stored = ([name for name in names if name not in constants] for names in (columns, numbers))
        return (batch.with_columns(**constants)[[*columns, *numbers]] for batch in table.batches(*stored))

    return replace(table, head=table.head.with_columns(**constants), batches=batches) if constants else table


def open_tables(paths: Sequence[Path], options: Columns) -> list[Table]:
    tables = []
    for path in paths:
        with _reading(path.name):
            opened = [_guarded(_OPENERS[file.kind](file, options)) for file in files_in(path)]
        tables += [_partitioned(table, path) for table in opened] if len(paths) > 1 else opened
    return tables


def _whole(file: File) -> bytes:
    with file.open() as stream:
        if len(content := stream.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
            raise NightcastError(f"{file.name} is past its format's limit of 512 MB; save it as CSV or Parquet.")
    return content


def _text(file: File, options: Columns) -> Table:
    table = text_table(file, options)
    names = table.head.columns
    is_m4 = len(names) > 2 and names == [f"V{index + 1}" for index in range(len(names))] and not options.time
    return ragged.m4_table(table, options) if is_m4 else table


def _parquet(file: File, options: Columns) -> Table:
    import pyarrow.parquet as pq

    def batches(
        columns: Sequence[str] | None, numbers: Sequence[str], cells: int = BATCH_CELLS
    ) -> Iterator[pl.DataFrame]:
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False)
            wanted = parquet.schema_arrow.names if columns is None else [*columns, *numbers]
            for batch in parquet.iter_batches(max(cells // len(wanted), 20), columns=wanted):
                yield pl.DataFrame(batch)[wanted]

    return Table(file.name, next(batches(None, (), HEAD_CELLS), pl.DataFrame()), batches)


def _arrow(file: File, options: Columns) -> Table:
    return Table.of(file.name, pl.read_ipc(_whole(file)))


def _excel(file: File, options: Columns) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(_whole(file))
        names = book.sheet_names
        if options.sheet and (names := [n for n in [match(options.sheet, names)] if n]) == []:
            raise NightcastError(
                f"{file.name} has no sheet {options.sheet!r}. {suggest(options.sheet, book.sheet_names)}"
            )
        for name in names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if cells.width > 1:
                break
        if (small := cells.select(pl.all().str.contains(r"^-?0(\.00\d*)?$"))).max_horizontal().any():
            exact = book.load_sheet(
                name, header_row=None, dtypes="float"
            ).to_polars()  # As text, nine decimals are kept.
            cells = pl.DataFrame(
                as_text(number).zip_with((mask & (number != 0)).fill_null(False), text)
                for text, number, mask in zip(cells, exact, small, strict=True)
            )
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from None
    if cells.is_empty():
        raise NightcastError(f"{file.name} is empty.")
    header = find_header([[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()])
    body = cells.slice(header.body).rename(dict(zip(cells.columns, header.names, strict=True)))
    others = [other for other in book.sheet_names if other != name and not options.sheet]
    note = f"Read the sheet {name!r}; `sheet` chooses among the others: {listed(others)}."
    return Table.of(file.name, body, separator=",", notes=header.notes + (note,) * bool(others))


def _json(file: File, options: Columns) -> Table:
    content = _whole(file).decode(encoding_of(file, options.encoding))
    if re.search(r"\.(jsonl|ndjson)", file.name.lower()):
        records = [json.loads(line) for line in content.split("\n") if line.strip()]
    else:
        records = json.loads(content)
    if isinstance(records, dict):
        if records and all(isinstance(entry, dict) and "xx" in entry for entry in records.values()):
            return ragged.competition_table(file.name, records)
        lists = [value for value in records.values() if isinstance(value, list)]
        records = lists[0] if len(lists) == 1 else None
    if not (isinstance(records, list) and records and all(isinstance(record, dict) for record in records)):
        raise NightcastError(f"{file.name} must hold a list of records, each with a time and a value.")
    names = dict.fromkeys(name for record in records for name in record)
    frame = pl.DataFrame(
        [
            pl.Series(name, [None if (v := r.get(name)) is None else str(v) for r in records], pl.String)
            for name in names
        ]
    )
    if {"project", "access", "agent", "timestamp", "views"} <= names.keys():
        site = pl.col("project").str.strip_suffix(".org") + ".org"
        page = pl.concat_str(pl.col("^article$"), site, "access", "agent", separator="_", ignore_nulls=True)
        frame = frame.with_columns(series_id=page, time="timestamp", y="views")
        return Table.of(file.name, frame, layout="Wikimedia page views")
    return Table.of(file.name, frame, separator=",")


def _tsf(file: File, options: Columns) -> Table:
    encoding = encoding_of(file, options.encoding)
    return ragged.tsf_table(file.name, lambda: open_text(file, encoding))


_OPENERS = {
    "text": _text,
    "zip": _text,
    "parquet": _parquet,
    "arrow": _arrow,
    "excel": _excel,
    "json": _json,
    "tsf": _tsf,
}
