"""Many small files of one shape, read as one table. Each on its own would cost far more to open than to parse."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

import polars as pl

from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import FORMATS, unpacked
from nightcast.tasks.ingest.files.delimited import rows_table
from nightcast.tasks.ingest.files.paths import partitions_of
from nightcast.tasks.ingest.table import FILE_STEM, Table

SMALL_BYTES, TOGETHER_BYTES = 1 << 18, 1 << 25
FEWEST = 8
_PLACE = "\0place"  # Of a row's file, among those that are read together.
_EMPTY_ROW = re.compile(rb'\n[ \t,;|"]*\n')  # A legend may follow it.


def _alike(first: Path, others: Sequence[Path]) -> Iterator[Path]:
    """The next files, for as long as they are small, and named and filed as the first is."""
    room, keys = TOGETHER_BYTES, partitions_of(first).keys()
    for path in others:
        room -= (size := path.stat().st_size)
        if size > SMALL_BYTES or room < 0 or path.suffix != first.suffix or partitions_of(path).keys() != keys:
            return
        yield path


def _plain_rows(path: Path, header: bytes, options: Columns) -> bytes | None:
    """The lines below that very header, if each is a row in UTF-8."""
    top, _, rows = path.read_bytes().replace(b"\r\n", b"\n").partition(b"\n")
    rows = rows.rstrip(b"\n")
    is_utf8 = rows.isascii() or (not options.encoding and rows.decode(errors="ignore").encode() == rows)
    quoted = b"".join((rows + b"\n").split(b'"')[1::2])
    is_plain = is_utf8 and b"\r" not in rows and b"\n" not in quoted and not _EMPTY_ROW.search(b"\n%s\n" % rows)
    return rows if top == header and is_plain else None


def _text(first: Table, path: Path, others: Iterator[Path], options: Columns) -> tuple[Table | None, int]:
    assert first.separator
    with path.open("rb") as file:
        header = file.readline(SMALL_BYTES).rstrip(b"\r\n")
    names = next(csv.reader(header.decode("utf-8-sig", "replace").splitlines(), delimiter=first.separator), [])
    if [name.strip() for name in names] != first.head.columns or first.notes:
        return None, 0
    parts = []
    for place, rows in enumerate(takewhile(bool, (_plain_rows(other, header, options) for other in others))):
        start = f"\n{place}{first.separator}".encode()
        parts.append(start + (rows or b"").replace(b"\n", start))
    columns = [_PLACE, *first.head.columns]
    return rows_table(first.name, b"".join(parts)[1:], columns, first.separator, options), len(parts)


def _parquet(first: Table, others: Iterator[Path]) -> tuple[Table | None, int]:
    frames = (pl.read_parquet(path.read_bytes()) for path in others)
    parts = list(takewhile(lambda frame: frame.schema == first.columns, frames))
    if not parts:
        return None, 0
    places = pl.select(pl.int_range(len(parts)).repeat_by(pl.Series(map(len, parts))).explode().drop_nulls())
    return Table.of(first.name, pl.concat(parts, rechunk=True).with_columns(places.to_series().alias(_PLACE))), len(
        parts
    )


def _with_files(table: Table, paths: Sequence[Path]) -> Table:
    """With the columns that the files' folders stand for, and with `FILE_STEM` for whoever asks for it."""
    files = pl.DataFrame([partitions_of(path) | {FILE_STEM: path.stem} for path in paths]).drop(
        table.columns, strict=False
    )

    def completed(batch: pl.DataFrame) -> pl.DataFrame:
        return batch.hstack(files[batch[_PLACE].cast(pl.UInt32)]).drop(_PLACE)

    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        labels, values = ([name for name in names if name not in files.columns] for names in (columns, numbers))
        return (completed(batch)[[*columns, *numbers]] for batch in table.batches([*labels, _PLACE], values))

    return replace(table, head=completed(table.head).drop(FILE_STEM), batches=batches, files=len(paths))


def batches_with_files(table: Table, columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
    """With `FILE_STEM` too, whether the table is of one file or of several."""
    if table.files > 1:
        return table.batches([*columns, FILE_STEM], numbers)
    stem = pl.lit(unpacked(table.name).stem, pl.String).alias(FILE_STEM)
    return (batch.with_columns(stem) for batch in table.batches(columns, numbers))


def together(first: Table, paths: Sequence[Path], options: Columns) -> Table | None:
    """Of the files that follow the first of the paths, as many as have its shape, if those are worth joining."""
    path, others = paths[0], _alike(paths[0], paths[1:])
    kind = FORMATS.get(path.suffix.lower())
    if len(paths) <= FEWEST or first.layout or kind not in ("text", "parquet"):
        return None
    table, count = _text(first, path, others, options) if kind == "text" else _parquet(first, others)
    return _with_files(table, paths[1 : 1 + count]) if table and count >= FEWEST else None
