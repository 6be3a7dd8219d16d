"""Whether a log covers the whole of its first and last steps. One that it covers in part would pass for a slump."""

import numpy as np

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.opening_times import phases, steps_per_week

UNUSUAL = 0.05  # A step is cut short if at most this share of the others fall silent as early,
MATERIAL = 0.03  # and they have at least this share of their times in the stretch that it lacks.
MIN_ALIKE = 3


def cut_steps(grid: Grid, micros: np.ndarray, position: np.ndarray) -> list[int]:
    """From a log's different times, on the grid's own clock, and their positions."""
    first, last = int(position.min()), int(position.max())
    if last - first < 2 or last - first > 100 * len(position):
        return []
    index, cut = position - first, []
    edges = _edges(grid, np.arange(first, last + 2))
    alike = phases(grid, np.arange(first, last + 1)) if steps_per_week(grid) else np.zeros(last - first + 1, int)
    for step, margins in ((0, micros - edges[index]), (last - first, edges[index + 1] - micros)):
        silent = np.full(len(alike), np.iinfo(np.int64).max)  # How long each step has no row, at this side.
        np.minimum.at(silent, index, margins)
        others = np.ones(len(alike), bool)
        others[[0, -1]] = False
        if (others & (alike == alike[step])).sum() >= MIN_ALIKE:  # A Saturday may close earlier than other days.
            others &= alike == alike[step]
        lacking = margins[others[index]] < silent[step]
        if len(lacking) and np.mean(silent[others] >= silent[step]) <= UNUSUAL and lacking.mean() >= MATERIAL:
            cut.append(first + step)
    return cut


def _edges(grid: Grid, positions: np.ndarray) -> np.ndarray:
    times = grid.times(positions)
    if grid.unit in ("month", "day", "business_day"):
        times = times.astype("datetime64[M]" if grid.unit == "month" else "datetime64[D]").astype("datetime64[us]")
    return times.astype(np.int64)
