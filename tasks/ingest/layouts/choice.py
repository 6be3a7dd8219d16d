"""Chooses the reader that suits the shape of some tables."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.files.headers import UNNAMED
from nightcast.tasks.ingest.layouts.column_per_time import read_column_per_time
from nightcast.tasks.ingest.layouts.covariate_columns import CovariateColumns, matching_columns, split_kinds
from nightcast.tasks.ingest.layouts.id_columns import row_ids
from nightcast.tasks.ingest.layouts.named_columns import columns_of, configured_columns
from nightcast.tasks.ingest.layouts.roles import Roles, find_roles
from nightcast.tasks.ingest.layouts.row_per_time import read_row_per_time
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.layouts.time_columns import time_headers
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.gridded import GriddedValues

COLUMN_PER_TIME = "a column per date"
LONG = "a row per series and time"
COLUMN_PER_SERIES = "a column per series"


@dataclass(frozen=True)
class TableData:
    """What tables of any layout come to."""

    layout: str
    roles: Roles
    covariates: CovariateColumns
    scan: TableScan
    gridded: GriddedValues
    columns: list[str]  # The name of each column of `gridded`. The targets come first.
    ignored: Sequence[str] = ()


def read_layout(tables: Sequence[Table], source: Source, covariates: CovariateColumns, notes: list[Note]) -> TableData:
    headers = [time_headers(table) for table in tables]
    if all(headers) and not matching_columns(tables, (*source.time, *source.target)):
        data = _with_column_per_time(tables, headers, source, covariates, notes)
    else:
        data = _with_row_per_time(tables, source, covariates, notes)
    used = {*data.roles.id, *data.roles.time, *data.columns, *covariates.constant}.union(*headers)
    ignored = [name for name in columns_of(tables) if name not in used and not name.startswith(UNNAMED)]
    if ignored and not tables[0].layout:
        noun = "column" if len(ignored) == 1 else "columns"
        notes.append(Note(f"Ignored the {noun} {listed(ignored)}."))
    return replace(data, ignored=ignored)


def _with_column_per_time(
    tables: Sequence[Table], headers: list[list[str]], source: Source, covariates: CovariateColumns, notes: list[Note]
) -> TableData:
    if (source.time or source.target) and not source.inferred:
        notes.append(Note("The table has a column per date, so `time` and `target` do not apply."))
    given = configured_columns(source.id, source, "id", columns_of(tables), tables[0].name)
    roles = Roles(id=given or row_ids(tables[0], headers[0]), time=[], target=["y"])
    scan = TableScan(source, notes, roles.id, covariates.constant)
    gridded = read_column_per_time(scan, tables, headers)
    only_static = replace(covariates, dynamic={})  # No other column of such a table can vary with time.
    return TableData(COLUMN_PER_TIME, roles, only_static, scan, gridded, roles.target)


def _with_row_per_time(
    tables: Sequence[Table], source: Source, covariates: CovariateColumns, notes: list[Note]
) -> TableData:
    numbers, categories = split_kinds(tables, covariates.dynamic, source)
    declared, groups = [*covariates.static.values(), *covariates.dynamic.values()], list(covariates.groups.values())
    roles = find_roles(tables, source, declared, notes, groups)
    for column in groups:
        if column in (*roles.time, *roles.target, *covariates.dynamic.values()):
            raise NightcastError(
                f"{column!r} changes with time, so it cannot group the series. For sums over time, use `over`."
            )
    future = [covariates.dynamic[name] for name in source.future if name in covariates.dynamic]
    for column in future:
        if column in roles.target:
            raise NightcastError(f"{column!r} is a target, so it cannot also be known in the future.")
    numbers = list(dict.fromkeys([*roles.target, *numbers]))
    scan = TableScan(source, notes, roles.id, covariates.constant)
    gridded = read_row_per_time(scan, tables, roles.time, numbers, categories, len(roles.target), future)
    layout = tables[0].layout or (LONG if roles.id else COLUMN_PER_SERIES)
    return TableData(layout, roles, covariates, scan, gridded, [*numbers, *categories])
