"""Collects the declared covariates from the table itself, from joined files and from the calendar."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.covariates.declared import Covariates
from nightcast.tasks.ingest.covariates.joins import add_joined
from nightcast.tasks.ingest.covariates.public_holidays import HOLIDAY, holiday_column
from nightcast.tasks.ingest.layouts.choice import TableData
from nightcast.tasks.ingest.layouts.named_columns import columns_of
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.gridded import with_spans


def with_room_ahead(data: TableData, source: Source, steps: np.ndarray) -> TableData:
    """Give each key room for so many `steps`, if holidays or a joined file will say what lies ahead."""
    if not source.holidays and all(name in data.covariates.dynamic for name in source.future):
        return data
    spans = data.gridded.spans
    return replace(data, gridded=with_spans(data.gridded, np.where(spans > 0, np.maximum(spans, steps), 0)))


def collect_covariates(data: TableData, tables: Sequence[Table], source: Source, groups: Sequence[str]) -> Covariates:
    scan, gridded, own = data.scan, data.gridded, data.covariates
    covariates = Covariates(source, scan, gridded)
    for column in scan.ids:
        covariates.add_label(scan.keys[column], np.arange(len(scan.names)), tables[0], column)
    for column in own.groups.values():
        covariates.add_label(scan.statics[column], scan.static_keys, tables[0], column)
    for name, column in own.static.items():
        covariates.add_static(name, scan.statics[column], scan.static_keys, tables[0], column, source.decimal)
    for name, column in own.dynamic.items():
        covariates.add(name, gridded.values[data.columns.index(column)], scan.levels.get(column))
    declared = (*source.static, *source.past, *source.future)
    elsewhere = [name for name in declared if name not in own.static and name not in own.dynamic]
    add_joined(covariates, source.join, elsewhere, columns_of(tables), [g for g in groups if g not in own.groups])
    if source.holidays:
        if HOLIDAY in declared:
            raise NightcastError(f"`holidays` adds a covariate called {HOLIDAY!r}, and the data has one too; keep one.")
        covariates.dynamic[HOLIDAY] = holiday_column(gridded, source.holidays)
    return covariates
