"""From tables to a Reading: finds the layout, gathers the values and adds the covariates."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.panel import Panel, check_size
from nightcast.data_contracts.reading import FAULTS, Note, Reading
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.across import read_across
from nightcast.tasks.ingest.covariates import Covariates, found_in, split_kinds
from nightcast.tasks.ingest.down import read_down
from nightcast.tasks.ingest.gathering import Gathering
from nightcast.tasks.ingest.headers import UNNAMED
from nightcast.tasks.ingest.joins import add_joined
from nightcast.tasks.ingest.labels import joined_ids
from nightcast.tasks.ingest.placing import Placed, lengthened
from nightcast.tasks.ingest.public_holidays import HOLIDAY, holiday_column
from nightcast.tasks.ingest.roles import Roles, across_ids, columns_of, find_roles, time_headers, usable
from nightcast.tasks.ingest.rows import cells_of
from nightcast.tasks.ingest.table import Table

ACROSS, LONG, DOWN = "a column per date", "a row per series and time", "a column per series"
VARIABLE = "variable"
STEPS_AHEAD = 1000  # How far joined and holiday covariates are laid out, if the settings give no horizon.


def _last_seen(placed: Placed, columns: Sequence[int]) -> np.ndarray:
    """Each key's number of steps up to its last value in any of the columns."""
    last = np.zeros_like(placed.spans)
    for key, step in cells_of(placed.spans):
        seen = ~np.all([np.isnan(placed.values[column, placed.offsets[key] + step]) for column in columns], axis=0)
        np.maximum.at(last, key[seen], step[seen] + 1)
    return last


def _history(placed: Placed, targets: Sequence[int], past: Sequence[int]) -> np.ndarray:
    """Each key's steps before the rows that only carry future covariates.

    Keys whose rows stop together share one present, so a station under repair does not fall behind the others.
    """
    lengths = _last_seen(placed, targets)
    if past:
        with_past = _last_seen(placed, [*targets, *past])
        lengths = np.where(with_past < placed.spans, with_past, lengths)
    stops, group = np.unique(placed.starts + placed.spans, return_inverse=True)
    present = np.full(len(stops), -(2**62))
    np.maximum.at(present, group[lengths > 0], (placed.starts + lengths)[lengths > 0])
    return np.clip(present[group] - placed.starts, 0, placed.spans)


def assemble(tables: Sequence[Table], source: Source) -> Reading:
    notes = list(dict.fromkeys(note for table in tables for note in table.notes))
    tables = [table for table in tables if table.head.height] or tables[:1]
    columns, where = columns_of(tables), tables[0].name
    if tables[0].head.is_empty():
        raise NightcastError(f"{where} has no rows of data.")
    for name in (name for name in columns if name == "*" or name[:1] + name[-1:] == "^$"):
        raise NightcastError(f"Polars would take the column name {name!r} in {where} for a pattern; rename the column.")
    static, dynamic = found_in(tables, source.static), found_in(tables, (*source.past, *source.future))
    headers = [time_headers(table) for table in tables]
    numbers, categories = split_kinds(tables, dynamic, source)
    if all(headers) and not found_in(tables, (*source.time, *source.target)):
        layout, dynamic = ACROSS, {}
        if (source.time or source.target) and not source.inferred:
            notes.append("The table has a column per date, so `time` and `target` do not apply.")
        roles = Roles(across_ids(tables[0], headers[0], usable(source.id, source, "id", columns, where)), [], ["y"])
        main = Gathering(source, notes, roles.id, list(dict.fromkeys(static.values())))
        placed, names = read_across(main, tables, headers), ["y"]
    else:
        roles = find_roles(tables, source, [*static.values(), *dynamic.values()], notes)
        layout, future = (
            tables[0].layout or (LONG if roles.id else DOWN),
            [dynamic[n] for n in source.future if n in dynamic],
        )
        for column in set(future) & set(roles.target):
            raise NightcastError(f"{column!r} is a target, so it cannot also be known in the future.")
        numbers = list(dict.fromkeys([*roles.target, *numbers]))
        main = Gathering(source, notes, roles.id, list(dict.fromkeys(static.values())))
        placed = read_down(main, tables, roles.time, numbers, categories, len(roles.target), future)
        names = [*numbers, *categories]
    used = {*roles.id, *roles.time, *names, *static.values(), *(name for found in headers for name in found)}
    ignored = [n for n in columns if n not in used and not (n.startswith(UNNAMED) or tables[0].layout)]
    notes += [f"Ignored the column{'s' * (len(ignored) > 1)} {listed(ignored)}."] * bool(ignored)

    lengths = placed.spans
    if any(name in dynamic for name in source.future):
        lengths = _history(
            placed, range(len(roles.target)), [names.index(dynamic[n]) for n in source.past if n in dynamic]
        )
    if source.holidays or set(source.future) - set(dynamic):
        ahead = getattr(source, "horizon", STEPS_AHEAD) + getattr(source, "gap", 0)
        placed = lengthened(placed, np.maximum(placed.spans, lengths + ahead) * (placed.spans > 0))
    covariates = Covariates(source, main, placed)
    for name, column in static.items():
        covariates.add_static(name, main.statics[column], main.static_keys, tables[0], column)
    for name, column in dynamic.items():
        covariates.add(name, placed.values[names.index(column)], main.levels.get(column))
    declared = (*source.static, *source.past, *source.future)
    add_joined(covariates, source.join, [name for name in declared if name not in static | dynamic], columns)
    if source.holidays:
        if HOLIDAY in declared:
            raise NightcastError(f"`holidays` adds a covariate called {HOLIDAY!r}, and the data has one too; keep one.")
        covariates.dynamic[HOLIDAY] = holiday_column(placed, source.holidays)

    panel, faults = _panel(covariates, roles, lengths)
    if not panel.lengths.any():
        raise NightcastError(
            f"{where} has no values" + f" in {listed(roles.target)}" * (layout != ACROSS) + "; check `target`."
        )
    inferred = Inferred(
        id=tuple(roles.id),
        time=tuple(roles.time),
        target=tuple(roles.target) if layout == LONG or source.target else (),
        series=tuple(panel.ids[:10]),
        grid=placed.grid,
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


def _panel(covariates: Covariates, roles: Roles, lengths: np.ndarray) -> tuple[Panel, pl.DataFrame]:
    """A series for each key and target, in the order of their ids."""
    placed, source, count = covariates.placed, covariates.source, len(roles.target)
    keys = np.flatnonzero(placed.spans)
    key, target = np.tile(keys, count), np.arange(count).repeat(len(keys))
    variables = pl.Series(VARIABLE, roles.target).gather(target)
    if count == 1 and roles.id:
        ids = np.array(covariates.main.names, dtype=object)[key]
    else:
        parts = [*(column.gather(key) for column in covariates.main.keys), variables]
        text = joined_ids(pl.DataFrame([part.alias(str(index)) for index, part in enumerate(parts)]))
        order = text.arg_sort().to_numpy()
        ids, key, target, variables = text.to_numpy()[order], key[order], target[order], variables[order]
    static = {name: covariates.static[name][key] for name in source.static}
    if count > 1 and (roles.id or source.target):
        static.setdefault(VARIABLE, variables.to_numpy())
    check_size(placed.values.shape[1] * count * (1 + len(covariates.dynamic)))
    past, future = (
        {name: np.tile(column, count) if count > 1 else column for name, column in covariates.role(names).items()}
        for names in (source.past, (*source.future, *[HOLIDAY] * bool(source.holidays)))
    )
    offsets = placed.offsets[key] + target * placed.values.shape[1]
    values = placed.values[:count].reshape(-1)
    panel = Panel(
        placed.grid, ids, values, offsets, placed.starts[key], lengths[key], placed.spans[key], static, past, future
    )
    row = (
        {pair: index for index, pair in enumerate(zip(key.tolist(), target.tolist(), strict=True))}
        if placed.faults
        else {}
    )
    faults = [(ids[row.get((f.key, f.column or 0), 0)], f.kind, f.count, f.example) for f in placed.faults]
    return panel.trimmed(), pl.DataFrame(faults, FAULTS, orient="row")
