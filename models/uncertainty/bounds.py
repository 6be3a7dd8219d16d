"""How far a forecast may lie from its series' history before it is absurd."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import HIGH, Forecast
from nightcast.models.traits import Traits

REACH = 5.0  # Times the range of the history, and
TREND_REACH = 2.0  # this many times more for each length of the history that a step lies ahead.
LARGEST = float(np.finfo(np.float32).max)


Limit = float | np.ndarray | None  # For all series, or for each.


def _at_most(limit: Limit, whole: np.ndarray) -> np.ndarray:
    exact = np.clip(np.inf if limit is None else limit, -LARGEST, LARGEST)
    nearest = exact.astype(np.float32)
    below = np.where(nearest <= exact, nearest, np.nextafter(nearest, np.float32(-LARGEST)))
    return np.where(whole, np.floor(below), below)[:, None]


@dataclass(frozen=True)
class Bounds:
    """[series, steps] each. A series that has never been negative may not become so."""

    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def of(cls, traits: Traits, horizon: int) -> Self:
        """A series with no value has no bounds."""
        low, high = (extreme.astype(np.float64)[:, None] for extreme in (traits.minimum, traits.maximum))
        count = np.maximum(traits.observed, 1)[:, None]
        # A few values may lie close together by chance, so their size counts too.
        span = np.maximum(high - low, np.maximum(np.abs(high), np.abs(low)) / count**2)
        reach = span * (REACH + TREND_REACH * np.arange(1, horizon + 1) / count)
        lowest, highest = np.fmax(low - reach, np.where(low >= 0, 0, -LARGEST)), np.fmin(high + reach, LARGEST)
        return cls(lowest.astype(np.float32), highest.astype(np.float32))

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.lowest[rows], self.highest[rows])

    def within(self, minimum: Limit, maximum: Limit, whole: np.ndarray) -> Self:
        """Narrowed to a user's limits, which are rounded inward: to float32, and for counts to whole numbers."""
        low, high = -_at_most(None if minimum is None else -minimum, whole), _at_most(maximum, whole)
        return type(self)(np.clip(self.lowest, low, high), np.clip(self.highest, low, high))

    def grade(self, forecast: Forecast) -> np.ndarray:
        """For each series: 0 if the median breaks the bounds, 1 if only the 90% quantile does, and otherwise 2.

        The outer tails, and a dip below zero, are simply cut off.
        """
        median = forecast.median
        plausible = (((median >= self.lowest) | (self.lowest == 0)) & (median <= self.highest)).all(axis=1)
        return plausible * (1 + (forecast.quantiles[HIGH] <= self.highest).all(axis=1))

    def clip_points(self, values: np.ndarray) -> np.ndarray:
        """What is not a number becomes the lowest value."""
        clipped = np.fmax(values, self.lowest)
        return np.minimum(clipped, self.highest, out=clipped)

    def clip(self, forecast: Forecast) -> Forecast:
        return replace(forecast, quantiles=self.clip_points(forecast.quantiles), mean=self.clip_points(forecast.mean))
