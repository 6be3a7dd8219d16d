"""What happened in a backtest's windows, with all that is needed to score a forecast as it would be published."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import DECILES, LEVELS, Forecast
from nightcast.models.arrays import spread_rows
from nightcast.models.evaluation.metrics import average, pinball_losses, score
from nightcast.models.traits import rounded
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.distribution import published_point


@dataclass(frozen=True)
class Actuals:
    truth: np.ndarray  # [windows, steps]
    scale: np.ndarray  # [windows]: MASE's, and NaN for a constant series.
    whole: np.ndarray
    bounds: Bounds
    windows: int  # A sample keeps this count, as the measure of its evidence.
    weights: np.ndarray | None = None  # [windows]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        columns = [(one.truth, one.scale, one.whole, one.bounds.lowest, one.bounds.highest) for one in parts]
        truth, scale, whole, lowest, highest = map(np.concatenate, zip(*columns, strict=True))
        weights = [one.weights for one in parts if one.weights is not None]
        return cls(
            truth, scale, whole, Bounds(lowest, highest), len(truth), np.concatenate(weights) if weights else None
        )

    def sample(self, forecasts: Sequence[Forecast], most: int) -> tuple[list[Forecast], Self]:
        """The forecasts and the actuals at a fixed sample of the scored points, each a window of one step."""
        rows, steps = np.nonzero(~np.isnan(self.truth + self.scale[:, None]))
        chosen = spread_rows(len(rows), most)
        rows, cells = rows[chosen], (rows[chosen, None], steps[chosen, None])
        bounds = Bounds(self.bounds.lowest[cells], self.bounds.highest[cells])
        sampled = [Forecast(np.ascontiguousarray(one.quantiles[:, *cells]), one.mean[cells]) for one in forecasts]
        sampled = [bounds.clip(one) for one in sampled]
        weights = None if self.weights is None else self.weights[rows]
        return sampled, type(self)(self.truth[cells], self.scale[rows], self.whole[rows], bounds, self.windows, weights)

    def error(self, forecast: Forecast, metric: str) -> float:
        """For comparing forecasts of these points, so WAPE goes without its divisor, which may be zero."""
        if metric == "pinball":
            return self.pinball(forecast)
        point = published_point(forecast, metric, self.whole)
        return score("mae" if metric == "wape" else metric, point, self.truth, self.scale, self.weights)

    def pinballs(self, forecast: Forecast, levels: slice = DECILES) -> np.ndarray:
        losses = pinball_losses(np.array(LEVELS[levels]), rounded(forecast.quantiles[levels], self.whole), self.truth)
        return 2 * losses / self.scale[:, None]

    def pinball(self, forecast: Forecast, levels: slice = DECILES) -> float:
        """Twice the mean pinball loss, scaled as MASE is. For a single level of 0.5, it would be MASE."""
        return float(average("mae", self.pinballs(forecast, levels), weights=self.weights))
