"""From tables to a Reading: finds the layout, gathers the values and adds the covariates."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.reading import Note, Reading
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.covariates.declared import Covariates, matching_columns, split_kinds
from nightcast.tasks.ingest.covariates.history import history_lengths
from nightcast.tasks.ingest.covariates.joins import add_joined
from nightcast.tasks.ingest.covariates.public_holidays import HOLIDAY, holiday_column
from nightcast.tasks.ingest.files.headers import UNNAMED
from nightcast.tasks.ingest.layouts.column_per_time import read_column_per_time
from nightcast.tasks.ingest.layouts.id_columns import row_ids
from nightcast.tasks.ingest.layouts.named_columns import columns_of, configured_columns
from nightcast.tasks.ingest.layouts.roles import Roles, find_roles
from nightcast.tasks.ingest.layouts.row_per_time import read_row_per_time
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.layouts.time_columns import time_headers
from nightcast.tasks.ingest.panel_builder import build_panel
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.gridding import with_spans

ACROSS, LONG, DOWN = "a column per date", "a row per series and time", "a column per series"
STEPS_AHEAD = 1000  # How far joined and holiday covariates are laid out, if the settings give no horizon.


def assemble(tables: Sequence[Table], source: Source) -> Reading:
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    tables = [table for table in tables if table.head.height] or tables[:1]
    columns, where = columns_of(tables), tables[0].name
    if tables[0].head.is_empty():
        raise NightcastError(f"{where} has no rows of data.")
    for name in (name for name in columns if name == "*" or name[:1] + name[-1:] == "^$"):
        raise NightcastError(f"Polars would take the column name {name!r} in {where} for a pattern; rename the column.")
    static, dynamic = matching_columns(tables, source.static), matching_columns(tables, (*source.past, *source.future))
    headers = [time_headers(table) for table in tables]
    numbers, categories = split_kinds(tables, dynamic, source)
    if all(headers) and not matching_columns(tables, (*source.time, *source.target)):
        layout, dynamic = ACROSS, {}
        if (source.time or source.target) and not source.inferred:
            notes.append("The table has a column per date, so `time` and `target` do not apply.")
        roles = Roles(
            row_ids(tables[0], headers[0], configured_columns(source.id, source, "id", columns, where)), [], ["y"]
        )
        main = TableScan(source, notes, roles.id, list(dict.fromkeys(static.values())))
        gridded, names = read_column_per_time(main, tables, headers), ["y"]
    else:
        roles = find_roles(tables, source, [*static.values(), *dynamic.values()], notes)
        layout, future = (
            tables[0].layout or (LONG if roles.id else DOWN),
            [dynamic[n] for n in source.future if n in dynamic],
        )
        for column in set(future) & set(roles.target):
            raise NightcastError(f"{column!r} is a target, so it cannot also be known in the future.")
        numbers = list(dict.fromkeys([*roles.target, *numbers]))
        main = TableScan(source, notes, roles.id, list(dict.fromkeys(static.values())))
        gridded = read_row_per_time(main, tables, roles.time, numbers, categories, len(roles.target), future)
        names = [*numbers, *categories]
    used = {*roles.id, *roles.time, *names, *static.values(), *(name for found in headers for name in found)}
    ignored = [n for n in columns if n not in used and not (n.startswith(UNNAMED) or tables[0].layout)]
    notes += [f"Ignored the column{'s' * (len(ignored) > 1)} {listed(ignored)}."] * bool(ignored)

    lengths = gridded.spans
    if any(name in dynamic for name in source.future):
        lengths = history_lengths(
            gridded, range(len(roles.target)), [names.index(dynamic[n]) for n in source.past if n in dynamic]
        )
    if source.holidays or set(source.future) - set(dynamic):
        ahead = getattr(source, "horizon", STEPS_AHEAD) + getattr(source, "gap", 0)
        gridded = with_spans(gridded, np.maximum(gridded.spans, lengths + ahead) * (gridded.spans > 0))
    covariates = Covariates(source, main, gridded)
    for name, column in static.items():
        covariates.add_static(name, main.statics[column], main.static_keys, tables[0], column)
    for name, column in dynamic.items():
        covariates.add(name, gridded.values[names.index(column)], main.levels.get(column))
    declared = (*source.static, *source.past, *source.future)
    add_joined(covariates, source.join, [name for name in declared if name not in static | dynamic], columns)
    if source.holidays:
        if HOLIDAY in declared:
            raise NightcastError(f"`holidays` adds a covariate called {HOLIDAY!r}, and the data has one too; keep one.")
        covariates.dynamic[HOLIDAY] = holiday_column(gridded, source.holidays)

    panel, faults = build_panel(covariates, roles, lengths)
    if not panel.lengths.any():
        raise NightcastError(
            f"{where} has no values" + f" in {listed(roles.target)}" * (layout != ACROSS) + "; check `target`."
        )
    inferred = Inferred(
        id=tuple(roles.id),
        time=tuple(roles.time),
        target=tuple(roles.target) if layout == LONG or source.target else (),
        series=tuple(panel.ids[:10]),
        grid=gridded.grid,
        day_first=main.hints.day_first if main.day_first is None else main.day_first,
        decimal=main.style.decimal if main.style else None,
        sentinels=main.sentinels.found,
        categories=tuple(covariates.categories),
    )
    return Reading(panel, layout, [Note(text) for text in notes], pinned(source, inferred), faults)


def pinned(source: Source, inferred: Inferred) -> Source:
    """The settings for newer data, which `until` must not cut."""
    settings = {name: getattr(source, name) for name in source.model_fields_set & Source.model_fields.keys()}
    return Source.model_construct(None, **settings | {"inferred": inferred, "until": None})
