"""A forecast as it is published: any quantile, whole numbers for counts, chances, and the value for the metric."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Protocol

import numpy as np

from nightcast.data_contracts.forecast import LEVELS, MEDIAN, Forecast
from nightcast.models.traits import rounded
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.marginals import Marginals

# Between and beyond the levels, a quantile is a straight line in the normal score.
_FINE_LEVELS = np.concatenate([[1e-6, 1e-4], np.linspace(0.001, 0.999, 999), [1 - 1e-4, 1 - 1e-6]])
_FINE_SCORES = np.array([NormalDist().inv_cdf(level) for level in _FINE_LEVELS])
SCORES = np.interp(LEVELS, _FINE_LEVELS, _FINE_SCORES).astype(np.float32)
LEAST_CHANCE = 0.001
TYPICAL_SMAPE = 0.25  # Of a forecast of a small count that is not zero, as a share of the worst, 200.
ZERO_CHANCE = (1 - TYPICAL_SMAPE) / (2 - TYPICAL_SMAPE)  # From which forecasting zero costs less.


class Outlook(Protocol):
    """What may happen at each of [series, steps]."""

    @property
    def forecast(self) -> np.ndarray: ...

    @property
    def mean(self) -> np.ndarray: ...

    @property
    def marginals(self) -> Marginals: ...

    def quantile(self, level: float) -> np.ndarray: ...

    def above(self, threshold: float | np.ndarray) -> np.ndarray:
        """The probability of a value above the threshold."""

    def scenario(self, index: int) -> np.ndarray:
        """One course of events, whose steps err together as those of one backtest window did."""

    @property
    def scenarios(self) -> int: ...


def value_at(quantiles: np.ndarray, scores: np.ndarray | float) -> np.ndarray:
    """The quantile at a normal score: one for all cells, or an array that broadcasts to them."""
    lower = np.clip(np.searchsorted(SCORES, scores, side="right") - 1, 0, len(LEVELS) - 2)
    share = ((scores - SCORES[lower]) / (SCORES[lower + 1] - SCORES[lower])).astype(np.float32)
    if np.ndim(scores):
        index = np.broadcast_to(lower, quantiles.shape[1:])[None]
        below, above = (np.take_along_axis(quantiles, index + k, axis=0)[0] for k in (0, 1))
    else:
        below, above = quantiles[lower], quantiles[lower + 1]
    return np.where(share == 1, above, below + share * (above - below))


def score_of(quantiles: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The normal score of the probability of at most each value; the inverse of `value_at`."""
    lower = np.clip((quantiles <= values).sum(axis=0) - 1, 0, len(LEVELS) - 2)
    below, above = (np.take_along_axis(quantiles, lower[None] + k, axis=0)[0] for k in (0, 1))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        share = np.where(above > below, (values - below) / (above - below), np.where(values >= above, np.inf, -np.inf))
        scores = SCORES[lower] + share * (SCORES[lower + 1] - SCORES[lower])
    return np.where(np.isnan(values), np.nan, np.clip(scores, _FINE_SCORES[0], _FINE_SCORES[-1]))


def score_at(level: np.ndarray | float) -> np.ndarray:
    return np.interp(level, _FINE_LEVELS, _FINE_SCORES).astype(np.float32)


def level_at(score: np.ndarray) -> np.ndarray:
    return np.interp(score, _FINE_SCORES, _FINE_LEVELS)


def published_point(forecast: Forecast, metric: str, whole: np.ndarray) -> np.ndarray:
    """The value with the least expected error.

    Under sMAPE, any other forecast of a zero costs 200, as does a forecast of zero for any other value. So a count is
    forecast as zero where that is likely enough, and otherwise by the median of its other values.
    """
    point = forecast.point(metric)
    if metric in ("mse", "rmse"):
        return point
    point = rounded(point, whole)
    if metric == "smape":
        cells = whole[:, None] & (forecast.quantiles[0] > -0.5) & (forecast.quantiles[1] < 0.5)
        quantiles = forecast.quantiles[:, cells]
        zero = level_at(score_of(quantiles, np.full(quantiles.shape[1], 0.5, np.float32)))
        otherwise = np.maximum(np.rint(value_at(quantiles, score_at((1 + zero) / 2))), 1)
        point[cells] = np.where(zero > ZERO_CHANCE, 0, otherwise)
    return point


@dataclass(frozen=True)
class Distribution:
    """An `Outlook` from a forecast that lies within its bounds."""

    raw: Forecast
    bounds: Bounds
    whole: np.ndarray
    metric: str
    paths: np.ndarray  # [scenarios, steps] normal scores.

    @cached_property
    def forecast(self) -> np.ndarray:
        return published_point(self.raw, self.metric, self.whole)

    @property
    def mean(self) -> np.ndarray:
        return self.raw.mean

    @property
    def marginals(self) -> Marginals:
        return Marginals.of(self.raw, self.bounds, self.whole)

    def quantile(self, level: float) -> np.ndarray:
        if level in LEVELS:
            return rounded(self.raw.quantiles[LEVELS.index(level)], self.whole)
        return rounded(self.bounds.clip_points(value_at(self.raw.quantiles, score_at(level))), self.whole)

    def above(self, threshold: float | np.ndarray) -> np.ndarray:
        limit = np.where(self.whole, np.floor(threshold) + 0.5, threshold)[:, None]
        chance = np.clip(1 - level_at(score_of(self.raw.quantiles, limit)), LEAST_CHANCE, 1 - LEAST_CHANCE)
        certain = self.raw.quantiles[0] == self.raw.quantiles[-1]
        chance = np.where(certain, self.raw.quantiles[MEDIAN] > np.reshape(threshold, (-1, 1)), chance)
        return np.where(np.reshape(threshold, (-1, 1)) < self.bounds.lowest, 1.0, chance)

    def scenario(self, index: int) -> np.ndarray:
        return self.bounds.clip_points(value_at(self.raw.quantiles, self.paths[index]))

    @property
    def scenarios(self) -> int:
        return len(self.paths)
