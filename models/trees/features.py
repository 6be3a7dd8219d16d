"""What the trees know of each step of a window. Sizes are in widths of the network's 80% interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import HIGH, LOW, Forecast
from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import last_observed, row_mean
from nightcast.models.base import Goal
from nightcast.models.training.encoding import has_covariate

MAX_CONTEXT = 400
RIDGE = 0.02
LIMIT = 30.0


def widths_of(base: Forecast) -> np.ndarray:
    """Each step's width, steadied by its window's. It is 0 only where the network has no doubt at any step."""
    width = base.quantiles[HIGH] - base.quantiles[LOW]
    return 0.75 * width + 0.25 * width.mean(axis=1, keepdims=True)


def _seasonal_mean(values: np.ndarray, season: int, cycles: int, horizon: int) -> np.ndarray:
    """At each step's phase, the mean over the last so many cycles of `values`, which end at the origin."""
    cycles = min(cycles, values.shape[1] // season)
    means = row_mean(values[:, -cycles * season :].reshape(len(values), cycles, season).swapaxes(1, 2))
    return means[:, np.arange(horizon) % season]


def _own_effects(y: np.ndarray, covariates: np.ndarray, changes: np.ndarray, season: int) -> np.ndarray:
    """What the covariates' changes would do to each series, by a ridge regression on its own seasonal differences.

    `y` is [windows, steps], `covariates` [windows, steps, count] and `changes` [windows, horizon, count].
    """
    dy, dx = y[:, season:] - y[:, :-season], covariates[:, season:] - covariates[:, :-season]
    seen = ~(np.isnan(dy) | np.isnan(dx).any(axis=2))
    dy, dx = np.where(seen, dy, 0).astype(np.float64), np.where(seen[..., None], dx, 0).astype(np.float64)
    gram = dx.mT @ dx
    sizes, count = np.diagonal(gram, axis1=1, axis2=2), np.maximum(seen.sum(axis=1), 1)[:, None]
    penalty = (sizes * (RIDGE + 2 / count) + (sizes == 0))[..., None] * np.eye(dx.shape[2])
    slopes = np.linalg.solve(gram + penalty, dx.mT @ dy[..., None])
    return (np.nan_to_num(changes) @ slopes)[..., 0]


@dataclass(frozen=True)
class Features:
    """The covariates by name, as training found them."""

    future: list[str]
    past: list[str]
    calendar: list[str]

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """A cycle counts if the data holds it a few times. Otherwise it would only name the date."""
        step, days = panel.grid.seconds / DAY, np.quantile(panel.lengths, 0.9) * panel.grid.seconds / DAY
        cycles = {
            "hour": step < 1,
            "weekday": step < 7,
            "day": step < 28 and days > 180,
            "month": step < 365 and days > 700,
        }
        cycles["days left"] = cycles["day"]
        cycles["day of year"] = step < 28 and days > 700
        return cls(sorted(panel.future), sorted(panel.past), [name for name, fits in cycles.items() if step and fits])

    def table(self, panel: Panel, base: Forecast, goal: Goal) -> np.ndarray:
        """[windows, horizon, features], with NaN for what is not known."""
        horizon, season, long = goal.horizon, goal.season, goal.seasons[-1]
        context = max(min(max(8 * season, 100), MAX_CONTEXT), 2 * season)
        y = panel.window(slice(None), panel.ends - context, context)
        median, width = base.median, widths_of(base)
        width = np.where(width > 0, width, np.float32(np.nan))
        level, steps = median.mean(axis=1, keepdims=True), np.arange(horizon)
        year_ago = panel.window(slice(None), panel.ends - long, long)[:, steps % long]
        lagged = [_seasonal_mean(y, season, cycles, horizon) for cycles in (1, 4)]
        distances = [level, last_observed(y)[:, None], *lagged, year_ago, row_mean(y)[:, None], np.zeros(1)]
        columns = [steps, (panel.ends[:, None] + steps) % season, *((value - median) / width for value in distances)]
        columns += [
            (base.quantiles[HIGH] + base.quantiles[LOW] - 2 * median) / width,
            width / width.mean(axis=1, keepdims=True),
        ]
        columns += self._calendar(panel, horizon)
        for name in self.past:
            values = _covariate(panel, "past", name, season + 1, 0)
            columns += [values[:, -1:], values[:, -1:] - row_mean(values)[:, None]]
        if self.future:
            columns += self._known_ahead(panel, y, width, goal)
        table = np.empty((len(columns), len(panel), horizon), np.float32)
        for index, column in enumerate(columns):
            table[index] = column
        return np.moveaxis(table, 0, 2)

    def _calendar(self, panel: Panel, horizon: int) -> list[np.ndarray]:
        if not self.calendar:
            return []
        origins, index = np.unique(panel.ends, return_inverse=True)
        times = panel.grid.local_times(origins[:, None] + np.arange(horizon))
        day, month, year = (times.astype(f"datetime64[{unit}]") for unit in "DMY")
        one_day = np.timedelta64(1, "D")
        parts = {
            "hour": (times - day) / np.timedelta64(1, "h"),
            "weekday": (day.astype(np.int64) + 3) % 7,
            "day": (day - month) / one_day,
            "days left": (month + np.timedelta64(1, "M") - day) / one_day,
            "month": month.astype(np.int64) % 12,
            "day of year": (day - year) / one_day,
        }
        return [parts[name][index] for name in self.calendar]

    def _known_ahead(self, panel: Panel, y: np.ndarray, width: np.ndarray, goal: Goal) -> list[np.ndarray]:
        """Each covariate and how it has changed, and the effect of those changes in the series' own past."""
        context, horizon, season = y.shape[1], goal.horizon, goal.season
        columns, before, changes = [], [], []
        for name in self.future:
            values = _covariate(panel, "future", name, context, horizon)
            past, ahead = np.where(np.isnan(y), np.nan, values[:, :context]), values[:, context:]
            usual = [_seasonal_mean(past, season, cycles, horizon) for cycles in (1, 4)]
            before.append(past)
            changes.append([ahead - one for one in (*usual, row_mean(past[:, -season:])[:, None])])
            neighbour = np.pad(ahead[:, 1:], ((0, 0), (0, 1)), constant_values=np.nan)
            columns += [ahead, *changes[-1], values[:, context - 1 : -1] - ahead, neighbour - ahead]
        covariates = np.stack(before, axis=2)
        for kind in zip(*changes, strict=True):
            columns.append(np.clip(_own_effects(y, covariates, np.stack(kind, axis=2), season) / width, -LIMIT, LIMIT))
        return columns


def _covariate(panel: Panel, role: str, name: str, before: int, ahead: int) -> np.ndarray:
    if has_covariate(panel, role, name):
        return panel.window(slice(None), panel.ends - before, before + ahead, name)
    return np.zeros((len(panel), before + ahead), np.float32)
