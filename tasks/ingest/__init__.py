"""Stage 1: reads files and frames, as people save them, onto a regular grid.

`files` opens them as tables, and `layouts` goes through a table's rows, with `time` and `values` to make sense of its
cells. `covariates` adds what else is known. `assembly` calls them in that order.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nightcast.data_contracts.digits import Digits
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.locations import is_database
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Source
from nightcast.data_contracts.settings.training import TrainingSettings
from nightcast.tasks.ingest import bundled
from nightcast.tasks.ingest.assembly import assemble
from nightcast.tasks.ingest.files.formats import open_files, open_tables
from nightcast.tasks.ingest.files.frames import from_frame
from nightcast.tasks.ingest.files.paths import paths_of
from nightcast.tasks.ingest.table import Table

DEFAULT_STEPS_AHEAD = 1000


def read(source: Source, frame: Any = None, by: Sequence[str] = ()) -> Reading:
    """Read a Polars, pandas or Arrow table, or else the source's own data.

    The columns of `totals` and of `by` become labels, where the data or a joined file has them.
    """
    if frame is not None:
        return _read_tables([from_frame(frame)], source, by)
    if source.data is None:
        raise NightcastError("The settings name no data: set `data` to a file or a folder.")
    if source.data in bundled.TABLES:
        return _read_tables([bundled.TABLES[source.data](source)], source, by)
    if is_database(source.data):
        return _read_tables(open_tables(source.data, source), source, by)
    return read_files(paths_of(source.data), source, by)


def read_files(paths: Sequence[Path], source: Source, by: Sequence[str] = ()) -> Reading:
    assert source.data
    tables = None
    try:
        return _read_tables(tables := open_files(source.data, paths, source, may_join=True), source, by)
    except NightcastError:
        if len(paths) == 1 or (tables and all(table.files == 1 for table in tables)):
            raise
    one_by_one = open_files(source.data, paths, source)  # So that the error names its file.
    return _read_tables(one_by_one, source, by)


def _read_tables(tables: Sequence[Table], source: Source, by: Sequence[str]) -> Reading:
    groups = [*source.label_columns, *by] if isinstance(source, TrainingSettings) else by
    if isinstance(source, TrainingSettings) and source.compare and not source.inferred:
        return _with_compared(tables, source, source.compare, groups)
    return assemble(tables, source, _steps_ahead(source), groups)


def _with_compared(tables: Sequence[Table], source: Source, column: str, groups: Sequence[str]) -> Reading:
    """The column is read as a future covariate would be, and then taken out of the models' sight."""
    if source.aggregate or column in (*source.static, *source.past, *source.future):
        raise NightcastError(
            f"`compare` needs a column with one forecast for each step, and no other role. {column!r} has another, "
            "or the rows are combined with `aggregate`."
        )
    widened = source.model_copy(update={"future": (*source.future, column)})
    reading = assemble(tables, widened, _steps_ahead(source), groups)
    future = dict(reading.panel.future)
    if column not in future:
        raise NightcastError(f"`compare` needs numbers, and the column {column!r} holds text.")
    compared = replace(reading.panel, values=future.pop(column), digits=Digits())
    newer = reading.source.model_copy(update={"future": source.future})
    return replace(reading, panel=replace(reading.panel, future=future), source=newer, compared=compared)


def _steps_ahead(source: Source) -> int:
    """How far past the data's end to lay out holidays and joined covariates. Only a run's settings have a horizon."""
    if isinstance(source, TrainingSettings):
        return source.gap + source.horizon
    return DEFAULT_STEPS_AHEAD
