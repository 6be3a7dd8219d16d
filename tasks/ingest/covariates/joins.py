"""Covariates from further files, matched to the data by series and by time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, counted, listed, suggest
from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Inferred, Join, Source
from nightcast.tasks.ingest.arrays import each_cell
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.files.formats import open_tables
from nightcast.tasks.ingest.layouts.covariate_columns import matching_columns, split_kinds
from nightcast.tasks.ingest.layouts.named_columns import columns_of, require_columns
from nightcast.tasks.ingest.layouts.row_per_time import read_row_per_time
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.layouts.series_names import joined_ids, labels_of
from nightcast.tasks.ingest.layouts.time_columns import time_columns
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.time.frequency import CLEARLY_FINER
from nightcast.tasks.ingest.values.gridded import GriddedValues


def add_joined(
    ours: Covariates, joins: Sequence[Join], wanted: Sequence[str], columns: Sequence[str], groups: Sequence[str]
) -> None:
    """Take the covariates and groups that the main table lacks from the joined files. `columns` are that table's."""
    source = ours.source
    if joins and not (source.static or source.past or source.future or groups):
        raise NightcastError(
            "`join` adds only declared covariates: name its columns under `static`, `past` or `future`."
        )
    if not (wanted or groups):
        return
    seen, joined = list(columns), set()
    for join in joins:
        tables = open_tables(join.data, join)
        seen += columns_of(tables)
        found, grouping = matching_columns(tables, wanted), list(matching_columns(tables, groups).values())
        if wanted and not (found or grouping):
            ours.scan.notes.append(Note(f"{tables[0].name} holds none of the declared covariates."))
        static = {name: column for name, column in found.items() if name in source.static}
        if static or grouping:
            _join_static(ours, tables, join, static, grouping)
        if dynamic := {name: column for name, column in found.items() if name not in static}:
            _join_dynamic(ours, tables, join, dynamic)
        joined |= set(found)
    for name in wanted:
        if name not in joined:
            raise NightcastError(
                f"The covariate {name!r} is in neither the data nor a `join` file. {suggest(name, seen)}"
            )
    if not source.inferred:
        _refuse_empty(ours, [name for name in wanted if name not in source.static])


def _refuse_empty(ours: Covariates, names: Sequence[str]) -> None:
    for name in names:
        if all(np.isnan(values).all() for values in ours.columns([name]).values()):
            raise NightcastError(
                f"No `join` file has a value of {name!r} at any of the data's times; check their dates."
            )


def _shared_ids(ours: Covariates, tables: Sequence[Table], join: Join) -> dict[str, str]:
    """The main table's id columns by which a file is joined, each with its name there."""
    if not join.id:
        return matching_columns(tables, ours.scan.ids)
    theirs = require_columns(join.id, columns_of(tables), "id", tables[0].name)
    mine = [match(column, ours.scan.ids) for column in theirs]
    if None not in mine:
        return dict(zip(map(str, mine), theirs, strict=True))
    if len(theirs) != len(ours.scan.ids):
        raise NightcastError(
            f"The `id` of {tables[0].name} must match the data's, which is {listed(ours.scan.ids) or 'none'}."
        )
    return dict(zip(ours.scan.ids, theirs, strict=True))  # Their names differ, so they pair up in order.


def _their_keys(ours: Covariates, shared: dict[str, str], theirs: Sequence[str], where: str) -> np.ndarray:
    """For each of our keys, the index of its name among `theirs`, or -1."""
    if not shared:
        return np.zeros(len(ours.scan.names), dtype=int)
    index = {name: key for key, name in enumerate(theirs)}
    keys = np.array([index.get(name, -1) for name in joined_ids(ours.scan.keys[list(shared)])])
    absent = [ours.scan.names[key] for key in np.flatnonzero((keys < 0) & (ours.gridded.spans > 0))]
    if (keys < 0).all() and not ours.source.inferred:
        raise NightcastError(
            f"{where} names none of the series: it has {listed(theirs, 3)}, and the data {listed(absent, 3)}. "
            "Set the join's `id`."
        )
    if absent:
        ours.scan.notes.append(Note(f"{where} has nothing for {counted(len(absent), 'series')}: {listed(absent, 3)}."))
    return keys


def _join_static(
    ours: Covariates, tables: Sequence[Table], join: Join, found: dict[str, str], groups: Sequence[str]
) -> None:
    if not (shared := _shared_ids(ours, tables, join)) and ours.scan.ids:
        raise NightcastError(f"{tables[0].name} has no column {listed(ours.scan.ids)} to join on; set the join's `id`.")
    columns = list(dict.fromkeys([*shared.values(), *found.values(), *groups]))
    parts = [labels_of(b.unique(), table.separator is not None) for table in tables for b in table.batches(columns, ())]
    rows = pl.concat(parts).unique(maintain_order=True)
    names = joined_ids(rows[list(shared.values())]) if shared else pl.repeat("", rows.height, eager=True)
    theirs = pl.DataFrame({"their": (names.rank("dense") - 1).cast(pl.Int64)}).with_row_index("row")
    mine = pl.DataFrame({"their": _their_keys(ours, shared, names.unique().sort().to_list(), tables[0].name)})
    pairs = mine.with_row_index("key").join(theirs, on="their")
    for name, column in found.items():
        decimal = join.decimal or ours.source.decimal
        ours.add_static(name, rows[column][pairs["row"]], pairs["key"].to_numpy(), tables[0], column, decimal)
    for column in groups:
        ours.add_label(rows[column][pairs["row"]], pairs["key"].to_numpy(), tables[0], column)


def _join_dynamic(ours: Covariates, tables: Sequence[Table], join: Join, found: dict[str, str]) -> None:
    grid, where, shared = ours.gridded.grid, tables[0].name, _shared_ids(ours, tables, join)
    time = time_columns(tables, require_columns(join.time, columns_of(tables), "time", where))
    numbers, categories = split_kinds(tables, found, ours.source)
    settings = join.model_dump(exclude={"id", "time"}) | ours.source.model_dump(include={"missing", "sentinels"})
    settings |= {"timezone": grid.timezone, "inferred": Inferred(grid=grid, day_first=ours.scan.day_first)}
    # A covariate that each of several rows repeats is not their sum.
    settings["duplicates"] = "mean" if ours.source.duplicates == "sum" else ours.source.duplicates

    def read(**more: str) -> tuple[TableScan, GriddedValues]:
        scan = TableScan(Source.model_validate(settings | more), [], list(shared.values()))
        return scan, read_row_per_time(scan, tables, time, numbers, categories, 0)

    other, gridded = read()
    if (gridded.grid.unit == "integer") != (grid.unit == "integer"):
        raise NightcastError(
            f"The times of {where} are {gridded.grid.name}, and the data's {grid.name}; check the join's `time`."
        )
    if gridded.grid.seconds < CLEARLY_FINER * grid.seconds:
        other, gridded = read(frequency=grid.name, aggregate="mean")
    if gridded.faults:
        fault = gridded.faults[0]
        fix = "set the join's `id`, or `duplicates`" if fault.kind == "conflicts" else "correct that time"
        raise NightcastError(f"In {where}, {fault.example}; {fix}.")
    for note in other.notes:
        ours.scan.notes.append(replace(note, text=f"In {where}: {note.text[0].lower()}{note.text[1:]}"))
    keys, names = _their_keys(ours, shared, other.names, where), [*numbers, *categories]
    for name, column in found.items():
        values = _aligned(ours, gridded, names.index(column), keys, name in ours.source.future)
        ours.add(name, values, other.levels.get(column))


def _aligned(ours: Covariates, other: GriddedValues, column: int, keys: np.ndarray, known_ahead: bool) -> np.ndarray:
    """A joined column at our cells. A past value for a longer step, such as a day's mean, shows once it is over."""
    grid, theirs = ours.gridded.grid, other.grid
    positions = np.arange(ours.gridded.starts.min(), (ours.gridded.starts + ours.gridded.spans).max())
    same_clock = theirs.unit == "second" and (theirs.timezone is None) == (grid.timezone is None)
    if theirs.unit == "second" and theirs.timezone and not grid.timezone:
        raise NightcastError("A `join` file's times have a zone and the data's do not; set `timezone` to the data's.")
    times = grid.times(positions) if same_clock else grid.local_times(positions)
    lookup = theirs.positions(times)
    if not known_ahead:
        ends = grid.times(positions + 1) if same_clock else grid.local_times(positions + 1)
        if grid.seconds > DAY:  # A date inside one of their steps may label the end of ours, as in "week to Saturday".
            days = times.astype("datetime64[D]")
            ends = np.where(theirs.times(lookup) < days, days + 1, ends)
        if theirs.name != grid.name or theirs.offset != grid.offset:
            lookup = np.where(theirs.times(lookup + 1) > ends, lookup - 1, lookup)
    out = np.full(ours.gridded.values.shape[1], np.nan, dtype=np.float32)
    for key, step in each_cell(ours.gridded.spans):
        their_step = lookup[ours.gridded.starts[key] + step - positions[0]] - other.starts[keys[key]]
        inside = (keys[key] >= 0) & (their_step >= 0) & (their_step < other.spans[keys[key]])
        our_cells, their_cells = ours.gridded.offsets[key] + step, other.offsets[keys[key]] + their_step
        out[our_cells[inside]] = other.values[column, their_cells[inside]]
    return out
