"""Finds the grid that times lie on, from the gaps between them."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.grid import MONTH_END, Grid
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.parsed import DAY, SECOND, ParsedTimes

ON_GRID = 0.9  # The share of times that must lie on a grid for it to be the data's.


MIN_GAPS = 10  # With no more gaps than this, every time must keep to the step.
MAX_STEPS_APART = 20  # Times that usually lie further apart than so many steps are irregular.
SHORTEST_MONTH = 28  # Days.
MAX_DAY_DRIFT = 10  # Dates that are whole weeks apart are monthly only if they keep to so many days of the month.


def commonest(values: np.ndarray, count: int = 1) -> list[int]:
    kinds, counts = np.unique(values, return_counts=True)
    return kinds[np.argsort(-counts, kind="stable")[:count]].tolist()


def _spacing(units: np.ndarray) -> tuple[int, int] | None:
    """The longest common step, and its offset, that nearly all of the sorted, distinct numbers keep to."""
    gaps = np.diff(units)
    if not len(gaps):
        return 1, 0
    divisor = int(np.gcd.reduce(gaps))
    for step in sorted(commonest(gaps, 3), reverse=True):
        offset = commonest(units % step)[0]
        if step == divisor or (len(gaps) > MIN_GAPS and np.mean(units % step == offset) >= ON_GRID):
            return step, offset
    if np.median(gaps) > MAX_STEPS_APART * divisor:
        return None
    return divisor, int(units[0] % divisor)


def _datetimes(micros: np.ndarray) -> np.ndarray:
    return micros.view("datetime64[us]")


def _month_grid(days: np.ndarray, clock: int) -> Grid | None:
    """A grid of months, if no month has two of the days and they are not simply some weeks apart."""
    dates = days.astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    if np.mean(np.diff(months).astype(int) > 0) < ON_GRID or np.median(np.diff(days)) < SHORTEST_MONTH:
        return None
    day = (dates - months).astype(int) + 1
    day[(dates + 1).astype("datetime64[M]") != months] = MONTH_END
    if np.ptp(day):  # The day of the month varies.
        gaps = np.diff(days)
        keeps_to_weeks = not (gaps % 7).any() and (np.ptp(gaps) == 0 or np.ptp(day) > MAX_DAY_DRIFT)
        if len(days) < 3 or keeps_to_weeks:
            return None
    step, offset = _spacing(distinct(months.astype(np.int64))) or (1, 0)
    return Grid("month", step, offset, commonest(day)[0], clock)


def _day_grid(days: np.ndarray, clock: int) -> Grid:
    """A grid of days, or of business days if three weeks, or two whole ones, show no weekend."""
    step, offset = _spacing(days) or (1, 0)
    weeks = distinct((days + 3) // 7)  # Day 0 was a Thursday.
    only_weekdays = np.is_busday(days.astype("datetime64[D]")).all()
    if step == 1 and only_weekdays and (len(weeks) > 2 or len(days) == 10) and np.median(np.diff(days)) == 1:
        return Grid("business_day", clock=clock)
    return Grid("day", step, offset, clock=clock)


def infer_grid(parsed: ParsedTimes, used: np.ndarray) -> Grid | None:
    """The grid of at least two different times, or None if they are irregular."""
    wall = distinct(parsed.wall[used])
    if parsed.integer:
        return Grid("integer", *(_spacing(wall) or (1, 0)))
    clock = commonest(wall % DAY)[0]
    if np.mean(wall % DAY == clock) >= ON_GRID and len(days := distinct(wall // DAY)) > 1:
        grid = _month_grid(days, clock // SECOND) or _day_grid(days, clock // SECOND)
        return replace(grid, timezone=parsed.zone)
    moments = wall if parsed.instant is None else distinct(parsed.instant[used])
    spacing = _spacing(moments)
    if spacing is None or spacing[0] % SECOND or spacing[1] % SECOND:
        return None
    return Grid("second", spacing[0] // SECOND, spacing[1] // SECOND, timezone=parsed.zone)


def on_its_clock(grid: Grid, parsed: ParsedTimes) -> np.ndarray:
    """The times as the grid counts them: instants if it is finer than a day, otherwise the wall clock's."""
    return parsed.instant if grid.unit == "second" and parsed.instant is not None else parsed.wall


def locate(grid: Grid, parsed: ParsedTimes) -> tuple[np.ndarray, np.ndarray]:
    """Each time's position, and whether it lies exactly there."""
    micros = on_its_clock(grid, parsed)
    times = micros if parsed.integer else _datetimes(micros)
    positions = grid.positions(times)
    return positions, grid.times(positions) == times


def aligned_to_times(grid: Grid, parsed: ParsedTimes, used: np.ndarray) -> Grid:
    """A named grid, shifted to where most of the times lie."""
    wall = parsed.wall[used]
    if grid.unit == "integer":
        return replace(grid, offset=commonest(wall % grid.step)[0])
    if grid.unit == "second":
        moments = wall if parsed.instant is None else parsed.instant[used]
        return replace(grid, offset=commonest(moments // SECOND % grid.step)[0])
    grid = replace(grid, clock=commonest(wall % DAY // SECOND)[0])
    if grid.unit == "month":
        months = _datetimes(wall).astype("datetime64[M]")
        last = _datetimes(wall + DAY).astype("datetime64[M]") != months
        day = np.where(last, MONTH_END, (_datetimes(wall).astype("datetime64[D]") - months).astype(int) + 1)
        return replace(grid, offset=commonest(months.astype(np.int64) % grid.step)[0], day=commonest(day)[0])
    return replace(grid, offset=commonest(wall // DAY % grid.step)[0])
