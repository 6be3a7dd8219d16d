"""Joins the forecasts of the parts and of their totals into one distribution, whose sums agree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.data_contracts.panel import Panel, Rows
from nightcast.models.base import Goal
from nightcast.models.uncertainty import paths
from nightcast.models.uncertainty.dependence import Draws
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.models.uncertainty.reconciliation import Level, doubts_of, reconcile_means, reconcile_paths
from nightcast.models.uncertainty.sums import Cells, adding
from nightcast.tasks.totals.groups import Hierarchy

PATHS, FEWEST_PATHS = 480, 100
CELL_VALUES = 100_000_000  # Past this many, cells get fewer paths.
DRAWN_STEPS = 100_000  # Past this many series by steps, a large cell is drawn from a sample,
FEWEST_IN_TOTAL, FEWEST_IN_CELL = 128, 32  # of at least so many series.


def path_count(hierarchy: Hierarchy, goal: Goal, most: int = PATHS) -> int:
    return int(np.clip(CELL_VALUES // (hierarchy.cell_count * goal.horizon), min(FEWEST_PATHS, most), most))


def drawn(hierarchy: Hierarchy, sizes: np.ndarray, goal: Goal, rows: Rows = slice(None)) -> np.ndarray:
    """How many series of its cell each of the `rows` stands for."""
    cells, series = hierarchy.cells.of_member[rows], DRAWN_STEPS // goal.horizon
    cells_in_total = min((np.bincount(level.of_member).min() for level in hierarchy.levels), default=1)
    fewest = max(FEWEST_IN_TOTAL // int(cells_in_total), FEWEST_IN_CELL)
    most = len(cells) if len(cells) <= series else max(series // len(np.unique(cells)), fewest)
    return paths.representatives(cells, np.nan_to_num(sizes[rows]), most)


@dataclass(frozen=True)
class Drawn:
    """The series whose paths are drawn: their rows, what each stands for, and their histories and forecasts."""

    rows: np.ndarray
    weights: np.ndarray
    history: Panel
    marginals: Marginals

    @classmethod
    def of(cls, panel: Panel, weights: np.ndarray, kept: np.ndarray, marginals: Marginals) -> Self:
        """`marginals` are those of the `kept` series, which include all that have `weights`."""
        rows = np.flatnonzero(weights)
        return cls(
            rows,
            weights[rows],
            panel.take(rows),
            marginals if len(rows) == len(marginals) else marginals.take(weights[kept] > 0),
        )

    def cells(self, hierarchy: Hierarchy, mean: np.ndarray, draws: Draws) -> Cells:
        """Around the cells' own [cells, steps] means."""
        of_row, count = hierarchy.cells.of_member[self.rows], hierarchy.cell_count
        sums = paths.summed(self.history, self.marginals, draws, of_row, count, self.weights)
        signed, fractional = (
            np.bincount(of_row, ~holds, count) > 0 for holds in (self.marginals.nonnegative, self.marginals.whole)
        )
        return Cells.of(mean, sums, ~(signed | (mean < 0).any(axis=1)), ~fractional)


@dataclass(frozen=True)
class OwnForecasts:
    """Those of the totals, level after level, and how far each level is trusted."""

    mean: np.ndarray  # [totals, steps]; NaN for a total that has none.
    marginals: Marginals
    doubts: np.ndarray
    trusts: Sequence[float]

    @classmethod
    def of(cls, marginals: Marginals, parts: Forecast, history: Panel, trusts: Sequence[float] = ()) -> Self:
        """`parts` is the sum of each total's parts. A total whose base is NaN has no forecast."""
        own = marginals.forecast
        return cls(own.mean, marginals, doubts_of(own, parts, bool(history.future)), trusts)

    def levels(self, hierarchy: Hierarchy) -> list[Level]:
        """The hierarchy may have further levels after ours."""
        return [
            Level(hierarchy.levels[k].of_member, self.mean[rows], self.marginals.take(rows), trust, self.doubts[rows])
            for k, trust in enumerate(self.trusts)
            for rows in [hierarchy.rows(k)]
        ]


def of_totals(cells: Cells, hierarchy: Hierarchy) -> Forecast:
    levels = [cells.added(adding(level.of_member)) for level in hierarchy.levels]
    return Forecast.concatenate([Forecast(level.quantiles(LEVELS), level.mean) for level in levels])


def reconciled_means(mean: np.ndarray, is_modelled: np.ndarray, hierarchy: Hierarchy, own: OwnForecasts) -> np.ndarray:
    """The parts' [series, steps] means. Each that a model made moves by the same share as the rest of its cell."""
    give = np.abs(mean, where=is_modelled, out=np.zeros_like(mean))
    of_cells, is_signed = hierarchy.cells_of(give), hierarchy.cells_of(mean.min(axis=1) < 0) > 0
    moves = reconcile_means(hierarchy.cells_of(mean), of_cells, is_signed, own.levels(hierarchy))
    give *= (moves / np.where(of_cells > 0, of_cells, 1)).clip(np.where(is_signed, -np.inf, -1)[:, None])[
        hierarchy.cells.of_member
    ]
    return np.add(mean, give, out=give)


def reconciled_cells(cells: Cells, mean: np.ndarray, hierarchy: Hierarchy, own: OwnForecasts) -> Cells:
    """The cells around their reconciled `mean`. Where they cannot be negative they are scaled, so a zero stays zero."""
    scalable = (cells.lowest >= 0) & (cells.mean > 0)
    np.multiply(
        cells.paths, np.where(scalable, mean / np.where(scalable, cells.mean, 1), 1)[..., None], out=cells.paths
    )
    reconcile_paths(moved := replace(cells, mean=mean), own.levels(hierarchy))
    return moved


@dataclass(frozen=True)
class Parts:
    """All that sums need of a panel's forecast."""

    drawn: Drawn
    draws: Draws
    own_mean: np.ndarray  # [series, steps], in the data's terms; zero for a series with no forecast.
    mean: np.ndarray  # The same, as published.
    own: OwnForecasts | None
    limits: tuple[float | None, float | None]  # The user's, for each series.

    def cells(self, hierarchy: Hierarchy) -> Cells:
        cells = self.drawn.cells(hierarchy, hierarchy.cells_of(self.own_mean), self.draws)
        count, (low, high) = np.bincount(hierarchy.cells.of_member)[:, None], self.limits
        cells = cells if low is None else replace(cells, lowest=np.maximum(cells.lowest, low * count))
        cells = cells if high is None else replace(cells, highest=np.minimum(cells.highest, high * count))
        return reconciled_cells(cells, hierarchy.cells_of(self.mean), hierarchy, self.own) if self.own else cells
