"""`exclude`: periods, such as a lockdown or a stock-out, whose values say nothing of the future."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from nightcast.data_contracts import buffers
from nightcast.data_contracts.errors import NightcastError, counted, listed, suggest
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Columns, Period, Source
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.files.formats import open_tables
from nightcast.tasks.ingest.layouts.named_columns import ID_NAMES, TIME_NAMES, usual_column
from nightcast.tasks.ingest.layouts.series_names import labels_of
from nightcast.tasks.ingest.time.bounds import positions_of
from nightcast.tasks.ingest.values.extents import FAR_POSITION

SINCE = ("since", "start", "from", "begin", "first", "start date", "start time", "date from", "from date")
UNTIL = ("until", "end", "to", "last", "through", "end date", "end time", "date to", "to date")
_MIDNIGHT = r" 00:00:00(\.0+)?$"


class _Periods(NamedTuple):
    since: pl.Series
    until: pl.Series
    series: list[np.ndarray | slice]


def without_excluded(panel: Panel, source: Source, is_first_reading: bool) -> tuple[Panel, list[Note]]:
    """Every step that touches a period becomes unobserved. `source` has what was inferred of the data."""
    if not source.exclude:
        return panel, []
    values, names = buffers.joined([panel.values]), _SeriesNames(panel, source, is_first_reading)
    count = 0
    for periods in _periods(source, names):
        firsts, ends = (
            _positions(panel, times, source, is_end)
            for times, is_end in ((periods.since, False), (periods.until, True))
        )
        if (backward := np.flatnonzero(firsts >= ends)).size:
            since, until = periods.since[int(backward[0])], periods.until[int(backward[0])]
            raise NightcastError(f"A period of `exclude` ends at {until}, before it starts at {since}.")
        for first, end, rows in zip(firsts, ends, periods.series, strict=True):
            steps = (np.clip(edge - panel.starts[rows], 0, panel.lengths[rows]) for edge in (first, end))
            for begin, stop in zip(*(panel.offsets[rows] + step for step in steps), strict=True):
                count += int(np.count_nonzero(~np.isnan(values[begin:stop])))
                values[begin:stop] = np.nan
    notes = [Note(f"Left out {counted(count, 'value')}, as `exclude` asks.")]
    if names.unknown and is_first_reading:
        notes.append(Note(f"`exclude` names {listed(list(names.unknown), 3)}, which is no series.", warning=True))
    return replace(panel, values=values).trimmed(), notes


def _positions(panel: Panel, times: pl.Series, source: Source, is_end: bool) -> np.ndarray:
    positions, given = np.full(len(times), FAR_POSITION if is_end else -FAR_POSITION), times.is_not_null().to_numpy()
    if given.any():
        positions[given] = positions_of(panel.grid, times.drop_nulls(), "exclude", source, is_end)
    return positions


class _SeriesNames:
    """Finds series by their whole ids, or by some of their id columns."""

    def __init__(self, panel: Panel, source: Source, is_first_reading: bool) -> None:
        self.columns, self.is_first_reading = list(source.inferred.id if source.inferred else ()), is_first_reading
        self.ids, self.labels = panel.ids, panel.labels.columns
        self.unknown: dict[str, None] = {}  # The names that matched no series, in order.
        self.indexes: dict[str | None, dict[str, list[int]]] = {}

    def _with_label(self, column: str | None, label: str) -> list[int]:
        """Without a column, by the whole id."""
        if column not in self.indexes:
            self.indexes[column] = index = defaultdict[str, list[int]](list)
            for row, own in enumerate(self.ids if column is None else self.labels.get(column, ())):
                index[own].append(row)
        return self.indexes[column].get(label, [])

    def rows_of(self, labels: dict[str, str | None]) -> np.ndarray | slice:
        """`labels` are by id column, or else a whole id or its first column. With none, every series."""
        given = {column: label for column, label in labels.items() if label is not None}
        if not given:
            return slice(None)
        first = self.columns[0] if self.columns else None
        found = [
            {*self._with_label(None, label), *self._with_label(column if column in self.columns else first, label)}
            for column, label in given.items()
        ]
        if not (rows := sorted(set.intersection(*found))):
            self.unknown["/".join(given.values())] = None
        return np.array(rows, dtype=int)


def _periods(source: Source, names: _SeriesNames) -> Iterator[_Periods]:
    for item in source.exclude:
        if isinstance(item, Period):
            series = [names.rows_of({"": name}) for name in item.series] or [slice(None)]
            since, until = (pl.Series([time] * len(series), dtype=pl.String) for time in (item.since, item.until))
            yield _known(_Periods(since, until, series), item.series, names)
        else:
            yield from _from_file(item, source, names)


def _known(periods: _Periods, labels: Sequence[str], names: _SeriesNames) -> _Periods:
    """A name that matches nothing is a mistake when a model is trained. Newer data may simply lack that series."""
    if names.is_first_reading and labels and not any(isinstance(r, slice) or len(r) for r in periods.series):
        raise NightcastError(
            f"`exclude` names {listed(labels, 3)}, which is no series. {suggest(labels[0], names.ids.tolist())}"
        )
    return periods


def _from_file(path: str, source: Source, names: _SeriesNames) -> Iterator[_Periods]:
    for table in open_tables(path, Columns()):
        columns = table.head.columns
        since = usual_column((*SINCE, *TIME_NAMES, "day"), columns)
        if not since:
            raise NightcastError(
                f"{table.name} needs the columns `start` and `end`, or `date`. It has {listed(columns)}."
            )
        until = usual_column(UNTIL, columns) or since
        ids = {name: column for name in names.columns if (column := match(name, columns))}
        ids = ids or {column: column for column in usual_column((*ID_NAMES, "series", "id"), columns)}
        for batch in table.batches(list(dict.fromkeys([*since, *until, *ids.values()])), ()):
            rows = labels_of(batch, from_text=True).filter(pl.any_horizontal(pl.all().is_not_null()))
            if rows[until[0]].str.contains(_MIDNIGHT).all():  # A workbook's dates, which mean whole days.
                rows = rows.with_columns(pl.col(until[0]).str.replace(_MIDNIGHT, ""))
            labels = [{name: row[column] for name, column in ids.items()} for row in rows.iter_rows(named=True)]
            named = ["/".join(filter(None, one.values())) for one in labels if any(one.values())]
            yield _known(_Periods(rows[since[0]], rows[until[0]], list(map(names.rows_of, labels))), named, names)
