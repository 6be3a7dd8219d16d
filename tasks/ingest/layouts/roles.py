"""Gives the columns of a table with a row per time their roles: id, time and target."""

from collections.abc import Sequence
from dataclasses import dataclass

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match, plain
from nightcast.tasks.ingest.files.headers import UNNAMED, repeated_name
from nightcast.tasks.ingest.layouts.id_columns import NAMES_A_SERIES, find_ids, holds_codes, is_row_counter
from nightcast.tasks.ingest.layouts.named_columns import (
    FILE_COLUMN,
    ID_NAMES,
    TARGET_NAMES,
    columns_of,
    configured_columns,
    require_columns,
    usual_column,
)
from nightcast.tasks.ingest.layouts.time_columns import time_columns
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.numbers import numeric_columns

MAX_LABELS = 60


@dataclass(frozen=True)
class Roles:
    id: list[str]
    time: list[str]
    target: list[str]


def _free_columns(tables: Sequence[Table], taken: set[str], missing: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of the columns with no role yet, those that may name series and those that hold values."""
    heads = [table.head.drop(taken, strict=False) for table in tables]
    first = heads[0].drop(column.name for column in heads[0][:, :3] if is_row_counter(column))
    numbers = dict.fromkeys(name for head in [first, *heads[1:]] for name in numeric_columns(head, missing))
    shared = [c for c in first if not c.dtype.is_nested() and all(c.name in table.columns for table in tables)]
    labels = [c.name for c in shared if c.name not in numbers or (len(shared) < MAX_LABELS and holds_codes(c))]
    empty = {
        name for name in numbers if name.startswith(UNNAMED) and not any(h[name].count() for h in heads if name in h)
    }
    no_values = {*labels, *empty, *set(heads[0].columns) - set(first.columns)}
    return labels[:MAX_LABELS], [name for name in numbers if name not in no_values]


def find_roles(tables: Sequence[Table], source: Source, covariates: Sequence[str], notes: list[str]) -> Roles:
    """The roles in a table with a row per time."""
    columns, where = columns_of(tables), tables[0].name
    if tables[0].layout:
        return Roles([name for given in source.id if (name := match(given, columns))] or ["series_id"], ["time"], ["y"])
    time = time_columns(tables, configured_columns(source.time, source, "time", columns, where))
    ids = configured_columns(source.id, source, "id", [*columns, *[FILE_COLUMN] * (FILE_COLUMN not in columns)], where)
    target = configured_columns(source.target, source, "target", columns, where)
    ids = ids or usual_column(ID_NAMES, columns, [*time, *target])
    if not target and (ids or (match("y", columns) and not match("x", columns))):
        target = usual_column(TARGET_NAMES, columns, [*covariates, *ids, *time])
    if not (ids and target):
        labels, numbers = _free_columns(tables, {*ids, *time, *target, *covariates}, source.missing)
        if not ids:
            named = [name for name in source.static and covariates if NAMES_A_SERIES.search(plain(name))]
            ids = find_ids(tables, time, labels + [name for name in named if name in tables[0].columns])
            notes += [f"Took {listed(ids)} to name the series; `id` chooses other columns."] * bool(ids)
        if not target:
            target = (ids and usual_column(TARGET_NAMES, numbers)) or numbers
            _refuse_other_quantity(source, ids, target, columns, where)
    if not target:
        raise NightcastError(
            f"Found no column of numbers in {where}; name one with `target`, or set `separator` or `decimal`. "
            f"The columns are {listed(columns, 20)}."
        )
    for name in {*target} & {*ids, *time} | {*ids} & {*time}:
        raise NightcastError(f"The column {name!r} has two roles among `id`, `time` and `target`; give it one.")
    repeated = {repeated_name(name) for name in columns if repeated_name(name) != name}
    for name in repeated & {*ids, *time, *target, *covariates}:
        raise NightcastError(f"{where} has several columns called {name!r}; rename all but one.")
    return Roles(ids, time, target)


def _refuse_other_quantity(source: Source, ids: list[str], found: list[str], columns: list[str], where: str) -> None:
    """Newer data that lacks the trained target must show that it holds the same thing: a plain `y`, or known series."""
    if not (source.inferred and (before := source.inferred.target)):
        return
    unnamed = any(plain(name) in TARGET_NAMES for name in (*before, *(found if len(found) == 1 else ())))
    if not (unnamed or (not ids and set(source.inferred.series) & set(found))):
        require_columns(before, columns, "target", where)
