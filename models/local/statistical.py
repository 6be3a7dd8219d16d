"""Classical models, fitted to each series on its own by statsforecast."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from nightcast.data_contracts.forecast import LEVELS, MEDIAN, Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, History, Model, Probabilistic
from nightcast.models.registry import register

MAX_LOOKBACK = 1024
MIN_LENGTH = 8
INTERVALS = [round(100 * (2 * level - 1)) for level in LEVELS[MEDIAN + 1 :]]
QUANTILES = [*(f"lo-{share}" for share in reversed(INTERVALS)), "mean", *(f"hi-{share}" for share in INTERVALS)]


class Statistical(Model):
    """There is nothing to keep: each forecast fits the series as it then stands."""

    gives_intervals: ClassVar[bool] = True

    @dataclass(frozen=True)
    class Options:
        pass

    @abstractmethod
    def method(self, season: int) -> Any: ...

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        return self.load(Path())

    def load(self, folder: Path) -> Fitted:
        return FittedIntervals(self) if self.gives_intervals else FittedPoints(self)


class FittedPoints(Fitted):
    model: Statistical

    def __init__(self, model: Statistical) -> None:
        self.model, self.history = model, History()

    def fits(self, panel: Panel, **arguments: Any) -> Iterator[tuple[int, dict[str, np.ndarray]]]:
        """Each row and what the method says of it. A series too short or too flat for it gets its last value."""
        goal = self.model.goal
        for rows, block in panel.blocks(max(MAX_LOOKBACK, 3 * goal.season)):
            for row, values in zip(rows, block.astype(np.float64), strict=True):
                seen = np.flatnonzero(~np.isnan(values))
                if not len(seen):
                    continue
                if len(seen) < MIN_LENGTH or np.ptp(values[seen]) == 0:
                    yield row, dict.fromkeys(QUANTILES, values[seen[-1:]])
                    continue
                y = np.interp(np.arange(seen[0], seen[-1] + 1), seen, values[seen])  # Straight lines bridge the gaps.
                method = self.model.method(goal.season if len(y) >= 2 * goal.season else 1)
                with warnings.catch_warnings(action="ignore"):
                    found = method.forecast(y, len(values) - 1 - seen[-1] + goal.horizon, **arguments)
                yield row, {name: np.asarray(column)[-goal.horizon :] for name, column in found.items()}

    def predict(self, panel: Panel) -> np.ndarray:
        forecast = np.zeros((len(panel), self.model.goal.horizon), np.float32)
        for row, found in self.fits(panel):
            forecast[row] = found["mean"]
        return forecast


class FittedIntervals(FittedPoints, Probabilistic):
    def forecast(self, panel: Panel) -> Forecast:
        total = Forecast.empty(len(panel), self.model.goal.horizon)
        for row, found in self.fits(panel, level=INTERVALS):
            total.quantiles[:, row], total.mean[row] = (
                np.sort([found[name] for name in QUANTILES], axis=0),
                found["mean"],
            )
        return total

    predict = Probabilistic.predict


@register("ets")
class Ets(Statistical):
    """Exponential smoothing, with its error, trend and season chosen by AICc (Hyndman et al., 2002)."""

    def method(self, season: int) -> Any:
        from statsforecast.models import AutoETS

        return AutoETS(season)


@register("theta")
class Theta(Statistical):
    """The Theta method (Assimakopoulos and Nikolopoulos, 2000)."""

    def method(self, season: int) -> Any:
        from statsforecast import models

        return models.Theta(season)


@register("croston")
class Croston(Statistical):
    """Croston's method (1972) for intermittent demand: a flat rate, from sizes and the gaps between them."""

    gives_intervals = False

    def method(self, season: int) -> Any:
        from statsforecast.models import CrostonClassic

        return CrostonClassic()
