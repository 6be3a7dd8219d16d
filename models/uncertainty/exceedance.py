"""The chance that a day's mean exceeds a threshold, and how well such chances did in backtests."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.data_contracts.grid import DAY, Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models.uncertainty.distribution import Outlook

MIN_SHARE_OF_DAY = 0.75  # The usual rule for a valid daily mean of air-quality readings.


def has_days(grid: Grid) -> bool:
    return grid.unit == "second" and grid.step < DAY


@dataclass(frozen=True)
class Days:
    """The local calendar days that end within each window's forecast. A day's first steps may be observed already."""

    windows: np.ndarray
    dates: np.ndarray
    first: np.ndarray  # Columns of `before` followed by the forecast.
    end: np.ndarray
    before: np.ndarray

    @classmethod
    def of(cls, panel: Panel, horizon: int, hours_end: bool = False) -> Self:
        """With `hours_end`, the step labelled midnight is the last of the day before."""
        reach = 25 * 3600 // panel.grid.step + 1
        origins, index = np.unique(panel.ends - hours_end, return_inverse=True)
        dates = panel.grid.local_times(origins[:, None] + np.arange(-reach, horizon + 1)).astype("datetime64[D]")[index]
        windows, last = np.nonzero(dates[:, 1:] != dates[:, :-1])
        ahead = np.flatnonzero(last >= reach)  # Each has an earlier midnight in its own window, within `reach`.
        before = panel.with_base(panel.window(slice(None), panel.ends - reach, reach))
        return cls(windows[ahead], dates[windows[ahead], last[ahead]], last[ahead - 1] + 1, last[ahead] + 1, before)

    def means(self, steps: np.ndarray) -> np.ndarray:
        """Each day's mean, given [windows, horizon] values after the origins; NaN if too little of it is known."""
        values = np.concatenate([np.full((len(steps), 1), np.nan), self.before, steps], axis=1)
        total, count = np.nancumsum(values, axis=1), (~np.isnan(values)).cumsum(axis=1)
        total, count = (part[self.windows, self.end] - part[self.windows, self.first] for part in (total, count))
        return total / np.where(count >= MIN_SHARE_OF_DAY * (self.end - self.first), count, np.nan)

    def chances(self, outlook: Outlook, thresholds: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each day's median mean, and [thresholds, days] chances that the mean is higher, from the scenarios."""
        count = outlook.scenarios
        means = np.stack([self.means(outlook.scenario(index)) for index in range(count)])
        middle = np.median(means, axis=0)
        above = np.stack([((means > threshold).sum(axis=0) + 0.5) / (count + 1) for threshold in thresholds])
        return middle, np.where(np.isnan(middle), np.nan, above)


def usual_rate(history: Panel, threshold: float, width: int = 1) -> np.ndarray:
    """How often each series' mean over `width` steps has exceeded the threshold: the forecast to beat."""
    rate = np.zeros(len(history))
    for rows, block in history.blocks():
        block = history.take(rows).with_base(block)
        runs = np.pad(block, ((0, 0), (-block.shape[1] % width, 0)), constant_values=np.nan).reshape(
            len(rows), -1, width
        )
        count = (~np.isnan(runs)).sum(axis=2)
        rate[rows] = (np.nansum(runs, axis=2) > threshold * count).sum(axis=1) / np.maximum((count > 0).sum(axis=1), 1)
    return rate


def verify(
    chance: np.ndarray, actual: np.ndarray, threshold: float, usual: np.ndarray, naive: np.ndarray
) -> dict[str, float]:
    """Brier scores beside those of the usual rate and the naive forecast, and the record of warning at 50%."""
    known = ~(np.isnan(actual) | np.isnan(chance))
    happened, warned = actual[known] > threshold, chance[known] >= 0.5

    def brier(forecast: np.ndarray) -> float:
        return float(
            np.square(np.broadcast_to(forecast, known.shape)[known] - 1.0 * happened).sum() / max(known.sum(), 1)
        )

    return {
        "threshold": threshold,
        "cases": int(known.sum()),
        "brier": brier(chance),
        "usual_brier": brier(usual),
        "naive_brier": brier(naive > threshold),
        "hits": int((warned & happened).sum()),
        "misses": int((~warned & happened).sum()),
        "false_alarms": int((warned & ~happened).sum()),
    }
