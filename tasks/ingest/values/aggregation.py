"""Rows that share a series and a time, or a step: collapsed, combined or named as conflicts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from nightcast.data_contracts.digits import MOST, to_digits, widened
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Combine, Source
from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.observations import Observations, ObservationStream
from nightcast.tasks.ingest.time.spacing import ON_GRID
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.sentinels import Sentinels

PART_CELLS = 8_000_000


def combine(values: np.ndarray, starts: np.ndarray, how: Combine) -> np.ndarray:
    """One number per run of a column's values. NaN is skipped, and a run of nothing else gives NaN."""
    seen = ~np.isnan(values)
    if how in ("min", "max"):
        return (np.fmin if how == "min" else np.fmax).reduceat(values, starts)
    count = np.add.reduceat(seen, starts, dtype=np.int64)
    if how in ("first", "last"):
        index = np.where(seen, np.arange(len(values)), len(values) - 1 if how == "first" else 0)
        out = values[(np.minimum if how == "first" else np.maximum).reduceat(index, starts)]
    else:
        out = np.add.reduceat(np.where(seen, values, 0), starts, dtype=np.float64)
        if how == "mean":
            out /= np.maximum(count, 1)
        out = np.where((count > 1) & (np.floor(out) < out), to_digits(out, MOST - 2), out)
    return np.where(count > 0, out, np.nan)


@dataclass
class Aggregator:
    """Settles repeated rows, a group of series at a time. Columns are targets, then covariates, then categories."""

    source: Source
    timeline: Timeline
    sentinels: Sentinels
    targets: int
    numbers: int
    is_log: bool = False
    duplicate_rows: int = 0
    short_sums: int = 0
    # Per column and series: the number of conflicts, and the first one's position and two values.
    conflicts: dict[tuple[int, int], tuple[int, int, float, float]] = field(default_factory=dict)

    def settled(self, observations: ObservationStream, cells: int) -> Iterator[Observations]:
        """Rows at grid positions, one per series and step."""
        parts = 1 + cells // PART_CELLS
        for part in range(parts):
            rows = Observations.join([batch.where(batch.series % parts == part) for batch in observations()])
            if len(rows.time):
                yield self._settle(rows.where(np.lexsort((self.timeline.moment[rows.time], rows.series))))

    def _settle(self, rows: Observations) -> Observations:
        series, values, position = rows.series, widened(rows.values), self.timeline.position[rows.time]
        self.sentinels.clear(values[: self.numbers], run_starts(series))
        starts = run_starts(series, self.timeline.moment[rows.time] if self.source.aggregate else position)
        self.duplicate_rows += len(series) - len(starts)
        series, position, time = series[starts], position[starts], rows.time[starts]
        if not self.source.duplicates:
            for index, column in enumerate(values):
                self._record(index, series, position, combine(column, starts, "min"), combine(column, starts, "max"))
        values = self._combined(values, starts, self.source.duplicates or "min")
        if not self.source.aggregate:
            return Observations(series, position, values)
        starts = run_starts(series, position)
        how = "sum" if self.source.aggregate == "count" else self.source.aggregate
        combined = self._combined(values, starts, how)
        if how == "sum":  # A sum that lacks a part would count that part as zero.
            lacking = np.isnan(values[: self.targets]) | self._beside_a_hole(series, time)
            short = np.logical_or.reduceat(lacking, starts, axis=1) & ~np.isnan(combined[: self.targets])
            combined[: self.targets][short] = np.nan
            self.short_sums += int(short.sum())
        return Observations(series[starts], position[starts], combined)

    def _beside_a_hole(self, series: np.ndarray, time: np.ndarray) -> np.ndarray:
        """The rows next to an absent one of their step, except in a series so sparse that it must record events."""
        if (parts := self.timeline.parts) is None or self.is_log:
            return np.zeros(len(series), dtype=bool)
        fine, starts = parts.position[time], run_starts(series)
        sizes = np.diff(starts, append=len(series))
        regular = sizes >= ON_GRID * (fine[starts + sizes - 1] - fine[starts])
        apart = (np.diff(fine) > 1) | (np.diff(series) != 0)
        beside = (np.append(True, apart) & parts.before[time]) | (np.append(apart, True) & parts.after[time])
        return beside & regular.repeat(sizes)

    def _combined(self, values: np.ndarray, starts: np.ndarray, how: Combine) -> np.ndarray:
        """Targets combine as asked. Other numbers are averaged and a category keeps its last level."""

        def rule(index: int) -> Combine:
            if index < self.targets or how in ("first", "last"):
                return how
            return "mean" if index < self.numbers else "last"

        return np.stack([combine(column, starts, rule(index)) for index, column in enumerate(values)])

    def _record(self, column: int, series: np.ndarray, position: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
        wrong = np.flatnonzero(low < high)
        firsts = run_starts(series[wrong])
        for row, count in zip(wrong[firsts], np.diff(firsts, append=len(wrong)).tolist(), strict=True):
            self.conflicts[column, int(series[row])] = (count, int(position[row]), float(low[row]), float(high[row]))

    def notes(self) -> list[Note]:
        texts, how = [], self.source.duplicates
        if self.duplicate_rows and not self.conflicts:
            rows = counted(self.duplicate_rows, "duplicate row")
            texts.append(f"Combined {rows} by their {how}." if how else f"Collapsed {rows} with identical values.")
        if aggregate := self.source.aggregate:
            what = "number of rows" if aggregate == "count" else f"{aggregate} of the values"
            identical = ", identical rows included" if self.is_log and not self.duplicate_rows else ""
            texts.append(f"Each {self.timeline.grid.name} step is the {what} within it{identical}.")
        if self.short_sums:
            texts.append(f"Left {counted(self.short_sums, 'sum')} missing, for want of some of the values.")
        return [Note(text) for text in texts]
