"""Makes parts and totals agree, by weighted least squares within bounds.

The parts are *cells*: groups of series that are in all the same totals. Each level of totals has a *trust*. With one
level, a reconciled total is that share of its own forecast, and the rest of the sum of its parts, if the two are
equally sure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.forecast import HIGH, LOW, Forecast
from nightcast.models.uncertainty.distribution import score_at
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.models.uncertainty.paths import VALUES_AT_ONCE, deviations_at
from nightcast.models.uncertainty.sums import Cells, add_up, adding

SWEEPS, TOLERANCE = 60, 3e-3
TRUSTS = np.linspace(0.05, 0.95, 10)
# A trust whose loss is this share above the best keeps 1/e of its weight, given one window of one total.
CLOSE = 0.16
PRIOR, PRIOR_SPREAD = 0.6, 0.25
APART = 0.35  # Medians this share of an 80% interval apart halve the parts' say.


@dataclass(frozen=True)
class Level:
    """One grouping's totals, with their own forecasts. A total whose mean is NaN has none."""

    of_cell: np.ndarray
    mean: np.ndarray  # [totals, steps], in float64.
    marginals: Marginals
    trust: float
    doubts: np.ndarray  # [totals]

    @cached_property
    def adding(self) -> Any:
        return adding(self.of_cell, len(self.mean))


def doubts_of(own: Forecast, parts: Forecast, parts_know_more: bool) -> np.ndarray:
    """For each total, the variance of its own forecast over that of the sum of its parts, as far as these show it.

    The sum gathers every part's bias, so one far from the total's own forecast counts as less sure; unless the parts
    have covariates that may explain the difference.
    """
    own_width, width = ((one.quantiles[HIGH] - one.quantiles[LOW]).mean(axis=1) + 1e-30 for one in (own, parts))
    apart = 0 if parts_know_more else np.minimum(abs((parts.median - own.median).mean(axis=1)) / own_width, 10)
    return np.nan_to_num(np.clip(own_width / width, 1 / 3, 2) ** 2 / (1 + (apart / APART) ** 2), nan=1)


def trusted(trust: float, doubts: np.ndarray) -> np.ndarray:
    """The share of each total that is its own forecast."""
    return trust / (trust + (1 - trust) * doubts)


def _moves(
    levels: Sequence[Level], gaps: Sequence[np.ndarray], give: np.ndarray, down: np.ndarray, up: np.ndarray
) -> np.ndarray:
    """How far the cells move, between `down` and `up` and in proportion to `give`, to close each level's `gaps`.

    The dual problem is solved a level at a time (block Gauss-Seidel). That needs only sums and lookups, so its time
    grows as the number of cells does.
    """
    # Levels that say the same thing must not count in full each time.
    slacks = [(1 / trusted(level.trust, level.doubts) - 1) * len(levels) ** 0.5 for level in levels]
    slacks = [slack.reshape(-1, *[1] * (give.ndim - 1)).astype(give.dtype) for slack in slacks]
    gives, pulls = [add_up(level.adding, give) for level in levels], [np.zeros_like(gap) for gap in gaps]
    free = np.zeros_like(down)
    for _ in range(SWEEPS):
        is_settled = True
        for level, gap, total, slack, pull in zip(levels, gaps, gives, slacks, pulls, strict=True):
            left = (gap - add_up(level.adding, np.clip(free, down, up))) / np.where(total > 0, total, np.nan)
            change = np.nan_to_num(left - slack * pull) / (1 + slack)
            pull += change
            free += give * change[level.of_cell]
            is_settled &= bool(np.abs(change).sum() <= TOLERANCE * np.abs(pull).sum())
        if is_settled:
            break
    return np.clip(free, down, up)


def reconcile_means(mean: np.ndarray, give: np.ndarray, is_signed: np.ndarray, levels: Sequence[Level]) -> np.ndarray:
    """The [cells, steps] moves. `give` is the part of a cell that may move, and all that an unsigned one can lose."""
    gaps = [level.mean - add_up(level.adding, mean) for level in levels]
    return _moves(levels, gaps, give, np.where(is_signed[:, None], -np.inf, -give), np.array(np.inf))


def _gaps(level: Level, paths: np.ndarray, steps: slice) -> np.ndarray:
    """The path on which the parts' sum is highest meets the total's own highest quantile, and so on down."""
    sums, count = add_up(level.adding, paths), paths.shape[2]
    own = np.empty_like(sums)
    quantiles = deviations_at(level.marginals.at(steps), score_at((np.arange(count) + 0.5) / count))
    np.put_along_axis(own, sums.argsort(axis=2), quantiles, axis=2)
    own[np.isnan(level.mean[:, steps])] = np.nan
    return own - sums


def reconcile_paths(cells: Cells, levels: Sequence[Level]) -> None:
    """Move the paths, in place, toward the spread of the totals' own forecasts. A cell gives way by its own spread."""
    for steps in slices(cells.mean.shape[1], VALUES_AT_ONCE // cells.paths[:, 0].size):
        paths = cells.paths[:, steps]
        give = np.abs(paths - paths.mean(axis=2, keepdims=True)).mean(axis=2, keepdims=True)
        down, up = (one[:, steps].astype(np.float32) - paths for one in cells.room())
        paths += _moves(levels, [_gaps(level, paths, steps) for level in levels], give, down, up)


def choose_trusts(losses: np.ndarray, windows: np.ndarray) -> list[float]:
    """For each level, the mean of TRUSTS by how well each did. `losses` are [levels, TRUSTS].

    Totals share their shocks, so evidence grows slowly with the number of `windows`, and levels share half of theirs.
    """
    with np.errstate(invalid="ignore"):
        regrets = np.nan_to_num(np.log(losses + 1e-12) - np.log(losses.min(axis=1, keepdims=True) + 1e-12))
    regrets *= windows[:, None] ** 0.25
    weights = np.exp(
        -((regrets + regrets.mean(axis=0)) / 2 / CLOSE).clip(max=500) - ((TRUSTS - PRIOR) / PRIOR_SPREAD) ** 2 / 2
    )
    return (weights @ TRUSTS / weights.sum(axis=1)).round(3).tolist()
