"""Puts rows in their places on the grid."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.reading import Note
from nightcast.tasks.ingest.arrays import each_cell
from nightcast.tasks.ingest.observations import Observations, ObservationStream, Spool
from nightcast.tasks.ingest.time.frequency import AGGREGATE_EXAMPLE
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.aggregation import Aggregator

SPARSE_CELLS = 10_000_000  # Past this many steps, at least one in MAX_SPARSENESS must have a row.
MAX_SPARSENESS = 100
FEW_ROWS = 0.25  # The share of steps with a row below which longer steps are suggested.
FAR_POSITION = 2**62  # Beyond any real one.


@dataclass(frozen=True)
class Fault:
    """Cells of one series that break the contract. `column` is None if the fault concerns its rows."""

    kind: str
    key: int
    column: int | None
    count: int
    example: str


@dataclass
class GriddedValues:
    """Key k has `spans[k]` steps from position `starts[k]`, at `values[:, offsets[k]:]`. A key may have none."""

    grid: Grid
    values: np.ndarray  # [columns, cells]
    offsets: np.ndarray
    starts: np.ndarray
    spans: np.ndarray
    faults: list[Fault] = field(default_factory=list)


def _scatter(
    observations: ObservationStream, grid: Grid, ids: Sequence[str], columns: int, copies: int
) -> tuple[GriddedValues, np.ndarray, int]:
    """The rows in place, which cells have one, and the number of rows."""
    first, last, count = np.full(len(ids), FAR_POSITION), np.full(len(ids), -FAR_POSITION), 0
    for rows in observations():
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
            f"mistyped time, set `since` or `until`, or choose longer steps, {AGGREGATE_EXAMPLE.format('daily')}."
        )
    check_size(total * copies)
    offsets = spans.cumsum() - spans
    values, filled = np.full((columns, total), np.nan, dtype=np.float32), np.zeros(total, dtype=bool)
    for rows in observations():
        cells = (offsets - first).take(rows.series)
        cells += rows.time
        filled[cells] = True
        for target, column in zip(values, rows.values, strict=True):
            target[cells] = column
    return GriddedValues(grid, values, offsets, np.where(spans > 0, first, 0), spans), filled, count


def _refuse_mixed_calendars(gridded: GriddedValues, filled: np.ndarray) -> None:
    """Weekly series that start on different days make a daily grid together, though none of them is daily."""
    rows, keys = np.count_nonzero(filled), np.count_nonzero(gridded.spans)
    has_enough_rows, has_many_holes = rows > 4 * keys, rows < 0.6 * len(filled)
    # Fewer neighbouring rows than series can all be one series' end beside the next one's start.
    if keys > 1 and has_enough_rows and has_many_holes and np.count_nonzero(filled[1:] & filled[:-1]) < keys:
        raise NightcastError(
            f"The series keep different calendars: together their times are {gridded.grid.name}, but no series has two "
            f"such steps in a row. Name their frequency to line them up, {AGGREGATE_EXAMPLE.format('weekly')}."
        )


def _off_grid(observations: ObservationStream, timeline: Timeline, parsed: ParsedTimes) -> list[Fault]:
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


def put_on_grid(
    observations: ObservationStream,
    parsed: ParsedTimes,
    timeline: Timeline,
    ids: Sequence[str],
    names: Sequence[str],
    aggregator: Aggregator,
    ahead: np.ndarray,
    notes: list[Note],
) -> GriddedValues:
    """Place rows of the columns `names`. Those marked `ahead` are known in the future, so `until` does not cut them."""
    source, grid = aggregator.source, timeline.grid
    keep = timeline.wanted | timeline.later if ahead.any() else timeline.wanted

    def wanted() -> Iterator[Observations]:
        for rows in observations():
            if not keep.all():
                rows = rows.where(keep[rows.time])
            if ahead.any() and timeline.later.any():
                rows = rows._replace(values=np.where(~ahead[:, None] & timeline.later[rows.time], np.nan, rows.values))
            yield rows

    def located() -> Iterator[Observations]:
        return (rows._replace(time=timeline.position.take(rows.time)) for rows in wanted())

    # A panel repeats each covariate for each target.
    copies = max(aggregator.targets, 1) * (1 + len(names) - aggregator.targets)
    gridded, filled, count = _scatter(located, grid, ids, len(names), copies)
    if not source.frequency:
        _refuse_mixed_calendars(gridded, filled)
        if 0 < (share := np.count_nonzero(filled) / max(len(filled), 1)) < FEW_ROWS:
            advice = "`frequency` and `aggregate` lengthen them"
            notes.append(Note(f"Only {share:.0%} of the {grid.name} steps have a row; {advice}."))
    if np.count_nonzero(filled) == count and not source.aggregate:
        aggregator.sentinels.clear(gridded.values[: aggregator.numbers], gridded.offsets[gridded.spans > 0])
    else:
        del gridded, filled
        with Spool() as spool:
            for rows in aggregator.settled(wanted, count * len(names)):
                spool.add(rows)
            gridded = _scatter(spool, grid, ids, len(names), copies)[0]
    gridded.faults += _conflicts(aggregator, names) + _off_grid(observations, timeline, parsed)
    return gridded


def _conflicts(aggregator: Aggregator, names: Sequence[str]) -> list[Fault]:
    faults, label = [], cache(aggregator.timeline.grid.label)
    for (column, key), (times, position, low, high) in aggregator.conflicts.items():
        values = f"both {low:.7g} and {high:.7g}" if column < aggregator.numbers else "two levels"
        example = f"{names[column]} is {values} at {label(position)}"
        faults.append(Fault("conflicts", key, column if column < aggregator.targets else None, times, example))
    return faults


def with_spans(gridded: GriddedValues, spans: np.ndarray) -> GriddedValues:
    """The same values, with room for `spans` steps per key."""
    check_size(int(spans.sum()) * len(gridded.values))
    offsets = spans.cumsum() - spans
    values = np.full((len(gridded.values), spans.sum()), np.nan, dtype=np.float32)
    for key, step in each_cell(gridded.spans):
        values[:, offsets[key] + step] = gridded.values[:, gridded.offsets[key] + step]
    return replace(gridded, values=values, offsets=offsets, spans=spans)
