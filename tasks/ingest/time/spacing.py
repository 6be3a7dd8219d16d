"""Finds the grid that times lie on, from the gaps between them."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.grid import MONTH_END, Grid
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.parsed import DAY, SECOND, ParsedTimes

ON_GRID = 0.9  # The share of times that must lie on a grid for it to be the data's.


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
        if step == divisor or (len(gaps) > 10 and np.mean(units % step == offset) >= ON_GRID):
            return step, offset
    return (divisor, int(units[0] % divisor)) if np.median(gaps) <= 20 * divisor else None


def _datetimes(micros: np.ndarray) -> np.ndarray:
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
    return Grid("month", step, offset, commonest(day)[0], clock)


def _only_weekdays(days: np.ndarray) -> bool:
    return bool(np.is_busday(days.astype("datetime64[D]")).all())


def infer_grid(parsed: ParsedTimes, used: np.ndarray) -> Grid | None:
    """The grid of at least two different times, or None if they are irregular."""
    wall = distinct(parsed.wall[used])
    if parsed.integer:
        return Grid("integer", *(_spacing(wall) or (1, 0)))
    clock = commonest(wall % DAY)[0]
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
                return Grid("business_day", clock=clock // SECOND, timezone=parsed.zone)
            grid = Grid("day", step, offset, clock=clock // SECOND)
        return replace(grid, timezone=parsed.zone)
    moments = wall if parsed.instant is None else distinct(parsed.instant[used])
    spacing = _spacing(moments)
    if spacing is None or spacing[0] % SECOND or spacing[1] % SECOND:
        return None
    return Grid("second", spacing[0] // SECOND, spacing[1] // SECOND, timezone=parsed.zone)


def locate(grid: Grid, parsed: ParsedTimes) -> tuple[np.ndarray, np.ndarray]:
    """Each time's position, and whether it lies exactly there."""
    micros = parsed.instant if grid.unit == "second" and parsed.instant is not None else parsed.wall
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
