"""Opens each file format as a Table."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.locations import is_database
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import File, files_in
from nightcast.tasks.ingest.files.competitions import m4_table, tsf_table
from nightcast.tasks.ingest.files.delimited import delimited_table
from nightcast.tasks.ingest.files.encoding import encoding_of, open_text
from nightcast.tasks.ingest.files.excel import excel_table
from nightcast.tasks.ingest.files.json_records import json_table
from nightcast.tasks.ingest.files.parquet import arrow_table, parquet_table
from nightcast.tasks.ingest.files.paths import partitions_of, paths_of
from nightcast.tasks.ingest.files.small_files import together
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.storage.databases import read_rows

FULL_HEADS = 8  # Those of further tables, but for the last, are cut short, or hundreds would fill the memory.
MAX_REASON = 200  # Characters of a library's own message.
# What the parsers and decompressors raise for a file that is cut short, or is not what its name says.
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    csv.Error,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    pl.exceptions.PolarsError,
)


def _unreadable(name: str, error: Exception, fix: str) -> NightcastError:
    reason = str(error).partition("\n")[0][:MAX_REASON]
    return NightcastError(f"Cannot read {name}: {reason}. {fix}.")


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except NightcastError:
        raise
    except UnicodeError as error:
        raise _unreadable(name, error, "Set `encoding`, as in --encoding cp1252") from None
    except _DAMAGE as error:
        raise _unreadable(name, error, "Check that it is whole, and named for its format") from None


def _guarded(table: Table) -> Table:
    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        with _reading(table.name):
            yield from table.batches(columns, numbers)

    return replace(table, batches=batches)


def _partitioned(table: Table, path: Path) -> Table:
    own = partitions_of(path).items()
    constants = {name: pl.lit(value).alias(name) for name, value in own if name not in table.columns}

    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        stored = ([name for name in names if name not in constants] for names in (columns, numbers))
        return (batch.with_columns(**constants)[[*columns, *numbers]] for batch in table.batches(*stored))

    return replace(table, head=table.head.with_columns(**constants), batches=batches) if constants else table


def open_tables(location: str, options: Columns) -> list[Table]:
    if is_database(location):
        return [Table.of(location, read_rows(location, options.table, options.query))]
    return open_files(location, paths_of(location), options)


def open_files(location: str, paths: Sequence[Path], options: Columns, may_join: bool = False) -> list[Table]:
    """Some of a location's files. With `may_join`, small ones may share a table, whose errors name the wrong one."""
    tables: list[Table] = []
    done, has_partitions = 0, len(paths) > 1 or Path(location).expanduser().is_dir()
    while done < len(paths):
        with _reading((path := paths[done]).name):
            opened = [_OPENERS[file.kind](file, options) for file in files_in(path)]
            is_cut = len(tables) >= FULL_HEADS and done < len(paths) - 1
            opened = [_guarded(table.with_short_head() if is_cut else table) for table in opened]
            joined = together(opened[0], paths[done:], options) if may_join else None
        tables += [_partitioned(table, path) for table in opened] if has_partitions else opened
        tables += [_guarded(joined)] if joined else []
        done += 1 + (joined.files if joined else 0)
    return tables


def _text(file: File, options: Columns) -> Table:
    table = delimited_table(file, options)
    names = table.head.columns
    is_m4 = len(names) > 2 and names == [f"V{index + 1}" for index in range(len(names))] and not options.time
    return m4_table(table, options) if is_m4 else table


def _tsf(file: File, options: Columns) -> Table:
    encoding = encoding_of(file, options.encoding)
    return tsf_table(file.name, lambda: open_text(file, encoding))


_OPENERS = {
    "text": _text,
    "zip": _text,
    "parquet": parquet_table,
    "arrow": arrow_table,
    "excel": excel_table,
    "json": json_table,
    "tsf": _tsf,
}
