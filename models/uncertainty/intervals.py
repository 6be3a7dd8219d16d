"""A spread around a point forecast, from its backtest errors.

An error is measured in log1p units (plain ones for series with negative values), and divided by a width that
a small regression expects from the series' recent volatility and the step. Quantiles of those ratios, from a few
groups of steps, then turn any forecast and width into quantiles, probabilities or whole scenarios.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightcast.data_contracts import forecast as distributions
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, signed_exp, signed_log, spread_rows
from nightcast.models.base import Goal
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.models.uncertainty.saved_arrays import SavedArrays

LEVELS = np.concatenate([[0.001, 0.0025], np.linspace(0.005, 0.995, 199), [0.9975, 0.999]])
MAX_WINDOWS = 5000
SCENARIOS = 400
POINTS_PER_GROUP = 300
SHRINKAGE = 30  # Windows' worth of belief that the width is simply the mean volatility.


def _forward(values: np.ndarray, traits: Traits) -> np.ndarray:
    return np.where(traits.nonnegative[:, None], signed_log(values), values)


def _backward(values: np.ndarray, traits: Traits) -> np.ndarray:
    return traits.clip(np.where(traits.nonnegative[:, None], signed_exp(values), values))


def volatility(panel: Panel, goal: Goal, traits: Traits) -> np.ndarray:
    """[series, 5] mean absolute changes: over a step (lately, and for longer), a season and the horizon;
    and the distance from the mean. NaN where too little is observed."""
    found, season = np.empty((len(panel), 5), dtype=np.float32), goal.season
    reach = math.ceil(goal.horizon / season) * season
    for rows, block in panel.blocks(goal.recent + reach):
        x = _forward(block, traits.take(rows))
        step, recent = np.abs(np.diff(x)), x[:, -goal.recent :]
        changes = [step[:, -max(season, 7) :], step, np.abs(recent[:, season:] - recent[:, :-season])]
        changes += [np.abs(x[:, reach:] - x[:, :-reach]), np.abs(recent - row_mean(recent)[:, None])]
        found[rows] = np.stack([row_mean(change) for change in changes], axis=1)
    return found


def _describe(changes: np.ndarray, typical: float) -> tuple[np.ndarray, np.ndarray]:
    """Each window's mean volatility, and what the regression knows of it."""
    base = row_mean(changes)
    base = np.where(base > 0, base, np.float32(typical / 4))[:, None]
    ratios = np.log(np.nan_to_num(changes / base, nan=1.0) + 0.1)
    return base, np.concatenate([ratios, np.log(base)], axis=1)


def _log_steps(horizon: int) -> np.ndarray:
    steps = np.log(np.arange(1, horizon + 1, dtype=np.float32))
    return steps - steps.mean()


@dataclass(frozen=True)
class Intervals(SavedArrays):
    typical: np.ndarray  # The median volatility, for series that show none.
    bounds: np.ndarray  # [3, features]: the mean, least and greatest values that the regression saw.
    slopes: np.ndarray  # [2, features + 1]: effects on the log width, and on its growth with the log step.
    ratios: np.ndarray  # [horizon, LEVELS]
    paths: np.ndarray  # [scenarios, horizon] ratios, each from one backtest window.

    @classmethod
    def fit(cls, forecast: np.ndarray, truth: np.ndarray, changes: np.ndarray, traits: Traits) -> Self:
        varied = np.flatnonzero(traits.minimum < traits.maximum)  # Constant series are not forecast by a model.
        keep = varied[spread_rows(len(varied), MAX_WINDOWS)] if len(varied) else np.arange(len(truth))
        traits, changes, horizon = traits.take(keep), changes[keep], truth.shape[1]
        error = _forward(truth[keep], traits) - _forward(forecast[keep], traits)
        means = row_mean(changes)
        typical = np.median(means[means > 0]) if (means > 0).any() else np.float32(1e-6)
        base, features = _describe(changes, float(typical))
        bounds = np.stack([features.mean(axis=0), *np.quantile(features, [0.01, 0.99], axis=0)])
        design = np.pad(np.clip(features, bounds[1], bounds[2]) - bounds[0], ((0, 0), (0, 1)), constant_values=1)

        size, steps = np.log(np.abs(error / base) + 0.25), _log_steps(horizon)
        seen, terms = ~np.isnan(size), np.stack([np.ones_like(steps), steps])
        gram = np.einsum("wab,wi,wj->aibj", np.einsum("wh,ah,bh->wab", seen, terms, terms), design, design, dtype=float)
        moment = (terms @ np.nan_to_num(size).T @ design).ravel()
        penalty = np.tile(np.append(np.full(features.shape[1], SHRINKAGE), 0.01), 2) * seen.sum(axis=1).mean()
        slopes = np.linalg.solve(gram.reshape(len(moment), -1) + np.diag(penalty), moment).reshape(2, -1)

        draft = cls(np.array(typical), bounds, slopes.astype(np.float32), np.zeros((horizon, 0)), np.empty(0))
        ratio = error / draft.widths(changes)
        paths = np.nan_to_num(ratio[seen.sum(axis=1) >= 0.9 * np.quantile(seen.sum(axis=1), 0.9, method="lower")])
        return cls(draft.typical, bounds, draft.slopes, _by_step(ratio), paths[spread_rows(len(paths), SCENARIOS)])

    def widths(self, changes: np.ndarray) -> np.ndarray:
        base, features = _describe(changes, float(self.typical))
        design = np.clip(features, self.bounds[1], self.bounds[2]) - self.bounds[0]
        level, growth = (design @ self.slopes[:, :-1].T + self.slopes[:, -1]).T
        return (base * np.exp(level[:, None] + growth[:, None] * _log_steps(len(self.ratios)))).astype(np.float32)

    def around(self, forecast: np.ndarray, changes: np.ndarray, traits: Traits) -> "Spread":
        """`forecast` is not yet rounded. A constant series gets no width."""
        constant = (traits.minimum == traits.maximum) & (traits.observed > 3)
        return Spread(self, forecast, np.where(constant[:, None], 0, self.widths(changes)), traits)


def _by_step(ratio: np.ndarray) -> np.ndarray:
    """[horizon, LEVELS] quantiles from up to four groups of steps. Few points push them outward, as they should."""
    seen, horizon = ~np.isnan(ratio), ratio.shape[1]
    groups = int(np.clip(min(seen.sum() // POINTS_PER_GROUP, len(ratio) // 30), 1, 4))
    group = (groups * np.sqrt(np.arange(horizon) / horizon)).astype(int)
    table = np.empty((horizon, len(LEVELS)), dtype=np.float32)
    for index in np.unique(group):
        values = ratio[seen & (group == index)]
        values = values if len(values) >= 30 else ratio[seen]
        if len(ratio) < 30:  # Too few windows to tell a skew or a bias from chance.
            values = np.concatenate([values, -values])
        table[group == index] = np.quantile(values, LEVELS, method="weibull")
    return 0.75 * table - 0.25 * table[:, ::-1]  # Only half of a backtest's bias and skew comes back.


@dataclass(frozen=True)
class Spread:
    """An `Outlook` around points. A model of format 1 publishes it as it is."""

    intervals: Intervals
    centre: np.ndarray
    width: np.ndarray
    traits: Traits
    bounds: Bounds | None = None

    def within(self, bounds: Bounds) -> Self:
        return replace(self, bounds=bounds)

    @property
    def forecast(self) -> np.ndarray:
        return self.traits.conform(self.centre)

    def _shifted(self, ratio: np.ndarray) -> np.ndarray:
        moved = _backward(_forward(self.centre, self.traits) + self.width * ratio.astype(np.float32), self.traits)
        moved = np.where(self.width > 0, moved, self.centre)
        return self.bounds.clip_points(moved) if self.bounds else moved

    def _at(self, level: float) -> np.ndarray:
        lower, share = divmod(float(np.interp(level, LEVELS, np.arange(len(LEVELS)))), 1)
        below, above = (self.intervals.ratios[:, min(int(lower) + k, len(LEVELS) - 1)].astype(float) for k in (0, 1))
        return self._shifted(below + share * (above - below))

    def as_forecast(self) -> distributions.Forecast:
        """The points stand for the median."""
        lower = [np.minimum(self._at(level), self.centre) for level in distributions.LEVELS if level < 0.5]
        upper = [np.maximum(self._at(level), self.centre) for level in distributions.LEVELS if level > 0.5]
        return distributions.Forecast.of_quantiles(np.stack([*lower, self.centre, *upper]))

    @property
    def mean(self) -> np.ndarray:
        return self.as_forecast().mean

    @property
    def marginals(self) -> Marginals:
        assert self.bounds
        return Marginals.of(self.as_forecast(), self.bounds, self.traits.whole)

    def quantile(self, level: float) -> np.ndarray:
        """Quantiles never cross one another, nor the forecast, which stands for the median."""
        if level == 0.5:
            return self.forecast
        raw = self._at(level)
        # A count lies inside an interval exactly when it lies inside that interval rounded inward.
        rounded, side = (np.ceil(raw - 1e-3) + 0, np.minimum) if level < 0.5 else (np.floor(raw + 1e-3), np.maximum)
        return side(np.where(self.traits.whole[:, None], rounded, raw), self.forecast)

    def above(self, threshold: float | np.ndarray) -> np.ndarray:
        limit = np.where(self.traits.whole, np.floor(threshold) + 0.5, threshold)[:, None]
        distance = _forward(limit, self.traits) - _forward(self.centre, self.traits)
        ratio = distance / np.where(self.width > 0, self.width, 1)
        below = [np.interp(column, row, LEVELS) for column, row in zip(ratio.T, self.intervals.ratios, strict=True)]
        chance = np.where(self.width > 0, 1 - np.stack(below, axis=1), distance < 0)
        return np.where((self.traits.nonnegative & (threshold < 0))[:, None], 1.0, chance)

    def scenario(self, index: int) -> np.ndarray:
        return self._shifted(self.intervals.paths[index])

    @property
    def scenarios(self) -> int:
        return len(self.intervals.paths)
