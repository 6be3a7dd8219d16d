"""Forecasts that need no training."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import last_observed, row_mean, row_median
from nightcast.models.base import Fitted, History, Model
from nightcast.models.registry import register


class Baseline(Model):
    prior = 0.1

    @dataclass(frozen=True)
    class Options:
        pass

    @property
    @abstractmethod
    def lookback(self) -> int | None:
        """The steps that the rule reads; None for whole series."""

    @abstractmethod
    def rule(self, block: np.ndarray) -> np.ndarray:
        """[rows, horizon or 1] forecasts from [rows, lookback] values; NaN where the rule has nothing to go on."""

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        return FittedBaseline(self)

    def load(self, folder: Path) -> Fitted:
        return FittedBaseline(self)


class FittedBaseline(Fitted):
    model: Baseline

    def __init__(self, model: Baseline) -> None:
        self.model, self.history = model, History()

    def predict(self, panel: Panel) -> np.ndarray:
        forecast = np.empty((len(panel), self.model.goal.horizon), dtype=np.float32)
        for rows, block in panel.blocks(self.model.lookback):
            forecast[rows] = self.model.rule(block)
        blank = np.flatnonzero(np.isnan(forecast).any(axis=1))
        for rows, block in panel.take(blank).blocks():
            last, known = np.nan_to_num(last_observed(block))[:, None], forecast[blank[rows]]
            forecast[blank[rows]] = np.where(np.isnan(known), last, known)
        return forecast


@register("naive")
class Naive(Baseline):
    """Repeats the last observed value."""

    lookback = 1

    def rule(self, block: np.ndarray) -> np.ndarray:
        return block


@register("seasonal-naive")
class SeasonalNaive(Baseline):
    """Repeats the last season. A gap takes the same phase of an earlier season."""

    @property
    def lookback(self) -> int:
        return 4 * self.goal.season

    def rule(self, block: np.ndarray) -> np.ndarray:
        season = last_observed(block.reshape(len(block), -1, self.goal.season).swapaxes(1, 2))
        return season[:, np.arange(self.goal.horizon) % self.goal.season]


@register("naive2")
class Naive2(Baseline):
    """The M4 competition's baseline: the last value, seasonally adjusted if a test at 90% finds a season."""

    lookback = None

    def rule(self, block: np.ndarray) -> np.ndarray:
        season, width, horizon = self.goal.season, block.shape[1], self.goal.horizon
        if season == 1 or width < 3 * season:
            return block[:, -1:]
        values = block.astype(np.float64)
        with np.errstate(divide="ignore", invalid="ignore"):
            indices = self._indices(values)
            usable = self._is_seasonal(values) & (indices > 0).all(axis=1) & ~(values < 0).any(axis=1)
        indices = np.where(usable[:, None], indices, 1.0)
        return (
            last_observed(values / indices[:, np.arange(-width, 0) % season])[:, None]
            * indices[:, np.arange(horizon) % season]
        )

    def _is_seasonal(self, values: np.ndarray) -> np.ndarray:
        season, count = self.goal.season, np.count_nonzero(~np.isnan(values), axis=1)
        x = np.nan_to_num(values - row_mean(values)[:, None])
        r = np.stack([np.vecdot(x[:, lag:], x[:, :-lag]) for lag in range(1, season + 1)]) / np.vecdot(x, x)
        return (count >= 3 * season) & (
            np.abs(r[-1]) > 1.645 * np.sqrt((1 + 2 * np.square(r[:-1]).sum(axis=0)) / count)
        )

    def _indices(self, values: np.ndarray) -> np.ndarray:
        """[rows, season] mean ratios to the centred moving average, from the phase of the first forecast step."""
        season, half = self.goal.season, self.goal.season // 2
        trend = sliding_window_view(values, season, axis=1).mean(axis=2)
        if season % 2 == 0:
            trend = (trend[:, 1:] + trend[:, :-1]) / 2
        padding = (0, 0), (half + -values.shape[1] % season, half)
        ratios = np.pad(values[:, half:-half] / trend, padding, constant_values=np.nan)
        return row_mean(ratios.reshape(len(values), -1, season).swapaxes(1, 2))


@register("median-of-medians")
class MedianOfMedians(Baseline):
    """The median of the medians of ever longer windows, flat. Gaps are skipped, where the original fills zeros."""

    WINDOWS = (6, 12, 18, 30, 48, 78, 126, 203, 329)
    lookback = WINDOWS[-1]

    def rule(self, block: np.ndarray) -> np.ndarray:
        span = self.lookback - (np.abs(block) > 0).argmax(axis=1)
        block = np.where(np.arange(self.lookback, 0, -1) > span[:, None], np.float32(np.nan), block)
        medians = np.stack([row_median(block[:, -width:]) for width in self.WINDOWS], axis=1)
        medians[:, 1:][span[:, None] < self.WINDOWS[1:]] = np.nan
        level = row_median(medians)
        counts = ~(np.floor(block) < block).any(axis=1)
        return np.where(counts & (np.abs(level) < 1), 0, level)[:, None]
