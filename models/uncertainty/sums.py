"""Sums of series, as means with joint paths around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from nightcast.data_contracts.periods import Periods


def adding(groups: np.ndarray, count: int | None = None, weights: np.ndarray | float = 1.0) -> Any:
    """The sparse [groups, members] matrix that sums the members of each group."""
    from scipy.sparse import csr_array

    shape = (int(groups.max()) + 1 if count is None else count, len(groups))
    return csr_array((np.full(len(groups), weights, np.float32), (groups, np.arange(len(groups)))), shape)


def add_up(matrix: Any, values: np.ndarray) -> np.ndarray:
    """A matrix from `adding`, applied to the first axis."""
    return np.asarray(matrix @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def add_into(sums: np.ndarray, groups: np.ndarray, values: np.ndarray, weights: np.ndarray | float = 1.0) -> None:
    """Add each of the values to its group's row of the sums."""
    present, members = np.unique(groups, return_inverse=True)
    sums[present] += add_up(adding(members, weights=weights), values)


@dataclass(frozen=True)
class Cells:
    """Each is one series, or the sum of some. A mean past a bound, as a closed shop's zero may be, moves that bound."""

    mean: np.ndarray  # [cells, steps], in float64.
    paths: np.ndarray  # [cells, steps, paths] deviations from it.
    lowest: np.ndarray  # [cells, steps]
    highest: np.ndarray
    whole: np.ndarray  # [cells]

    @classmethod
    def of(cls, mean: np.ndarray, paths: np.ndarray, nonnegative: np.ndarray, whole: np.ndarray) -> Self:
        lowest = np.broadcast_to(np.where(nonnegative, 0, -np.inf)[:, None], mean.shape)
        return cls(mean, paths, lowest, np.broadcast_to(np.inf, mean.shape), whole)

    def room(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest deviation."""
        return np.minimum(self.lowest - self.mean, 0)[..., None], np.maximum(self.highest - self.mean, 0)[..., None]

    def values(self, deviations: np.ndarray) -> np.ndarray:
        return np.clip(deviations, *self.room()) + self.mean[..., None]

    def added(self, matrix: Any) -> Self:
        return self._summed(partial(add_up, matrix), add_up(matrix, ~self.whole) == 0)

    def over(self, periods: Periods) -> Self:
        return self._summed(periods.sums, self.whole)

    def _summed(self, add: Callable[[np.ndarray], np.ndarray], whole: np.ndarray) -> Self:
        return type(self)(
            add(self.mean), add(self.paths), add(np.minimum(self.lowest, self.mean)), add(self.highest), whole
        )

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """[levels, cells, steps]. One sort is several times quicker than NumPy's selection of each."""
        ordered, count = np.sort(self.paths, axis=2), self.paths.shape[2]
        below, share = np.divmod(np.clip(np.array(levels) * count - 0.5, 0, count - 1), 1)
        low, high = (ordered[..., np.minimum(below + k, count - 1).astype(int)].astype(np.float64) for k in (0, 1))
        return np.moveaxis(self.values(low + share * (high - low)), 2, 0)

    def above(self, threshold: float) -> np.ndarray:
        """The chance of a value above it, which paths alone never make certain."""
        limit = (np.where(self.whole, np.floor(threshold) + 0.5, threshold)[:, None] - self.mean)[..., None]
        count, (down, up) = (self.paths > limit).sum(axis=2), self.room()
        is_certain = ((limit < down) | (limit >= up))[..., 0] | ~self.paths.any(axis=2)
        return np.where(is_certain, limit[..., 0] < 0, (count + 0.5) / (self.paths.shape[2] + 1))
