"""Where each series starts and ends, and whether the series share one present."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nightcast.data_contracts.grid import DAY, WEEK, Grid
from nightcast.tasks.ingest.observations import Observations, ObservationStream

FAR_POSITION = 2**62  # Beyond any real one.
SEASON, YEAR = 93 * DAY, 365 * DAY
LIVE_SHARE = 0.25  # Of the series, the least that reach the last season in data with one present.
COHORT_SHARE, MIN_COHORT = 0.15, 5  # So many series that end together, early, show a collection.
NUMBERED_SHARE = 0.9


@dataclass(frozen=True)
class Extents:
    """Key k has `spans[k]` steps from position `starts[k]`. The keys' cells lie end to end."""

    starts: np.ndarray
    spans: np.ndarray
    rows: int

    @classmethod
    def of(cls, observations: ObservationStream, keys: int) -> Self:
        first, last, count = np.full(keys, FAR_POSITION), np.full(keys, -FAR_POSITION), 0
        for rows in observations():
            np.minimum.at(first, rows.series, rows.time)
            np.maximum.at(last, rows.series, rows.time)
            count += len(rows.time)
        return cls(np.where(last >= first, first, 0), np.where(last >= first, last - first + 1, 0), count)

    @property
    def ends(self) -> np.ndarray:
        """Of the keys that have a row."""
        return (self.starts + self.spans)[self.spans > 0]

    @property
    def cells(self) -> int:
        return int(self.spans.sum(dtype=np.float64))

    @cached_property
    def offsets(self) -> np.ndarray:
        return self.spans.cumsum() - self.spans

    def cells_of(self, rows: Observations) -> np.ndarray:
        cells = (self.offsets - self.starts).take(rows.series)
        cells += rows.time
        return cells

    def since(self, first: int, keys: np.ndarray) -> Self:
        """Those of the keys that have a row start at this position."""
        earlier = np.where(keys & (self.spans > 0), self.starts - first, 0)
        return replace(self, starts=self.starts - earlier, spans=self.spans + earlier)

    def until(self, end: int) -> Self:
        return replace(self, spans=np.where(self.spans > 0, np.maximum(self.spans, end - self.starts), 0))


def share_a_present(grid: Grid, ends: np.ndarray) -> bool:
    """Whether series with these ends run side by side, so that one which ends early has only fallen silent.

    In a collection such as a competition's, few series reach the last end, or many share an earlier one.
    """
    behind = ends.max() - ends
    if grid.unit == "integer":  # Series that are each numbered from 1 have no calendar.
        return bool(np.mean(behind == 0) >= NUMBERED_SHARE)
    seconds = behind * grid.seconds
    if np.mean(seconds <= SEASON) < LIVE_SHARE:
        return False
    if grid.unit in ("day", "business_day"):
        return True
    if grid.unit == "month" and seconds.max() < YEAR:
        return True
    cohort = np.unique(behind[seconds > WEEK], return_counts=True)[1].max(initial=0)
    return bool(cohort < max(COHORT_SHARE * len(ends), MIN_COHORT))
