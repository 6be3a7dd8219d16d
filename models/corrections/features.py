"""What a correction knows of each step of a window. Sizes are in widths of the network's 80% interval."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nightcast.data_contracts.forecast import HIGH, LOW, Forecast
from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import last_observed, row_mean
from nightcast.models.base import Goal
from nightcast.models.corrections import own_effects
from nightcast.models.corrections.closures import some_values
from nightcast.models.statistics import LOOKS_AHEAD
from nightcast.models.training.encoding import Encoder, has_covariate

CONTEXT = 240  # Steps of history, or two seasons if that is more.
MAX_PROCESS_CONTEXT = 600  # The Gaussian process costs the cube of its own.
LIMIT = 30.0
RARE = 0.1


def widths_of(base: Forecast) -> np.ndarray:
    """Each step's width, steadied by its window's. It is 0 only where the network has no doubt at any step."""
    width = base.quantiles[HIGH] - base.quantiles[LOW]
    return 0.75 * width + 0.25 * width.mean(axis=1, keepdims=True)


def _seasonal_mean(values: np.ndarray, season: int, cycles: int, horizon: int) -> np.ndarray:
    """At each step's phase, the mean over the last so many cycles of `values`, which end at the origin."""
    cycles = min(cycles, values.shape[1] // season)
    means = row_mean(values[:, -cycles * season :].reshape(len(values), cycles, season).swapaxes(1, 2))
    return means[:, np.arange(horizon) % season]


def _smoothed(values: np.ndarray, steps: int) -> np.ndarray:
    """The mean of so many steps around each."""
    padded = np.pad(values, ((0, 0), (steps // 2, (steps - 1) // 2)), constant_values=np.nan)
    seen = ~np.isnan(padded)
    totals, counts = (
        np.pad(part.cumsum(axis=1, dtype=float), ((0, 0), (1, 0))) for part in (np.where(seen, padded, 0), seen)
    )
    count = counts[:, steps:] - counts[:, :-steps]
    return (totals[:, steps:] - totals[:, :-steps]) / np.where(count > 0, count, np.nan)


def _earlier_cycles(panel: Panel, median: np.ndarray, goal: Goal) -> list[np.ndarray]:
    """How the series went on from here one and two long seasons ago, less the median: whole, smoothed, and the rest."""
    horizon, long = goal.horizon, goal.seasons[-1]
    steps, columns = goal.season if long > goal.season else 3, []
    now = row_mean(panel.window(slice(None), panel.ends - 2 * steps, 2 * steps))[:, None]
    for cycles in math.ceil(horizon / long) + np.arange(2):
        then = panel.window(slice(None), panel.ends - cycles * long - 2 * steps, 2 * steps + horizon)
        whole = then[:, 2 * steps :] - row_mean(then[:, : 2 * steps])[:, None] + now - median
        columns += [whole, smooth := _smoothed(whole, steps), whole - smooth]
    return columns


@dataclass(frozen=True)
class Features:
    """The covariates by name, as training found them."""

    future: list[str]
    past: list[str]
    calendar: list[str]
    static: Encoder
    rare: list[str]  # The future covariates that are nearly always 0, such as a holiday.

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
        calendar = [name for name, fits in cycles.items() if step and fits]
        static = {name: column for name, column in panel.static.items() if name != LOOKS_AHEAD}
        encoder = Encoder.fit(replace(panel, static=static), frozenset({"static"}))
        samples = {name: some_values(panel, name) for name in sorted(panel.future)}
        rare = [
            name for name, values in samples.items() if (np.abs(values) > 0).sum() < RARE * (~np.isnan(values)).sum()
        ]
        return cls(sorted(panel.future), sorted(panel.past), calendar, encoder, rare)

    @classmethod
    def of_json(cls, saved: dict[str, Any]) -> Self:
        return cls(saved["future"], saved["past"], saved["calendar"], Encoder(**saved["static"]), saved["rare"])

    def table(self, panel: Panel, base: Forecast, goal: Goal) -> np.ndarray:
        """[windows, horizon, features], with NaN for what is not known."""
        horizon, season, long = goal.horizon, goal.season, goal.seasons[-1]
        context = max(min(CONTEXT, math.ceil(panel.lengths.max(initial=0) / season) * season), 2 * season)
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
        columns += [np.log(width.mean(axis=1, keepdims=True)), *self.static.static(panel).T[..., None]]
        columns += [*self.dates(panel, 0, horizon), *(one / width for one in _earlier_cycles(panel, median, goal))]
        for name in self.past:
            values = covariate_window(panel, "past", name, season + 1, 0)
            columns += [values[:, -1:], values[:, -1:] - row_mean(values)[:, None]]
        if self.future:
            columns += self._known_ahead(panel, y, median, width, goal)
        table = np.empty((len(columns), len(panel), horizon), np.float32)
        for index, column in enumerate(columns):
            table[index] = column
        return np.moveaxis(table, 0, 2)

    def rare_steps(self, panel: Panel, horizon: int) -> np.ndarray:
        found = np.zeros((len(panel), horizon), bool)
        for name in self.rare:
            found |= np.abs(covariate_window(panel, "future", name, 0, horizon)) > 0
        return found

    def dates(self, panel: Panel, first: int, width: int) -> list[np.ndarray]:
        """The parts of the calendar, from `first` steps after each series' end."""
        if not self.calendar:
            return []
        origins, index = np.unique(panel.ends, return_inverse=True)
        times = panel.grid.local_times(origins[:, None] + first + np.arange(width))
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

    def _known_ahead(
        self, panel: Panel, y: np.ndarray, median: np.ndarray, width: np.ndarray, goal: Goal
    ) -> list[np.ndarray]:
        """Each covariate and how it has changed, and the effect of those changes in the series' own past."""
        context, horizon, season = y.shape[1], goal.horizon, goal.season
        columns, courses, changes = [], [], []
        for name in self.future:
            values = covariate_window(panel, "future", name, context, horizon)
            past, ahead = np.where(np.isnan(y), np.nan, values[:, :context]), values[:, context:]
            usual = [_seasonal_mean(past, season, cycles, horizon) for cycles in (1, 4)]
            last_season, coming = (row_mean(part)[:, None] for part in (past[:, -season:], ahead))
            courses.append([past, ahead, usual[1]])
            changes.append([ahead - one for one in (*usual, last_season)])
            following = np.pad(ahead[:, 1:], ((0, 0), (0, 1)), constant_values=np.nan)
            around = [values[:, context - 1 : -1], following, values[:, context - 1 : context], coming]
            columns += [ahead, *changes[-1], *(one - ahead for one in around), coming - last_season]
        before, ahead, usual_ahead = (np.stack(kind, axis=2) for kind in zip(*courses, strict=True))
        effects = [
            own_effects.by_ridge(y, before, np.stack(kind, axis=2), season) for kind in zip(*changes, strict=True)
        ]
        recent = slice(-MAX_PROCESS_CONTEXT, None)
        expected, effect = own_effects.by_gaussian_process(y[:, recent], before[:, recent], ahead, usual_ahead, season)
        effects = [np.clip(one / width, -LIMIT, LIMIT) for one in (*effects, expected - median, effect)]
        return [*columns, *effects, *(one.mean(axis=1, keepdims=True) for one in effects[-2:])]


def covariate_window(panel: Panel, role: str, name: str, before: int, ahead: int) -> np.ndarray:
    if has_covariate(panel, role, name):
        return panel.window(slice(None), panel.ends - before, before + ahead, name)
    return np.zeros((len(panel), before + ahead), np.float32)
