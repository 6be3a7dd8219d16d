"""What may happen at each series and step on its own, in the form from which paths are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.models.uncertainty.bounds import Bounds


@dataclass(frozen=True)
class Marginals:
    """Every array has the series first. All but `base` are in the models' terms, and none is rounded."""

    quantiles: np.ndarray  # [series, steps, LEVELS]
    mean: np.ndarray  # [series, steps]
    lowest: np.ndarray  # [series], as are the rest.
    highest: np.ndarray
    whole: np.ndarray
    base: np.ndarray

    @classmethod
    def of(cls, forecast: Forecast, bounds: Bounds, whole: np.ndarray) -> Self:
        quantiles = np.moveaxis(forecast.quantiles, 0, 2)
        return cls(quantiles, forecast.mean, bounds.lowest[:, -1], bounds.highest[:, -1], whole, np.zeros(len(whole)))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.mean)

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def at(self, steps: slice) -> Self:
        return replace(self, quantiles=self.quantiles[:, steps], mean=self.mean[:, steps])

    def after(self, gap: int) -> Self:
        return self.at(slice(gap, None))

    def with_base(self, base: np.ndarray | None) -> Self:
        return self if base is None else replace(self, base=base)

    def plus(self, more: np.ndarray) -> Self:
        """Moved by [series, steps] amounts."""
        more = more.astype(np.float32)
        moved = replace(self, quantiles=self.quantiles + more[..., None], mean=self.mean + more)
        return replace(
            moved, lowest=self.lowest + more.min(axis=1).clip(max=0), highest=self.highest + more.max(axis=1)
        )

    def zero_at(self, cells: np.ndarray) -> Self:
        """Certain to be zero at some [series, steps]."""
        mean = np.where(cells, -self.base[:, None].astype(np.float32), self.mean)
        return replace(self, mean=mean, quantiles=np.where(cells[..., None], mean[..., None], self.quantiles))

    @property
    def forecast(self) -> Forecast:
        """In the data's own terms."""
        return Forecast(np.moveaxis(self.quantiles, 2, 0) + self.base[:, None], self.mean + self.base[:, None])

    @property
    def nonnegative(self) -> np.ndarray:
        return self.lowest + self.base >= 0
