"""Puts rows in their places on the grid."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from nightcast.data_contracts import buffers
from nightcast.data_contracts.digits import Writer, narrowed
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Absent, Inferred, Source
from nightcast.tasks.ingest.arrays import in_batches
from nightcast.tasks.ingest.observations import Observations, ObservationStream
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.absent import closed_times, fill_with_zeros, refuse_doubt
from nightcast.tasks.ingest.values.aggregation import Aggregator
from nightcast.tasks.ingest.values.extents import FAR_POSITION, Extents, share_a_present
from nightcast.tasks.ingest.values.faults import check_spread, conflicts, off_grid, refuse_mixed_calendars
from nightcast.tasks.ingest.values.gridded import GriddedValues, last_seen
from nightcast.tasks.ingest.values.logs import is_log, tally, without_sentinels

SWEEP_FROM, SWEEP_VALUES = 1 << 27, 1 << 23
PAGE_BITS = 19  # So many cells are mapped at once.
FEW_ROWS = 0.25  # The share of steps with a row below which longer steps are suggested.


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


def _in_sweeps(batches: Iterable[Observations], extents: Extents) -> Iterator[Observations]:
    """One day of all series touches every page of a large buffer. So many such rows wait, to be written in order."""

    def swept() -> Observations:
        rows = Observations.join(waiting)
        waiting.clear()
        return rows.where((extents.offsets >> PAGE_BITS).astype(np.uint16).take(rows.series).argsort(kind="stable"))

    waiting: list[Observations] = []
    for rows in batches:
        if extents.cells <= SWEEP_FROM or not len(rows.series) or np.ptp(rows.series) < len(extents.spans) // 4:
            yield rows
            continue
        waiting.append(rows)
        if sum(part.values.size for part in waiting) >= SWEEP_VALUES:
            yield swept()
    if waiting:
        yield swept()


def _scatter(
    observations: ObservationStream, grid: Grid, extents: Extents, columns: int, targets: int
) -> tuple[GriddedValues, np.ndarray]:
    """The rows in place, and which cells have one."""
    filled = buffers.full(extents.cells, False, bool)

    def parts() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in _in_sweeps(observations(), extents):
            filled[cells := extents.cells_of(rows)] = True
            yield cells, rows.values

    return _placed(parts(), grid, extents, columns, targets), filled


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
    check_spread(extents, grid, ids, len(names), copies)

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
        refuse_mixed_calendars(gridded, filled)
    if targets:
        gridded.closed = closed_times(grid, extents, filled, hints.closed_steps if hints.grid == grid else ())
        gridded.absent, gridded.is_log, gridded.shared_end = absent or "missing", aggregator.is_log, shared
        _settle_absent(gridded, filled, extents, targets, bool(ahead.any()), absent, source, notes)
    gridded.faults += conflicts(aggregator, names) + off_grid(observations, timeline, parsed)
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
