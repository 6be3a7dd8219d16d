"""Widens or narrows an ensemble's quantiles, by as much as its backtests give evidence for."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import HIGH, LOW, Forecast
from nightcast.models.arrays import spread_rows
from nightcast.models.uncertainty.actuals import Actuals
from nightcast.models.uncertainty.distribution import score_at, score_of
from nightcast.models.uncertainty.saved_arrays import SavedArrays

FACTORS = np.geomspace(0.5, 2, 21, dtype=np.float32)
PRIOR_WINDOWS = 30  # Windows' worth of belief that the members' own widths are right.
# However many windows there are, they come from a few periods, and a calm one is the likelier to mislead.
TRUST_TO_WIDEN, TRUST_TO_NARROW = 0.75, 0.3
OUTER_LEVELS = slice(LOW, HIGH + 1, HIGH - LOW)
MAX_POINTS = 10_000
SCENARIOS = 400
MIN_PATHS = 30
PERSISTENCE = 0.8  # Of errors from step to step, where backtests have too few windows to show their own.


@dataclass(frozen=True)
class Calibration(SavedArrays):
    factor: np.ndarray  # On each quantile's distance from the median.
    paths: np.ndarray  # [scenarios, horizon] normal scores, which err together as those of a backtest window did.

    @classmethod
    def fit(cls, forecast: Forecast, actuals: Actuals) -> Self:
        paths = _paths(forecast, actuals)
        (forecast,), actuals = actuals.sample([forecast], MAX_POINTS)
        best = _best_factor(forecast, actuals) if len(actuals.truth) else 1.0
        trust = (TRUST_TO_WIDEN if best > 1 else TRUST_TO_NARROW) * actuals.windows / (actuals.windows + PRIOR_WINDOWS)
        return cls(np.array(best**trust, np.float32), paths)

    def apply(self, forecast: Forecast) -> Forecast:
        quantiles = forecast.quantiles - forecast.median
        quantiles *= self.factor
        quantiles += forecast.median
        return replace(forecast, quantiles=quantiles)


def _best_factor(forecast: Forecast, actuals: Actuals) -> float:
    """The one with the least pinball loss. Of those that tie, the nearest to 1."""

    def loss(factor: np.ndarray) -> float:
        return actuals.pinball(actuals.bounds.clip(Calibration(factor, np.empty(0)).apply(forecast)), OUTER_LEVELS)

    return float(min(sorted(FACTORS, key=lambda factor: abs(np.log(factor))), key=loss))


def _paths(forecast: Forecast, actuals: Actuals) -> np.ndarray:
    """Where the actuals of some windows fell in their distributions, ranked so that each step keeps its own."""
    seen, horizon = (~np.isnan(actuals.truth)).sum(axis=1), actuals.truth.shape[1]
    rows = np.flatnonzero(seen >= 0.9 * horizon)
    rows = rows[spread_rows(len(rows), SCENARIOS)]
    noise = np.random.default_rng(0).standard_normal((max(len(rows), SCENARIOS), horizon))
    for step in range(1, horizon):
        noise[:, step] = PERSISTENCE * noise[:, step - 1] + (1 - PERSISTENCE**2) ** 0.5 * noise[:, step]
    scores = noise
    if len(rows) >= MIN_PATHS:
        found, noise = score_of(forecast.quantiles[:, rows], actuals.truth[rows]), noise[: len(rows)]
        scores = np.where(np.isnan(found), noise, found + 1e-3 * noise)  # The noise also breaks ties.
    return score_at((scores.argsort(axis=0).argsort(axis=0) + 0.5) / len(scores))
