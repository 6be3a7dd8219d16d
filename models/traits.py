"""What a series' whole history says about the values that it can take."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nightcast.data_contracts.panel import Panel, Rows
from nightcast.models.arrays import row_mean


def rounded(values: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Whole numbers in the rows of counts."""
    return np.where(whole[:, None], np.rint(values) + 0, values)  # Adding 0 turns -0.0 into 0.0.


@dataclass(frozen=True)
class Traits:
    observed: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray
    whole: np.ndarray

    @classmethod
    def of(cls, panel: Panel) -> Self:
        count = len(panel)
        traits = cls(np.zeros(count, int), np.zeros(count, "f4"), np.zeros(count, "f4"), np.zeros(count, bool))
        for rows, block in panel.blocks():
            traits.observed[rows] = np.count_nonzero(~np.isnan(block), axis=1)
            traits.minimum[rows], traits.maximum[rows] = np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)
            traits.whole[rows] = ~(np.floor(block) < block).any(axis=1)
        return traits

    def take(self, rows: Rows) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def nonnegative(self) -> np.ndarray:
        return ~(self.minimum < 0)

    def clip(self, values: np.ndarray) -> np.ndarray:
        """Keep non-negative series non-negative."""
        return np.maximum(values, np.where(self.nonnegative, 0, -np.inf).astype(values.dtype)[:, None])

    def conform(self, forecast: np.ndarray) -> np.ndarray:
        """Also keep counts whole."""
        return rounded(self.clip(forecast), self.whole)


def mase_scale(panel: Panel, season: int) -> np.ndarray:
    """Each series' mean absolute change over a season, or over a step if it is shorter. NaN if it never changes."""
    scale = np.full(len(panel), np.nan, dtype=np.float32)
    for rows, block in panel.blocks():
        change = row_mean(np.abs(block[:, season:] - block[:, :-season]))
        short = np.isnan(change)
        change[short] = row_mean(np.abs(np.diff(block[short])))
        scale[rows] = np.where(change > 0, change, np.nan)
    return scale


def recent_sizes(panel: Panel, steps: int) -> np.ndarray:
    """The mean size of each series' last values; NaN if it has none."""
    sizes = np.empty(len(panel))
    for rows, block in panel.blocks(steps):
        sizes[rows] = row_mean(np.abs(block))
    return sizes
