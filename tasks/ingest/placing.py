"""Puts rows in their places on the grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import check_size
from nightcast.tasks.ingest.frequency import AGGREGATE, Timeline
from nightcast.tasks.ingest.repeats import Repeats
from nightcast.tasks.ingest.rows import Passes, Rows, Spool, cells_of
from nightcast.tasks.ingest.stamps import Stamps

SPARSE_CELLS = 10_000_000  # Past this many steps, at least one in MAX_SPARSENESS must have a row.
MAX_SPARSENESS = 100


@dataclass(frozen=True)
class Fault:
    """Cells of one series that break the contract. `column` is None if the fault concerns its rows."""

    kind: str
    key: int
    column: int | None
    count: int
    example: str


@dataclass
class Placed:
    """Key k has `spans[k]` steps from position `starts[k]`, at `values[:, offsets[k]:]`. A key may have none."""

    grid: Grid
    values: np.ndarray  # [columns, cells]
    offsets: np.ndarray
    starts: np.ndarray
    spans: np.ndarray
    faults: list[Fault] = field(default_factory=list)


def _scatter(
    passes: Passes, grid: Grid, ids: Sequence[str], columns: int, copies: int
) -> tuple[Placed, np.ndarray, int]:
    """The rows in place, which cells have one, and the number of rows."""
    first, last, count = np.full(len(ids), 2**62), np.full(len(ids), -(2**62)), 0
    for rows in passes():
        np.minimum.at(first, rows.series, rows.time)
        np.maximum.at(last, rows.series, rows.time)
        count += len(rows.time)
    spans = np.where(last >= first, last - first + 1, 0)
    total = int(spans.sum(dtype=np.float64))
    if total * columns > SPARSE_CELLS and total > MAX_SPARSENESS * count:
        longest = int(spans.argmax())
        raise NightcastError(
            f"{count:,} rows would be spread over {total:,} {grid.name} steps, "
            f"past the limit of {MAX_SPARSENESS} steps "
            f"a row: {ids[longest]!r} runs from {grid.label(first[longest])} to {grid.label(last[longest])}. Correct a "
            f"mistyped time, set `since` or `until`, or choose longer steps, {AGGREGATE.format('daily')}."
        )
    check_size(total * copies)
    offsets = spans.cumsum() - spans
    values, filled = np.full((columns, total), np.nan, dtype=np.float32), np.zeros(total, dtype=bool)
    for rows in passes():
        cells = (offsets - first).take(rows.series)
        cells += rows.time
        filled[cells] = True
        for target, column in zip(values, rows.values, strict=True):
            target[cells] = column
    return Placed(grid, values, offsets, np.where(spans > 0, first, 0), spans), filled, count


def _refuse_mixed_calendars(placed: Placed, filled: np.ndarray) -> None:
    """Weekly series that start on different days make a daily grid together, though none of them is daily."""
    rows, keys = np.count_nonzero(filled), np.count_nonzero(placed.spans)
    if keys > 1 and 4 * keys < rows < 0.6 * len(filled) and np.count_nonzero(filled[1:] & filled[:-1]) < keys:
        raise NightcastError(
            f"The series keep different calendars: together their times are {placed.grid.name}, but no series has two "
            f"such steps in a row. Name their frequency to line them up, {AGGREGATE.format('weekly')}."
        )


def _off_grid(passes: Passes, timeline: Timeline, stamps: Stamps) -> list[Fault]:
    found: dict[int, list[int]] = {}
    for rows in passes() if timeline.off_grid.any() else ():
        rows = rows.where(timeline.off_grid[rows.time] & ~np.isnan(rows.values).all(axis=0))
        for key, first, count in zip(*np.unique(rows.series, return_index=True, return_counts=True), strict=True):
            found.setdefault(int(key), [0, stamps.wall[rows.time[first]]])[0] += int(count)
    return [
        Fault("off_grid", key, None, count, f"{stamps.label(time)} is not on the {timeline.grid.name} grid")
        for key, (count, time) in found.items()
    ]


def place(
    passes: Passes,
    stamps: Stamps,
    timeline: Timeline,
    ids: Sequence[str],
    names: Sequence[str],
    repeats: Repeats,
    ahead: np.ndarray,
    notes: list[str],
) -> Placed:
    """Place rows of the columns `names`. Those marked `ahead` are known in the future, so `until` does not cut them."""
    source, grid = repeats.source, timeline.grid
    keep = timeline.wanted | timeline.later if ahead.any() else timeline.wanted

    def wanted() -> Iterator[Rows]:
        for rows in passes():
            rows = rows if keep.all() else rows.where(keep[rows.time])
            if ahead.any() and timeline.later.any():
                rows = rows._replace(values=np.where(~ahead[:, None] & timeline.later[rows.time], np.nan, rows.values))
            yield rows

    def located() -> Iterator[Rows]:
        return (rows._replace(time=timeline.position.take(rows.time)) for rows in wanted())

    copies = max(repeats.targets, 1) * (1 + len(names) - repeats.targets)
    placed, filled, count = _scatter(located, grid, ids, len(names), copies)
    if not source.frequency:
        _refuse_mixed_calendars(placed, filled)
    if 0 < (share := np.count_nonzero(filled) / max(len(filled), 1)) < 0.25 and not source.frequency:
        notes.append(
            f"Only {share:.0%} of the {grid.name} steps have a row; `frequency` and `aggregate` lengthen them."
        )
    if np.count_nonzero(filled) == count and not source.aggregate:
        repeats.sentinels.clear(placed.values[: repeats.numbers], placed.offsets[placed.spans > 0])
    else:
        del placed, filled
        with Spool() as spool:
            for rows in repeats.settled(wanted, count * len(names)):
                spool.add(rows)
            placed = _scatter(spool, grid, ids, len(names), copies)[0]
    label = cache(grid.label)
    for (column, key), (times, position, low, high) in repeats.conflicts.items():
        values = f"both {low:.7g} and {high:.7g}" if column < repeats.numbers else "two levels"
        example = f"{names[column]} is {values} at {label(position)}"
        placed.faults.append(Fault("conflicts", key, column if column < repeats.targets else None, times, example))
    placed.faults += _off_grid(passes, timeline, stamps)
    return placed


def lengthened(placed: Placed, spans: np.ndarray) -> Placed:
    """The same values, with room for `spans` steps per key."""
    check_size(int(spans.sum()) * len(placed.values))
    offsets = spans.cumsum() - spans
    values = np.full((len(placed.values), spans.sum()), np.nan, dtype=np.float32)
    for key, step in cells_of(placed.spans):
        values[:, offsets[key] + step] = placed.values[:, placed.offsets[key] + step]
    return replace(placed, values=values, offsets=offsets, spans=spans)
