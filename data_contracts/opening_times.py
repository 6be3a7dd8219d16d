"""The hours and weekdays at which a series is closed: it never has a value then, though it has at other times."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.grid import DAY, WEEK, Grid
from nightcast.data_contracts.panel import Panel

MIN_CYCLES = 3
CHANCE = 1e-3  # The most that gaps at random may have of looking like a closure.
FULLEST = 0.98
WEEKDAYS = ("Mondays", "Tuesdays", "Wednesdays", "Thursdays", "Fridays", "Saturdays", "Sundays")


def steps_per_week(grid: Grid) -> int:
    """0 on a grid that has no times of the week."""
    divides_a_day = grid.unit in ("second", "day") and DAY % grid.seconds == 0
    return round(WEEK / grid.seconds) if divides_a_day else 0


def phases(grid: Grid, positions: np.ndarray) -> np.ndarray:
    """The steps since Monday began, on the local clock."""
    seconds = grid.local_times(positions).astype("datetime64[s]").astype(np.int64)
    return (seconds + 3 * DAY) % WEEK // round(grid.seconds)  # Day 0 was a Thursday.


def is_open(grid: Grid, closed: Sequence[int], positions: np.ndarray) -> np.ndarray:
    if not (closed and len(positions)):
        return np.ones(len(positions), bool)
    first = positions.min()
    return ~np.isin(phases(grid, np.arange(first, positions.max() + 1)), closed)[positions - first]


def _never_seen(seen: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """From [series, phases] counts of values, and of the steps that could have had one."""
    fill = seen.sum(axis=1) / np.maximum((chances * (seen > 0)).sum(axis=1), 1)
    # Each open phase has one value by definition, which is no evidence of how full the others should be.
    least = (seen > 0).sum(axis=1) / np.maximum(chances.sum(axis=1), 1)
    gaps = 1 - np.where(seen.sum(axis=1) > (seen > 0).sum(axis=1), np.minimum(fill, FULLEST), least)
    return (seen == 0) & (chances >= MIN_CYCLES) & (gaps[:, None] ** chances * seen.shape[1] < CHANCE)


def closed_phases(grid: Grid, seen: np.ndarray, first: int) -> np.ndarray:
    """[series, steps of a week], from which of [series, steps] have a value. The first step is at position `first`."""
    count, of_step = steps_per_week(grid), phases(grid, first + np.arange(seen.shape[1]))
    running = np.maximum.accumulate(seen, axis=1) & np.maximum.accumulate(seen[:, ::-1], axis=1)[:, ::-1]
    cells = np.arange(len(seen))[:, None] * count + of_step
    weekly = [np.bincount(cells[mask], minlength=len(seen) * count).reshape(-1, count) for mask in (seen, running)]
    daily = [counts.reshape(len(seen), 7, -1).sum(axis=1) for counts in weekly]
    return _never_seen(*weekly) | np.tile(_never_seen(*daily), 7)


def _lacks_a_phase(panel: Panel, end: int, count: int) -> np.ndarray:
    """In its last weeks. Any other series has been open at every time of the week, and needs no closer look."""
    lacks, width = np.ones(len(panel), bool), MIN_CYCLES * count
    of_step = phases(panel.grid, np.arange(end - width, end))
    if np.array_equal(of_step, (of_step[0] + np.arange(width)) % count):  # Unless the clocks have changed.
        for rows, block in panel.blocks(width):
            lacks[rows] = np.isnan(block).reshape(len(rows), MIN_CYCLES, count).all(axis=1).any(axis=1)
    return lacks


def closed_ahead(panel: Panel, gappy: np.ndarray, horizon: int, known: Sequence[int]) -> np.ndarray | None:
    """[series, horizon]. A history too short to show its closures has the `known` phases, if it has no value then."""
    if not (count := steps_per_week(panel.grid)):
        return None
    closed, suspects = np.zeros((len(panel), horizon), bool), (gappy | bool(known)) & (panel.lengths > 0)
    for end in np.unique(panel.ends[suspects]).tolist():
        group, ahead = np.flatnonzero(suspects & (panel.ends == end)), phases(panel.grid, end + np.arange(horizon))
        group = group[_lacks_a_phase(panel.take(group), end, count)]
        for rows, block in panel.take(group).blocks():
            seen, first = ~np.isnan(block), end - block.shape[1]
            found = closed_phases(panel.grid, seen, first)
            if known:
                as_known = np.isin(np.arange(count), known)
                found |= as_known & ~seen[:, as_known[phases(panel.grid, np.arange(first, end))]].any(axis=1)[:, None]
            closed[group[rows]] = found[:, ahead]
    return closed if closed.any() else None


def as_ranges(steps: Sequence[int]) -> tuple[tuple[int, int], ...]:
    runs = np.split(steps, np.flatnonzero(np.diff(steps) > 1) + 1) if len(steps) else []
    return tuple((int(run[0]), int(run[-1]) + 1) for run in runs)


def in_words(grid: Grid, closed: Sequence[int]) -> str:
    """As in "Sundays, and from 18:00 to 09:00"."""
    week = np.isin(np.arange(steps_per_week(grid)), closed).reshape(7, -1)
    days = week.all(axis=1)
    hours, parts = week[~days].all(axis=0), [" and ".join(np.array(WEEKDAYS)[days])]

    def clock(step: int) -> str:
        return "{:02}:{:02}".format(*divmod((step * grid.step + grid.offset % grid.step) // 60, 60))

    shuts, opens = (np.flatnonzero(state & ~np.roll(state, 1)) for state in (hours, ~hours))
    opens = np.roll(opens, -int(len(opens) and opens[0] < shuts[0]))
    parts += [f"from {clock(a)} to {clock(b)}" for a, b in zip(shuts[:3].tolist(), opens.tolist(), strict=False)]
    if len(shuts) > 3 or (week[~days] & ~hours).any():
        parts.append("at some other times" if any(parts) else "at some times of the week")
    return ", and ".join(filter(None, parts))
