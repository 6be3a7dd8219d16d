"""What a step without a row means: zero, unknown, or that the place was closed."""

from collections.abc import Iterator

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.opening_times import closed_phases, is_open, phases, steps_per_week
from nightcast.models.arrays import spread_rows
from nightcast.tasks.ingest.arrays import each_cell
from nightcast.tasks.ingest.values.extents import Extents

MANY_ABSENT, MANY_GAPS = 0.15, 5  # The share of steps, and the number of stretches.
SCATTERED = 0.08  # The least share of rows that a gap follows.
RHYTHM = 0.9  # The share of rows that are whole intervals apart, as samples on every third day are.
PERSISTENCE, MIN_PAIRS = 0.7, 10  # The correlation of neighbouring values. Occasional sales have less.
FAR_FROM_ZERO = 4  # Deviations. In a series that stays further off, a step of zero is not to be expected.
MOST_RETURNS = 0.1  # A series with more negative values than this share is no quantity.
SAMPLE_SERIES = 2000
MAX_STEPS = 1_000_000  # The last so many show the opening times.


def closed_times(grid: Grid, extents: Extents, filled: np.ndarray, known: tuple[int, ...]) -> tuple[int, ...]:
    """The steps of the week at which no series has a row. Those `known` from earlier data stay until one has."""
    if not steps_per_week(grid) or not len(filled) or (filled.all() and not known):
        return ()
    end = int(extents.ends.max())
    first = max(int(extents.starts[extents.spans > 0].min()), end - MAX_STEPS)
    seen = np.zeros(end - first, bool)
    for positions, cells in _cells(extents):
        seen[positions[filled[cells] & (positions >= first)] - first] = True
    closed = closed_phases(grid, seen[None], first)[0]
    closed[[phase for phase in known if phase < len(closed)]] = True
    closed[phases(grid, first + np.flatnonzero(seen))] = False
    return tuple(np.flatnonzero(closed).tolist())


def _cells(extents: Extents) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    return ((extents.starts[key] + step, extents.offsets[key] + step) for key, step in each_cell(extents.spans))


def fill_with_zeros(
    values: np.ndarray,
    filled: np.ndarray,
    grid: Grid,
    extents: Extents,
    closed: tuple[int, ...],
    targets: int,
    end: int,
) -> None:
    """In place, up to the position `end`. Covariates carry on from the last row, or a gap would give the zero away."""
    for positions, cells in _cells(extents):
        absent = ~filled[cells] & (positions < end) & is_open(grid, closed, positions)
        values[:targets, cells[absent]] = 0
        if len(values) > targets:
            last_row = np.maximum.accumulate(cells * (filled[cells] | np.isin(cells, extents.offsets)))
            values[targets:, cells[absent]] = values[targets:, last_row[absent]]


def _could_be_sales(steps: np.ndarray, has_row: np.ndarray) -> bool:
    """Not if the rows keep a rhythm or lack only a few stretches, nor if the values behave like measurements."""
    apart, values = np.diff(np.flatnonzero(has_row)), steps[np.isfinite(steps)]
    if not (len(values) and len(apart)) or np.mean(apart > 1) < SCATTERED:
        return False
    if len(apart) >= MIN_PAIRS and np.median(apart) > 1 and np.mean(apart % np.median(apart) == 0) >= RHYTHM:
        return False
    changes = np.diff(np.where(np.isfinite(steps), steps, np.nan))
    changes = changes[~np.isnan(changes)]
    is_smooth = len(changes) >= MIN_PAIRS and np.square(changes).mean() < 2 * (1 - PERSISTENCE) * values.var()
    return not (is_smooth or np.mean(values < 0) > MOST_RETURNS or 0 < FAR_FROM_ZERO * values.std() < values.min())


def refuse_doubt(target: np.ndarray, filled: np.ndarray, grid: Grid, extents: Extents, closed: tuple[int, ...]) -> None:
    """A table with many scattered absent rows and never a zero may be one of sales, or of readings with gaps."""
    if filled.all() or not target.all():
        return
    steps = absent = gaps = 0
    for key in spread_rows(len(extents.spans), SAMPLE_SERIES).tolist():
        cells, first = extents.offsets[key] + np.arange(extents.spans[key]), int(extents.starts[key])
        if steps_per_week(grid) and not filled[cells].all():
            own = np.flatnonzero(closed_phases(grid, filled[cells][None], first)[0]).tolist()
            cells = cells[is_open(grid, (*closed, *own), first + np.arange(len(cells)))]
        has_row = np.trim_zeros(filled[cells], "b")
        steps += len(has_row)
        if _could_be_sales(target[cells].astype(np.float64), has_row):
            absent += int(np.count_nonzero(~has_row))
            gaps += int(np.count_nonzero(has_row[1:] & ~has_row[:-1]))
    if absent >= MANY_ABSENT * steps and gaps >= MANY_GAPS:
        raise NightcastError(
            f"{absent / steps:.0%} of the {grid.name} steps have no row, and no value is zero. Say what a step without "
            "a row means with `absent`: --absent zero if nothing was sold or counted then, or --absent missing if it "
            "was not measured."
        )
