"""Validation windows cut from real series, and the scores of a forecaster on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

DECILES = tuple(level / 10 for level in range(1, 10))
FEWEST_VALUES = 8

# From a history, its two seasonal lags and a horizon to deciles [series, horizon, 9].
Forecaster = Callable[[Tensor, tuple[int, int], int], Tensor]


@dataclass(frozen=True)
class Backtest:
    """How one set is scored. Its last `reserved` steps are the benchmarks' test periods, and are never read."""

    lags: tuple[int, int]
    horizon: int
    metric: str
    origins: int
    stride: int
    reserved: int = 0
    context: int = 1024

    def windows(self, values: np.ndarray) -> tuple[Tensor, Tensor]:
        """Histories and what followed them, at every origin, for the series that have begun and not ended."""
        width = self.context + self.horizon
        usable = torch.tensor(values[:, : values.shape[1] - self.reserved])
        padded = torch.nn.functional.pad(usable, (width, 0), value=torch.nan)
        ends = range(padded.shape[1], width, -self.stride)[: self.origins]
        history, truth = torch.cat([padded[:, end - width : end] for end in ends]).split(self.context, 1)
        kept = (history.isfinite().sum(1) >= FEWEST_VALUES) & truth.isfinite().any(1)
        started = history[kept].isfinite().any(0).cumsum(0) > 0
        return history[kept][:, started], truth[kept]

    def score(self, forecaster: Forecaster, history: Tensor, truth: Tensor) -> dict[str, float]:
        """The median's error, the deciles' pinball loss scaled as MASE is, and the share outside the 80% interval."""
        deciles = forecaster(history, self.lags, self.horizon)
        season = self.lags[0]
        scale = (history[:, season:] - history[:, :-season]).abs().nanmean(1, keepdim=True)
        scale = scale.where(scale > 0, torch.nan)

        counts = (history.nan_to_num() % 1 == 0).all(1, keepdim=True)
        median = torch.where(counts, deciles[..., 4].round(), deciles[..., 4])
        miss = (truth - median).abs()
        size = (truth.abs() + median.abs()).clamp(min=1e-9) / 2
        errors = {"mae": miss, "mase": miss / scale, "smape": 100 * miss / size}

        levels, residuals = deciles.new_tensor(DECILES), truth[..., None] - deciles
        pinball = 2 * torch.maximum(levels * residuals, (levels - 1) * residuals).mean(2) / scale
        slack = 0.01 * scale.nan_to_num()
        outside = (residuals[..., 0] < -slack) | (residuals[..., -1] > slack)
        return {
            "error": errors[self.metric].nanmean().item(),
            "pinball": pinball.nanmean().item(),
            "outside": outside[truth.isfinite()].float().mean().item(),
        }


def seasonal_naive(history: Tensor, lags: tuple[int, int], horizon: int) -> Tensor:
    """The last season again, with deciles from its past errors that widen as a random walk's do."""
    season, steps = lags[0], torch.arange(horizon)
    latest = (history.isfinite() * torch.arange(history.shape[1])).cummax(1).values
    filled = history.gather(1, latest)
    repeated = filled[:, -season:].where(filled[:, -season:].isfinite(), filled[:, -1:])[:, steps % season]
    errors = history[:, season:] - history[:, :-season]
    spread = torch.cat([errors, -errors], 1).nanquantile(torch.tensor(DECILES), 1).T.nan_to_num()
    deciles = repeated[..., None] + spread[:, None] * (steps // season + 1).sqrt()[:, None]
    return torch.where((history < 0).any(1)[:, None, None], deciles, deciles.clamp(min=0))
