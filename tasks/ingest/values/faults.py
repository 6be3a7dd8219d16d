"""Rows that do not fit the grid: too thinly spread, between its steps, or in conflict."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import check_size
from nightcast.tasks.ingest.observations import ObservationStream
from nightcast.tasks.ingest.time.frequency import AGGREGATE_EXAMPLE
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.aggregation import Aggregator
from nightcast.tasks.ingest.values.extents import Extents
from nightcast.tasks.ingest.values.gridded import Fault, GriddedValues

SPARSE_CELLS = 10_000_000  # Past this many steps, at least one in MAX_SPARSENESS must have a row.
MAX_SPARSENESS = 100


def check_spread(extents: Extents, grid: Grid, ids: Sequence[str], columns: int, copies: int) -> None:
    total, count = extents.cells, extents.rows
    if total * columns > SPARSE_CELLS and total > MAX_SPARSENESS * count:
        key = int(extents.spans.argmax())
        first, last = (grid.label(int(extents.starts[key]) + step) for step in (0, int(extents.spans[key]) - 1))
        raise NightcastError(
            f"{count:,} rows would be spread over {total:,} {grid.name} steps, past the limit of {MAX_SPARSENESS} "
            f"steps a row: {ids[key]!r} runs from {first} to {last}. Correct a mistyped time, set `since` or `until`, "
            f"or choose longer steps, {AGGREGATE_EXAMPLE.format('daily')}."
        )
    check_size(total * copies)


def refuse_mixed_calendars(gridded: GriddedValues, filled: np.ndarray) -> None:
    """Weekly series that start on different days make a daily grid together, though none of them is daily."""
    rows, keys = np.count_nonzero(filled), np.count_nonzero(gridded.spans)
    has_enough_rows, has_many_holes = rows > 4 * keys, rows < 0.6 * len(filled)
    # Fewer neighbouring rows than series can all be one series' end beside the next one's start.
    if keys > 1 and has_enough_rows and has_many_holes and np.count_nonzero(filled[1:] & filled[:-1]) < keys:
        raise NightcastError(
            f"The series keep different calendars: together their times are {gridded.grid.name}, but no series has two "
            f"such steps in a row. Name their frequency to line them up, {AGGREGATE_EXAMPLE.format('weekly')}."
        )


def off_grid(observations: ObservationStream, timeline: Timeline, parsed: ParsedTimes) -> list[Fault]:
    if not timeline.off_grid.any():
        return []
    found: dict[int, list[int]] = {}  # Each key's number of such rows, and the first one's time.
    for rows in observations():
        rows = rows.where(timeline.off_grid[rows.time] & ~np.isnan(rows.values).all(axis=0))
        for key, first, count in zip(*np.unique(rows.series, return_index=True, return_counts=True), strict=True):
            found.setdefault(int(key), [0, parsed.wall[rows.time[first]]])[0] += int(count)
    return [
        Fault("off_grid", key, None, count, f"{parsed.label(time)} is not on the {timeline.grid.name} grid")
        for key, (count, time) in found.items()
    ]


def conflicts(aggregator: Aggregator, names: Sequence[str]) -> list[Fault]:
    faults, label = [], cache(aggregator.timeline.grid.label)
    for (column, key), (times, position, low, high) in aggregator.conflicts.items():
        values = f"both {low:.15g} and {high:.15g}" if column < aggregator.numbers else "two levels"
        example = f"{names[column]} is {values} at {label(position)}"
        faults.append(Fault("conflicts", key, column if column < aggregator.targets else None, times, example))
    return faults
