"""From tables to a Reading: reads their layout, adds the covariates and records what was inferred."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.opening_times import as_ranges
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Note, Reading
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.covariates.collection import collect_covariates, with_room_ahead
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.covariates.history import history_lengths, refuse_forgotten_future
from nightcast.tasks.ingest.exclusions import without_excluded
from nightcast.tasks.ingest.layouts.choice import COLUMN_PER_SERIES, COLUMN_PER_TIME, LONG, TableData, read_layout
from nightcast.tasks.ingest.layouts.covariate_columns import find_declared
from nightcast.tasks.ingest.layouts.named_columns import columns_of
from nightcast.tasks.ingest.panel_builder import build_panel
from nightcast.tasks.ingest.reshapes.steps import reshaped
from nightcast.tasks.ingest.table import Table

REMEMBERED_SERIES = 10  # Enough ids to recognise newer data of the same series.
REMEMBERED_COLUMNS = 200


def assemble(tables: Sequence[Table], source: Source, steps_ahead: int, groups: Sequence[str] = ()) -> Reading:
    tables = [table for table in tables if table.head.height] or tables[:1]
    _check_readable(tables)
    as_written = columns_of(tables)
    tables = [reshaped(table, source) for table in tables]
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    declared = find_declared(tables, source, groups)
    data = read_layout(tables, source, declared, notes)
    if not source.inferred:
        refuse_forgotten_future(data, tables, source, steps_ahead)
    lengths = history_lengths(data, source, tables)
    data = with_room_ahead(data, source, lengths + steps_ahead)
    covariates = collect_covariates(data, tables, source, groups)
    panel, faults = build_panel(covariates, data.roles, lengths)
    if not panel.lengths.any():
        columns = "" if data.layout == COLUMN_PER_TIME else f" in {listed(data.roles.target)}"
        raise NightcastError(f"{tables[0].name} has no values{columns}; check `target`.")
    if not source.inferred:
        panel = _without_empty_columns(panel, data, source, notes)
    newer = _for_newer_data(source, _inferred(data, covariates, panel, as_written))
    panel, excluded = without_excluded(panel, newer, is_first_reading=not source.inferred)
    if not panel.lengths.any():
        raise NightcastError("`exclude` leaves none of the data's values.")
    return Reading(panel, data.layout, notes + excluded, newer, faults)


def _without_empty_columns(panel: Panel, data: TableData, source: Source, notes: list[Note]) -> Panel:
    """Beside a table's only column of values, an empty one is a title or a remark, and no series."""
    if data.layout == COLUMN_PER_SERIES and not source.target and np.count_nonzero(panel.lengths) == 1 < len(panel):
        notes.append(Note(f"Ignored what has no value: {listed(panel.ids[panel.lengths == 0])}."))
        return panel.take(np.flatnonzero(panel.lengths))
    return panel


def _check_readable(tables: Sequence[Table]) -> None:
    where = tables[0].name
    if tables[0].head.is_empty():
        raise NightcastError(f"{where} has no rows of data.")
    for name in columns_of(tables):
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise NightcastError(
                f"Polars would take the column name {name!r} in {where} for a pattern; rename the column."
            )


def _inferred(data: TableData, covariates: Covariates, panel: Panel, columns: Sequence[str]) -> Inferred:
    scan, roles = data.scan, data.roles
    is_fixed = data.layout == LONG or (data.layout == COLUMN_PER_SERIES and bool(scan.source.target))
    return Inferred(
        id=tuple(roles.id),
        time=tuple(roles.time),
        target=tuple(roles.target) if data.layout == LONG or scan.source.target else (),
        columns=tuple(columns) if is_fixed and len(columns) <= REMEMBERED_COLUMNS else (),
        series=tuple(panel.ids[:REMEMBERED_SERIES]),
        grid=panel.grid,
        day_first=scan.hints.day_first if scan.day_first is None else scan.day_first,
        decimal=scan.parser.decimal if scan.parser else None,
        sentinels=scan.sentinels.found,
        categories=tuple(covariates.categories),
        types=dict(panel.labels.types),
        absent=data.gridded.absent,
        is_log=data.gridded.is_log,
        shared_end=data.gridded.shared_end,
        closed=as_ranges(data.gridded.closed),
        hours_end=scan.hours_end,
    )


def _for_newer_data(source: Source, inferred: Inferred) -> Source:
    """The settings for newer data, which `until` must not cut."""
    settings = {name: getattr(source, name) for name in source.model_fields_set & Source.model_fields.keys()}
    return Source.model_construct(None, **settings | {"inferred": inferred, "until": None})
