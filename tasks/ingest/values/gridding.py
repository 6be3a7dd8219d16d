"""Puts rows in their places on the grid."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from nightcast.data_contracts import buffers
from nightcast.data_contracts.digits import Writer, narrowed
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Absent, Inferred, Source
from nightcast.tasks.ingest.arrays import in_batches
from nightcast.tasks.ingest.observations import Observations, ObservationStream
from nightcast.tasks.ingest.time.frequency import AGGREGATE_EXAMPLE
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.absent import closed_times, fill_with_zeros, refuse_doubt
from nightcast.tasks.ingest.values.aggregation import Aggregator
from nightcast.tasks.ingest.values.extents import FAR_POSITION, Extents, share_a_present
from nightcast.tasks.ingest.values.gridded import Fault, GriddedValues, last_seen
from nightcast.tasks.ingest.values.logs import is_log, tally, without_sentinels

SPARSE_CELLS = 10_000_000  # Past this many steps, at least one in MAX_SPARSENESS must have a row.
MAX_SPARSENESS = 100
FEW_ROWS = 0.25  # The share of steps with a row below which longer steps are suggested.


def _check_spread(extents: Extents, grid: Grid, ids: Sequence[str], columns: int, copies: int) -> None:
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


def _placed(
    parts: Iterable[tuple[np.ndarray, np.ndarray]], grid: Grid, extents: Extents, columns: int, targets: int
) -> GriddedValues:
    """From cells and their values [columns, cells]."""
    values = buffers.full(columns * extents.cells, np.nan, np.float32).reshape(columns, extents.cells)
    writers = [Writer(column) for column in values[:targets]]
    for cells, rows in parts:
        for writer, column in zip(writers, rows, strict=False):
            writer.write(cells, column)
        for buffer, column in zip(values[targets:], rows[targets:], strict=True):
            buffer[cells] = narrowed(column)
    digits = [writer.digits() for writer in writers]
    return GriddedValues(grid, values, extents.offsets, extents.starts, extents.spans, digits)


def _scatter(
    observations: ObservationStream, grid: Grid, extents: Extents, columns: int, targets: int
) -> tuple[GriddedValues, np.ndarray]:
    """The rows in place, and which cells have one."""
    filled = buffers.full(extents.cells, False, bool)

    def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in observations():
            filled[cells := extents.cells_of(rows)] = True
            yield cells, rows.values

    return _placed(parts(), grid, extents, columns, targets), filled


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
        return (rows.at(timeline.position) for rows in wanted())

    targets, hints = aggregator.targets, source.inferred or Inferred()
    aggregator.is_log = targets > 0 and is_log(observations, timeline, source, len(ids))
    absent = source.absent or ("zero" if aggregator.is_log else hints.absent)
    own = Extents.of(located, len(ids))
    if not own.spans.any():
        return _placed((), grid, own, len(names), targets)
    shared = targets > 0 and _has_one_present(source, grid, own, absent)
    extents = _of_a_log(own, observations, parsed, timeline, shared) if absent == "zero" else own
    extents = extents.until(int(own.ends.max())) if shared else extents
    copies = max(targets, 1) * (1 + len(names) - targets)  # A panel repeats each covariate for each target.
    _check_spread(extents, grid, ids, len(names), copies)

    if aggregator.is_log and source.duplicates in (None, "sum"):
        rows = without_sentinels(wanted, aggregator.sentinels, aggregator.numbers)
        totals, filled = tally(rows, timeline, extents, (targets, aggregator.numbers, len(names)))
        gridded = _placed(
            ((c, totals[:, c]) for c in in_batches(np.flatnonzero(filled))), grid, extents, len(names), targets
        )
        is_history = ~np.isnan(totals[:targets]).all(axis=0)
        aggregator.short_sums = 0 if ahead.any() else int(np.count_nonzero(filled & ~is_history))
    else:
        gridded, filled = _scatter(located, grid, extents, len(names), targets)
        if np.count_nonzero(filled) == own.rows and not source.aggregate:
            aggregator.sentinels.clear(gridded.values[: aggregator.numbers], gridded.offsets[gridded.spans > 0])
        else:
            del gridded
            settled = partial(aggregator.settled, wanted, own.rows * len(names))
            gridded = _scatter(settled, grid, extents, len(names), targets)[0]
    if not (source.frequency or source.absent):
        _refuse_mixed_calendars(gridded, filled)
    if targets:
        gridded.closed = closed_times(grid, extents, filled, hints.closed_steps if hints.grid == grid else ())
        gridded.absent, gridded.is_log, gridded.shared_end = absent or "missing", aggregator.is_log, shared
        _settle_absent(gridded, filled, extents, targets, bool(ahead.any()), absent, source, notes)
    gridded.faults += _conflicts(aggregator, names) + _off_grid(observations, timeline, parsed)
    return gridded


def _of_a_log(
    own: Extents, observations: ObservationStream, parsed: ParsedTimes, timeline: Timeline, shared: bool
) -> Extents:
    """A series with rows before the period that is read covers all of it, as the log does after its last row."""
    first, began = int(own.starts[own.spans > 0].min()), np.zeros(len(own.spans), bool)
    if (earlier := parsed.known & (timeline.position < first)).any():
        for rows in observations():
            began[rows.series[earlier[rows.time]]] = True
    extents = own.since(first, began)
    return extents.until(timeline.end) if shared and timeline.end is not None else extents


def _has_one_present(source: Source, grid: Grid, extents: Extents, absent: Absent | None) -> bool:
    if source.ends:
        return source.ends == "shared"
    if absent == "zero":
        return True
    before = source.inferred.shared_end if source.inferred else None
    return before is not False and share_a_present(grid, extents.ends)


def _settle_absent(
    gridded: GriddedValues,
    filled: np.ndarray,
    extents: Extents,
    targets: int,
    has_future: bool,
    absent: Absent | None,
    source: Source,
    notes: list[Note],
) -> None:
    grid, closed = gridded.grid, gridded.closed
    if absent == "zero":
        end = FAR_POSITION
        if has_future:  # The rows that only carry covariates lie past the end of the data.
            end = int((extents.starts + last_seen(gridded, range(targets)))[extents.spans > 0].max())
        fill_with_zeros(gridded.values, filled, grid, extents, closed, targets, end)
        return
    share = np.count_nonzero(filled) / max(len(filled), 1)
    if absent is None and not (source.aggregate or source.inferred):
        refuse_doubt(gridded.values[0], filled, grid, extents, closed)
    if not (source.frequency or closed) and 0 < share < FEW_ROWS:
        advice = "`frequency` and `aggregate` lengthen them"
        notes.append(Note(f"Only {share:.0%} of the {grid.name} steps have a row; {advice}."))


def _conflicts(aggregator: Aggregator, names: Sequence[str]) -> list[Fault]:
    faults, label = [], cache(aggregator.timeline.grid.label)
    for (column, key), (times, position, low, high) in aggregator.conflicts.items():
        values = f"both {low:.15g} and {high:.15g}" if column < aggregator.numbers else "two levels"
        example = f"{names[column]} is {values} at {label(position)}"
        faults.append(Fault("conflicts", key, column if column < aggregator.targets else None, times, example))
    return faults
