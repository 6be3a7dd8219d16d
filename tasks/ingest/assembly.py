"""From tables to a Reading: reads their layout, adds the covariates and records what was inferred."""

from collections.abc import Sequence

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.covariates.collection import collect_covariates, with_room_ahead
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.covariates.history import history_lengths
from nightcast.tasks.ingest.layouts.choice import COLUMN_PER_TIME, LONG, TableData, read_layout
from nightcast.tasks.ingest.layouts.covariate_columns import find_declared
from nightcast.tasks.ingest.layouts.named_columns import columns_of
from nightcast.tasks.ingest.panel_builder import build_panel
from nightcast.tasks.ingest.table import Table

REMEMBERED_SERIES = 10  # Enough ids to recognise newer data of the same series.


def assemble(tables: Sequence[Table], source: Source, steps_ahead: int) -> Reading:
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    tables = [table for table in tables if table.head.height] or tables[:1]
    _check_readable(tables)
    declared = find_declared(tables, source)
    data = read_layout(tables, source, declared, notes)
    lengths = history_lengths(data, source)
    data = with_room_ahead(data, source, lengths + steps_ahead)
    covariates = collect_covariates(data, tables, source)
    panel, faults = build_panel(covariates, data.roles, lengths)
    if not panel.lengths.any():
        columns = "" if data.layout == COLUMN_PER_TIME else f" in {listed(data.roles.target)}"
        raise NightcastError(f"{tables[0].name} has no values{columns}; check `target`.")
    return Reading(panel, data.layout, notes, _for_newer_data(source, _inferred(data, covariates, panel)), faults)


def _check_readable(tables: Sequence[Table]) -> None:
    where = tables[0].name
    if tables[0].head.is_empty():
        raise NightcastError(f"{where} has no rows of data.")
    for name in columns_of(tables):
        if name == "*" or (name.startswith("^") and name.endswith("$")):
            raise NightcastError(
                f"Polars would take the column name {name!r} in {where} for a pattern; rename the column."
            )


def _inferred(data: TableData, covariates: Covariates, panel: Panel) -> Inferred:
    scan, roles = data.scan, data.roles
    return Inferred(
        id=tuple(roles.id),
        time=tuple(roles.time),
        target=tuple(roles.target) if data.layout == LONG or scan.source.target else (),
        series=tuple(panel.ids[:REMEMBERED_SERIES]),
        grid=panel.grid,
        day_first=scan.hints.day_first if scan.day_first is None else scan.day_first,
        decimal=scan.parser.decimal if scan.parser else None,
        sentinels=scan.sentinels.found,
        categories=tuple(covariates.categories),
    )


def _for_newer_data(source: Source, inferred: Inferred) -> Source:
    """The settings for newer data, which `until` must not cut."""
    settings = {name: getattr(source, name) for name in source.model_fields_set & Source.model_fields.keys()}
    return Source.model_construct(None, **settings | {"inferred": inferred, "until": None})
