"""Gives the columns of a table with a row per time their roles: id, time and target."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match, plain
from nightcast.tasks.ingest.files.headers import UNNAMED, repeated_name
from nightcast.tasks.ingest.layouts.id_columns import (
    find_ids,
    holds_codes,
    is_row_counter,
    names_a_series,
    names_a_transaction,
    numbered_ids,
)
from nightcast.tasks.ingest.layouts.named_columns import (
    COUNT,
    FILE_COLUMN,
    ID_NAMES,
    NO_ID,
    QUANTITY_NAMES,
    TARGET_NAMES,
    VALUE,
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
    unnamed = [name for name in numbers if name.startswith(UNNAMED)]
    empty = [name for name in unnamed if not any(head[name].count() for head in heads if name in head)]
    no_values = {*labels, *empty, *set(heads[0].columns) - set(first.columns)}
    return labels[:MAX_LABELS], [name for name in numbers if name not in no_values]


def find_roles(
    tables: Sequence[Table], source: Source, covariates: Sequence[str], notes: list[Note], groups: Sequence[str] = ()
) -> Roles:
    """The roles in a table with a row per time. A column of `groups` may be an id, and is never taken for a target."""
    columns, where = columns_of(tables), tables[0].name
    if tables[0].layout:
        ids = [name for given in source.id if (name := match(given, columns))]
        return Roles(ids or ["series_id"], ["time"], ["y"])
    time = list(tables[0].time) or time_columns(tables, configured_columns(source.time, source, "time", columns, where))
    is_total = [name.lower() for name in source.id] == [NO_ID] and not match(NO_ID, columns)
    id_choices = list(dict.fromkeys([*columns, FILE_COLUMN]))
    ids = [] if is_total else configured_columns(source.id, source, "id", id_choices, where)
    if source.aggregate == "count":
        if source.target:
            raise NightcastError("`aggregate: count` counts the rows, so leave `target` out, or use `aggregate: sum`.")
        target = [COUNT]
    else:
        target = [VALUE] if tables[0].time else configured_columns(source.target, source, "target", columns, where)
    ids = ids or ([] if is_total else usual_column(ID_NAMES, columns, [*time, *target]))
    if not target and (ids or (match("y", columns) and not match("x", columns))):
        target = usual_column(TARGET_NAMES, columns, [*covariates, *ids, *time])
    if not (ids and target):
        labels, numbers = _free_columns(tables, {*ids, *time, *target, *covariates}, source.missing)
        labels += [name for name in numbers if name in groups]
        numbers = [name for name in numbers if name not in groups]
        if is_summed := source.adds_up:
            numbers = [name for name in numbers if not names_a_transaction(name)]
        if tables[0].time:  # Its only values are those that lay across.
            labels += numbers
        if not (ids or is_total):
            if source.static:  # A column such as `store` may be both a covariate and the id.
                labels += [name for name in covariates if names_a_series(name) and name in tables[0].columns]
            ids = find_ids(tables, time, labels, is_summed)
            if ids := ids or ([] if is_summed else numbered_ids(tables[0], time, numbers if target else numbers[:-1])):
                numbers = [name for name in numbers if name not in ids]
                notes.append(Note(f"Took {listed(ids)} to name the series; `id` chooses other columns."))
        if not target:
            usual = usual_column(TARGET_NAMES, numbers)
            target = usual if ids and usual else (is_summed and usual_column(QUANTITY_NAMES, numbers)) or numbers
            _refuse_other_quantity(source, ids, target, columns, where)
    if not target:
        raise NightcastError(
            f"Found no column of numbers in {where}; name one with `target`, or set `separator` or `decimal`. "
            "To count its rows, set `aggregate: count`. "
            f"The columns are {listed(columns, 20)}."
        )
    roles = Roles(ids, time, target)
    _refuse_unclear(roles, covariates, columns, where)
    return roles


def _refuse_unclear(roles: Roles, covariates: Sequence[str], columns: Sequence[str], where: str) -> None:
    used = [*roles.id, *roles.time, *roles.target]
    for name, count in Counter([*set(roles.id), *set(roles.time), *set(roles.target)]).items():
        if count > 1:
            raise NightcastError(f"The column {name!r} has two roles among `id`, `time` and `target`; give it one.")
    repeated = {repeated_name(name) for name in columns if repeated_name(name) != name}
    for name in (*used, *covariates):
        if name in repeated:
            raise NightcastError(f"{where} has several columns called {name!r}; rename all but one.")


def _refuse_other_quantity(source: Source, ids: list[str], found: list[str], columns: list[str], where: str) -> None:
    """Newer data that lacks the trained target must show that it holds the same thing: a plain `y`, or known series."""
    if not (source.inferred and (before := source.inferred.target)):
        return
    had_usual_name = any(plain(name) in TARGET_NAMES for name in before)
    has_usual_name = len(found) == 1 and plain(found[0]) in TARGET_NAMES
    has_known_series = not ids and not set(source.inferred.series).isdisjoint(found)
    if not (had_usual_name or has_usual_name or has_known_series):
        require_columns(before, columns, "target", where)
