"""Finds the grid that a table's times lie on, and each time's position."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import MONTH_END, Grid, named_grid
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.clocks import wall_clock
from nightcast.tasks.ingest.rows import distinct
from nightcast.tasks.ingest.stamps import DAY, SECOND, Stamps, Style
from nightcast.tasks.ingest.times import parse_times

ON_GRID = 0.9  # The share of times that must lie on a grid for it to be the data's.
AGGREGATE = "as in --frequency {} --aggregate mean"


class Parts(NamedTuple):
    """Each time's position on the data's own finer grid, and whether its step has a part before it and after it."""

    position: np.ndarray
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """What each time code stands for."""

    grid: Grid
    position: np.ndarray
    moment: np.ndarray  # Equal only for the very same time.
    wanted: np.ndarray  # From `since` to `until`, and not in a step that `aggregate` would see only part of.
    later: np.ndarray  # After `until`.
    off_grid: np.ndarray
    parts: Parts | None = None


def _commonest(values: np.ndarray, count: int = 1) -> list[int]:
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[np.argsort(-counts, kind="stable")[:count]].tolist()


def _spacing(units: np.ndarray) -> tuple[int, int] | None:
    """The longest common step, and its offset, that nearly all of the sorted, distinct numbers keep to."""
    gaps = np.diff(units)
    if not len(gaps):
        return 1, 0
    divisor = int(np.gcd.reduce(gaps))
    for step in sorted(_commonest(gaps, 3), reverse=True):
        offset = _commonest(units % step)[0]
        if step == divisor or (len(gaps) > 10 and np.mean(units % step == offset) >= ON_GRID):
            return step, offset
    return (divisor, int(units[0] % divisor)) if np.median(gaps) <= 20 * divisor else None


def _times(micros: np.ndarray) -> np.ndarray:
    return micros.view("datetime64[us]")


def _month_grid(days: np.ndarray, clock: int) -> Grid | None:
    """A grid of months, if no month has two of the days and they are not simply some weeks apart."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    if np.mean(np.diff(months).astype(int) > 0) < ON_GRID or np.median(np.diff(days)) < 28:
        return None
    day = (dates - months).astype(int) + 1
    day[(dates + 1).astype("datetime64[M]") != months] = MONTH_END
    if np.ptp(day) and (
        len(days) < 3 or (not (np.diff(days) % 7).any() and (np.ptp(np.diff(days)) == 0 or np.ptp(day) > 10))
    ):
        return None
    step, offset = _spacing(distinct(months.astype(np.int64))) or (1, 0)
    return Grid("month", step, offset, _commonest(day)[0], clock)


def _only_weekdays(days: np.ndarray) -> bool:
    return bool(np.is_busday(days.astype("datetime64[D]")).all())


def infer_grid(stamps: Stamps, used: np.ndarray) -> Grid | None:
    """The grid of at least two different times, or None if they are irregular."""
    wall = distinct(stamps.wall[used])
    if stamps.integer:
        return Grid("integer", *(_spacing(wall) or (1, 0)))
    clock = _commonest(wall % DAY)[0]
    if np.mean(wall % DAY == clock) >= ON_GRID and len(days := distinct(wall // DAY)) > 1:
        grid = _month_grid(days, clock // SECOND)
        if grid is None:
            step, offset = _spacing(days) or (1, 0)
            if (
                step == 1
                and _only_weekdays(days)
                and len(distinct((days + 3) // 7)) > 2
                and np.median(np.diff(days)) == 1
            ):
                return Grid("business_day", clock=clock // SECOND, timezone=stamps.zone)
            grid = Grid("day", step, offset, clock=clock // SECOND)
        return replace(grid, timezone=stamps.zone)
    moments = wall if stamps.instant is None else distinct(stamps.instant[used])
    spacing = _spacing(moments)
    if spacing is None or spacing[0] % SECOND or spacing[1] % SECOND:
        return None
    return Grid("second", spacing[0] // SECOND, spacing[1] // SECOND, timezone=stamps.zone)


def _locate(grid: Grid, stamps: Stamps) -> tuple[np.ndarray, np.ndarray]:
    """Each time's position, and whether it lies exactly there."""
    micros = stamps.instant if grid.unit == "second" and stamps.instant is not None else stamps.wall
    times = micros if stamps.integer else _times(micros)
    positions = grid.positions(times)
    return positions, grid.times(positions) == times


def _phased(grid: Grid, stamps: Stamps, used: np.ndarray) -> Grid:
    """A named grid, shifted to where most of the times lie."""
    wall = stamps.wall[used]
    if grid.unit == "integer":
        return replace(grid, offset=_commonest(wall % grid.step)[0])
    if grid.unit == "second":
        moments = wall if stamps.instant is None else stamps.instant[used]
        return replace(grid, offset=_commonest(moments // SECOND % grid.step)[0])
    grid = replace(grid, clock=_commonest(wall % DAY // SECOND)[0])
    if grid.unit == "month":
        months = _times(wall).astype("datetime64[M]")
        last = _times(wall + DAY).astype("datetime64[M]") != months
        day = np.where(last, MONTH_END, (_times(wall).astype("datetime64[D]") - months).astype(int) + 1)
        return replace(grid, offset=_commonest(months.astype(np.int64) % grid.step)[0], day=_commonest(day)[0])
    return replace(grid, offset=_commonest(wall // DAY % grid.step)[0])


def _refuse_strays(stamps: Stamps, used: np.ndarray) -> None:
    """A few times that lie further from the rest than the rest spans are typing mistakes."""
    wall = distinct(stamps.wall[used])
    if len(wall) < 8:
        return
    few = max(len(wall) // 100, 1)
    span = int(wall[-few - 1] - wall[few])
    gaps = np.diff(wall)
    limits = np.full(len(gaps), 100 * span if stamps.integer else max(span, 300 * DAY))
    if not stamps.integer:  # One late time would move the whole forecast, so it needs less to be refused.
        limits[-1] = min(limits[-1], max(300 * DAY, 20 * int(gaps[:-1].max())))
    if len(far := np.flatnonzero(gaps > limits)):
        stray, near, setting = (
            (wall[far[-1] + 1], wall[far[-1]], "until")
            if far[-1] >= few
            else (wall[far[-1]], wall[far[-1] + 1], "since")
        )
        raise NightcastError(
            f"The time {stamps.label(stray)} lies far from the rest, of which the nearest is {stamps.label(near)}. "
            f"Correct it if it is mistyped, or leave it out with `{setting}`."
        )


def _bound(text: str, setting: str, stamps: Stamps) -> int:
    """`since` or `until` as a time. A bare date as `until` takes in its whole day."""
    name = "year" if len(text) == 4 and not stamps.integer else "time"
    bound = parse_times(
        pl.DataFrame({name: [text]}), Style("integer" if stamps.integer else None, hint=stamps.day_first)
    )
    if not bound.known[0] or bound.integer != stamps.integer:
        example = "a whole number, like the data's times" if stamps.integer else "a time such as 2024-01-31"
        raise NightcastError(f"The setting {setting!r} cannot be {text!r}: give {example}.")
    time = int(bound.wall[0])
    if bound.instant is not None and stamps.zone:
        time = int(wall_clock(bound.instant, stamps.zone)[0])
    return time + (DAY - 1 if setting == "until" and not stamps.integer and ":" not in text and time % DAY == 0 else 0)


def _choose(stamps: Stamps, used: np.ndarray, source: Source) -> tuple[Grid, Grid | None]:
    """The grid to read onto, and the data's own."""
    count = len(distinct(stamps.wall[used]))
    own = infer_grid(stamps, used) if count > 1 or stamps.integer else None
    hint = source.inferred and source.inferred.grid
    if hint and (hint.unit == "integer") == stamps.integer and not source.aggregate:
        hint = replace(hint, timezone=stamps.zone)
        positions, exact = (array[used] for array in _locate(hint, stamps))
        agrees = source.frequency in (None, hint.name)
        unclear = count == 1 or (count < 4 and (own is None or own.name[0].isdigit()))
        if agrees and exact.all() and (unclear or (np.diff(distinct(positions)) == 1).any()):
            return hint, hint
    if source.frequency is None:
        if source.aggregate:
            raise NightcastError(
                f"`aggregate` needs a `frequency` to combine values into, {AGGREGATE.format('daily')}."
            )
        if own is None and count == 1:
            raise NightcastError(
                "The data has only one time, so its frequency is unknown. Check `time`, or set `frequency`."
            )
        if own is None:
            raise NightcastError(
                "The times are not evenly spaced. "
                f"Name a step and how to combine its values, {AGGREGATE.format('hourly')}."
            )
        return own, own
    named = replace(named_grid(source.frequency), timezone=stamps.zone)
    if (named.unit == "integer") != stamps.integer:
        have, fix = ("whole numbers", "set `season` instead") if stamps.integer else ("dates", "leave it out")
        raise NightcastError(f"The `frequency` is {named.name}, but the data's times are {have}; {fix}.")
    if own and own.name == named.name and not source.aggregate:
        return own, own
    if (
        own
        and count >= 8
        and own.seconds > 1.5 * named.seconds > 0
        and not (np.diff(distinct(_locate(named, stamps)[0][used])) == 1).any()
    ):
        raise NightcastError(
            f"The `frequency` is {named.name}, but the data is {own.name}. Correct it, or leave it out."
        )
    if source.aggregate:
        if named.unit == "second" and stamps.instant is not None:  # Steps start on the local clock's hours.
            named = replace(named, offset=int((stamps.instant - stamps.wall)[used][0]) // SECOND % named.step)
        return (own if own and own.name == named.name and own.unit != "second" else named), own
    if (
        own
        and (own.seconds or own.step) < 0.7 * (named.seconds or named.step)
        and _locate(_phased(named, stamps, used), stamps)[1][used].mean() < ON_GRID
    ):
        raise NightcastError(
            f"The `frequency` is {named.name}, but the data is {own.name}. Set `aggregate` to combine each step's "
            "values, as in --aggregate mean or --aggregate sum, or leave `frequency` out."
        )
    return _phased(named, stamps, used), own


def timeline_of(stamps: Stamps, source: Source, notes: list[str]) -> Timeline:
    later = (
        stamps.known & (stamps.wall > _bound(source.until, "until", stamps))
        if source.until
        else ~np.ones_like(stamps.known)
    )
    wanted = stamps.known & ~later
    if source.since:
        wanted &= stamps.wall >= _bound(source.since, "since", stamps)
    if not wanted.any():
        first, last = (stamps.label(edge(stamps.wall[stamps.known])) for edge in (np.min, np.max))
        raise NightcastError(f"`since` and `until` leave none of the data, which runs from {first} to {last}.")
    _refuse_strays(stamps, wanted)
    grid, own = _choose(stamps, wanted, source)
    position, exact = _locate(grid, stamps)
    moment = stamps.wall if stamps.instant is None else stamps.instant
    parts = None
    if source.aggregate:
        exact[:] = True
        if own and own.name != grid.name and (parts := _parts(grid, own, stamps, wanted, position)):
            wanted = wanted & _whole_steps(grid, parts, wanted, position, notes)
    elif grid.unit == "month" and not exact[wanted].all():
        exact = _locate(replace(grid, step=1, offset=0), stamps)[0] % grid.step == grid.offset
        notes.append(
            f"Dates vary within their months; each counts as its month's, like {grid.label(position[wanted].max())}."
        )
    return Timeline(grid, position, moment, wanted & exact, later & exact, wanted & ~exact, parts)


def _parts(grid: Grid, own: Grid, stamps: Stamps, used: np.ndarray, position: np.ndarray) -> Parts | None:
    """None if the data leaves out many of its own steps, as events and opening hours do."""
    fine = _locate(own, stamps)[0]
    if len(distinct(fine[used])) < ON_GRID * np.ptp(fine[used]):
        return None
    times = own.times if grid.unit == "second" else own.local_times
    beside = np.where(used, fine, fine[used][0])
    before, after = (grid.positions(times(beside + side)) == position for side in (-1, 1))
    return Parts(fine, before, after)


def _whole_steps(grid: Grid, parts: Parts, used: np.ndarray, position: np.ndarray, notes: list[str]) -> np.ndarray:
    """Leave out a first or last step that the data covers only in part: its sum or mean would mislead."""
    first, last = (np.flatnonzero(used)[edge(parts.position[used])] for edge in (np.argmin, np.argmax))
    partial = sorted({int(position[code]) for code, cut in ((first, parts.before), (last, parts.after)) if cut[code]})
    keep = ~np.isin(position, partial)
    if not keep[used].any():
        raise NightcastError(f"The data does not cover one whole {grid.name} step; choose a finer `frequency`.")
    notes += [f"Left out the step {grid.label(edge)}, which the data covers only in part." for edge in partial]
    return keep
