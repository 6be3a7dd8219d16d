"""What a model says of the future: quantiles on one fixed set of levels, and a mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

LEVELS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
LOW, MEDIAN, HIGH = (LEVELS.index(level) for level in (0.1, 0.5, 0.9))
DECILES = slice(LOW, HIGH + 1)
ODD_DECILES = slice(LOW, HIGH + 1, 2)  # Enough to learn from, or to judge by.
# The probability that each quantile stands for, by the trapezoid rule.
MASSES = (0.03, 0.045, 0.075, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.075, 0.045, 0.03)


@dataclass(frozen=True)
class Forecast:
    """All arrays are float32.

    `events` runs from 0 to 1. It is 1 at a step for which the model knows a cause, such as a holiday, that takes the
    series far from what its history suggests. An ensemble then follows that model, and does not average the event away.
    """

    quantiles: np.ndarray  # [LEVELS, series, steps]
    mean: np.ndarray  # [series, steps]
    events: np.ndarray | None = None  # [series, steps]

    @classmethod
    def of_quantiles(cls, quantiles: np.ndarray) -> Self:
        """With the mean that the quantiles imply. A matrix product would wake threads that compete with PyTorch's."""
        mean = np.einsum("l,l...->...", np.array(MASSES, np.float32), quantiles)
        return cls(quantiles, np.where(quantiles[0] == quantiles[-1], quantiles[0], mean))

    @classmethod
    def empty(cls, series: int, steps: int) -> Self:
        """Zeros, to be filled with `put`."""
        return cls(np.zeros((len(LEVELS), series, steps), np.float32), np.zeros((series, steps), np.float32))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """The series of all the parts."""
        events = [part.events for part in parts if part.events is not None]
        return cls(
            np.concatenate([part.quantiles for part in parts], axis=1),
            np.concatenate([part.mean for part in parts]),
            np.concatenate(events) if events else None,
        )

    @classmethod
    def average(cls, forecasts: Sequence[Self]) -> Self:
        """Of one model's seeds."""
        if len(forecasts) == 1:
            return forecasts[0]
        events = [one.events for one in forecasts if one.events is not None]
        return cls(
            np.mean([one.quantiles for one in forecasts], axis=0),
            np.mean([one.mean for one in forecasts], axis=0),
            np.mean(events, axis=0) if events else None,
        )

    @property
    def median(self) -> np.ndarray:
        return self.quantiles[MEDIAN]

    def point(self, metric: str) -> np.ndarray:
        """The mean for a squared error, and the median for any other."""
        return self.mean if metric in ("mse", "rmse") else self.median

    def put(self, rows: np.ndarray | slice, part: "Forecast") -> None:
        self.quantiles[:, rows], self.mean[rows] = part.quantiles, part.mean
