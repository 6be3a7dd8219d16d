"""Logs: tables with a row for each event, such as a sale. Every row counts, and a step without one is zero."""

from collections.abc import Iterator

import numpy as np

from nightcast.data_contracts.digits import MOST, narrowed, to_digits, widened
from nightcast.data_contracts.settings.reading import Source
from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.observations import Observations, ObservationStream
from nightcast.tasks.ingest.time.spacing import ON_GRID
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.extents import Extents
from nightcast.tasks.ingest.values.sentinels import CERTAIN, Sentinels

REPEATED = 0.05  # Readings may show so many of their times twice, as files that overlap do.


def is_log(observations: ObservationStream, timeline: Timeline, source: Source, keys: int) -> bool:
    """Rows that are summed are events, unless most series have one reading at nearly every step of a finer grid."""
    if not source.adds_up:
        return False
    if source.aggregate == "count" or source.duplicates == "sum" or source.absent == "zero":
        return True
    if source.inferred and source.inferred.is_log is not None:
        return source.inferred.is_log
    if (parts := timeline.parts) is None:
        return True

    def finely() -> Iterator[Observations]:
        return (rows.where(timeline.wanted[rows.time]).at(parts.position) for rows in observations())

    extents, counts = Extents.of(finely, keys), np.zeros(keys, np.int64)
    for rows in finely():
        counts += np.bincount(rows.series, minlength=keys)
    dense = (extents.spans > 0) & (counts >= ON_GRID * extents.spans)
    if 2 * dense.sum() < np.count_nonzero(extents.spans):
        return True
    spans = extents.spans * dense
    filled, zero = np.zeros(spans.sum(), bool), spans.cumsum() - spans - extents.starts
    for rows in finely():
        filled[(zero[rows.series] + rows.time)[dense[rows.series]]] = True
    return not source.duplicates and bool(np.count_nonzero(filled) < (1 - REPEATED) * counts[dense].sum())


def without_sentinels(observations: ObservationStream, sentinels: Sentinels, numbers: int) -> ObservationStream:
    """Only the series that hold a code are gathered and judged. A small code is an ordinary refund here."""
    if not sentinels.enabled:
        return observations
    suspects = np.unique(np.concatenate([rows.series[_may_be_code(rows, numbers)] for rows in observations()]))
    if not len(suspects):
        return observations
    judged = Observations.join([rows.where(np.isin(rows.series, suspects)) for rows in observations()])
    judged = judged.where(np.argsort(judged.series, kind="stable"))
    judged = judged._replace(values=np.ascontiguousarray(judged.values))
    sentinels.clear(judged.values[:numbers], run_starts(judged.series), among_events=True)

    def cleared() -> Iterator[Observations]:
        yield from (rows.where(~np.isin(rows.series, suspects)) for rows in observations())
        yield judged

    return cleared


def _may_be_code(rows: Observations, numbers: int) -> np.ndarray:
    low = np.flatnonzero((rows.values[:numbers] <= CERTAIN.max()).any(axis=0))
    return low[np.isin(narrowed(rows.values[:numbers, low]), CERTAIN).any(axis=0)]


def tally(
    observations: ObservationStream, timeline: Timeline, extents: Extents, columns: tuple[int, int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The values [columns, cells], and which cells have a row. Nothing is sorted, so a long log is quick.

    `columns` counts the targets, which are summed; those and the other numbers, which are averaged; and all of them.
    A category keeps its latest level.
    """
    targets, numbers, width = columns
    totals, filled = np.zeros((width, extents.cells)), np.zeros(extents.cells, bool)
    counts = np.zeros((width - targets, extents.cells), np.int32)
    latest = np.full((width - numbers, extents.cells), np.iinfo(np.int64).min)
    for rows in observations():
        cells = extents.cells_of(rows.at(timeline.position))
        filled[cells] = True
        for index, column in enumerate(widened(rows.values)):
            if index < targets:
                np.add.at(totals[index], cells, column)
                continue
            seen = ~np.isnan(column)
            own, column, moments = cells[seen], column[seen], timeline.moment[rows.time[seen]]
            if index < numbers:
                np.add.at(totals[index], own, column)
                np.add.at(counts[index - targets], own, np.int32(1))
            else:
                np.maximum.at(latest[index - numbers], own, moments)
                last = moments == latest[index - numbers, own]
                totals[index, own[last]], counts[index - targets, own] = column[last], 1
    totals[targets:] /= np.where(counts > 0, counts, np.nan)
    totals[:, ~filled] = np.nan
    fractions = np.floor(totals) < totals
    totals[fractions] = to_digits(totals[fractions], MOST - 2)  # Or 0.1 and 0.2 would make 0.30000000000000004.
    return totals, filled
