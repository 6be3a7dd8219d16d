"""Chooses how far to trust each level's own forecasts, and scores the totals, on the parts' own folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.forecast import DECILES, HIGH, LEVELS, LOW, Forecast
from nightcast.models.evaluation import metrics
from nightcast.models.traits import recent_sizes
from nightcast.models.uncertainty.dependence import Draws
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.models.uncertainty.reconciliation import TRUSTS, choose_trusts, trusted
from nightcast.models.uncertainty.sums import Cells, adding
from nightcast.tasks.ensemble.combination import Scored
from nightcast.tasks.ensemble.predictor import Totals
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.totals import joint
from nightcast.tasks.totals.groups import Hierarchy
from nightcast.tasks.train.presets import BASELINES

RECONCILED, OWN, PARTS = "reconciled", "own forecast", "sum of the parts"
ORIGINS, PATHS = 6, 200  # In a fold.
ENOUGH_SAMPLED, ENOUGH_COVERED = 20, 0.9  # Series that can speak for a cell, and the share of all that such cells hold.
SCHEMA = {"level": pl.String, "model": pl.String, "totals": pl.Int64}
SCORES = ("error", "pinball", "coverage", "trust")


@dataclass(frozen=True)
class Trial:
    """The totals from one origin, in the data's terms. Without enough of the parts in the backtest, it has no cells."""

    truth: np.ndarray  # [totals, steps]
    scale: np.ndarray
    own: joint.OwnForecasts
    forecasts: dict[str, Forecast]
    cells: Cells | None


def _marginals(fold: Scored, forecast: Forecast, gap: int) -> Marginals:
    bounds = fold.actuals.bounds
    return Marginals.of(bounds.clip(forecast), bounds, fold.actuals.whole).with_base(fold.points.inputs.base).after(gap)


def _cells(parts: Trained, fold: Scored, marginals: Marginals, origin: int, hierarchy: Hierarchy) -> Cells | None:
    """Where the backtest has only a sample of a cell's series, they are scaled up by their share of its recent size."""
    panel, goal, inputs = parts.reading.panel, parts.plan.goal, fold.points.inputs
    windows = np.flatnonzero(inputs.ends == origin)
    rows = parts.plan.sampled_rows(panel)[fold.points.rows[windows]]
    sizes, cells = np.nan_to_num(recent_sizes(panel.until(origin), goal.recent)), hierarchy.cells.of_member[rows]
    whole, count = hierarchy.cells_of(sizes), hierarchy.cell_count
    sampled = np.bincount(cells, sizes[rows], count)
    speaks = (sampled >= ENOUGH_COVERED * whole) | (np.bincount(cells, minlength=count) >= ENOUGH_SAMPLED)
    if not len(rows) or whole[speaks].sum() < ENOUGH_COVERED * whole.sum():
        return None
    own, ratio = marginals.take(windows), np.where(sampled > 0, whole / np.maximum(sampled, 1e-300), 1).round(6)
    mean = adding(cells, count) @ (own.mean + own.base[:, None]) * ratio[:, None] + (whole * (sampled == 0))[:, None]
    weights = joint.drawn(hierarchy, sizes, goal, rows) * ratio[cells]
    kept = np.flatnonzero(weights)
    drawn = joint.Drawn(rows[kept], weights[kept], inputs.take(windows[kept]), own.take(kept))
    return drawn.cells(hierarchy, mean, Draws.of(drawn.history, goal, joint.path_count(hierarchy, goal, PATHS)))


def _trials(parts: Trained, totals: Trained, index: int, hierarchy: Hierarchy) -> Iterator[Trial]:
    """With the weights and the calibration that the earlier folds chose."""
    goal, history, tried = parts.plan.goal, totals.reading.panel, totals.combination.tried
    fold, theirs = totals.combination.folds[index], parts.combination.folds[index]
    forecasts = {OWN: tried.forecast(fold)}
    forecasts |= {name: fold.forecast_of(name, tried.spreads) for name in BASELINES if name in fold.forecasts}
    marginals = {name: _marginals(fold, forecast, goal.gap) for name, forecast in forecasts.items()}
    of_parts = _marginals(theirs, parts.combination.tried.forecast(theirs), goal.gap)
    origins = np.unique(fold.points.inputs.ends)
    for origin in origins[np.unique(np.linspace(len(origins) - 1, 0, ORIGINS).round().astype(int))].tolist():
        windows, place = np.flatnonzero(fold.points.inputs.ends == origin), np.full(len(history), -1)
        place[fold.points.rows[windows]] = windows
        base = np.where(place >= 0, marginals[OWN].base[place], np.nan)
        found = {name: one.take(place).with_base(base).forecast for name, one in marginals.items()}
        truth = np.where(place[:, None] >= 0, fold.truth[place, goal.gap :], np.nan)
        if (cells := _cells(parts, theirs, of_parts, origin, hierarchy)) is not None:
            found[PARTS] = joint.of_totals(cells, hierarchy)
        own = joint.OwnForecasts.of(marginals[OWN].take(place).with_base(base), found.get(PARTS, found[OWN]), history)
        yield Trial(truth, fold.actuals.scale[place], own, found, cells)


def _pinballs(quantiles: np.ndarray, trial: Trial) -> np.ndarray:
    return 2 * metrics.pinball_losses(np.array(LEVELS[DECILES]), quantiles[DECILES], trial.truth) / trial.scale[:, None]


def _trusts(trials: Sequence[Trial], hierarchy: Hierarchy, windows: float) -> list[float]:
    """`windows` counts those that do not overlap."""
    levels, losses = range(len(hierarchy.levels)), np.zeros((len(hierarchy.levels), len(TRUSTS)))
    for trial in trials:
        for index, trust in enumerate(TRUSTS if PARTS in trial.forecasts else ()):
            share = trusted(trust, trial.own.doubts)[:, None]
            blend = share * trial.forecasts[OWN].quantiles + (1 - share) * trial.forecasts[PARTS].quantiles
            points = _pinballs(blend, trial)
            losses[:, index] += [np.nansum(points[hierarchy.rows(level)]) for level in levels]
    return choose_trusts(losses, windows * np.array([len(level) for level in hierarchy.levels]))


def _reconciled(trial: Trial, hierarchy: Hierarchy, trusts: Sequence[float]) -> Trial:
    if trial.cells is None:
        return trial
    own, cells = replace(trial.own, trusts=trusts), trial.cells
    mean = joint.reconciled_means(cells.mean, np.ones(cells.mean.shape, bool), hierarchy.of_cells(), own)
    forecast = joint.of_totals(joint.reconciled_cells(cells, mean, hierarchy, own), hierarchy)
    return replace(trial, forecasts={RECONCILED: forecast} | trial.forecasts)


def _scores(trials: Sequence[Trial], name: str, rows: slice, metric: str) -> dict[str, Any]:
    errors, pinballs, inside = [], [], []
    for trial in trials:
        forecast, truth = trial.forecasts[name], trial.truth
        errors.append(metrics.point_errors(metric, forecast.point(metric), truth, trial.scale)[rows])
        pinballs.append(_pinballs(forecast.quantiles, trial)[rows])
        inside.append(metrics.coverage(forecast.quantiles[LOW], forecast.quantiles[HIGH], truth, axis=1)[rows])
    found = {"error": (metric, errors), "pinball": ("mae", pinballs), "coverage": ("mae", inside)}
    truth = np.concatenate([trial.truth[rows] for trial in trials])
    return {
        score: float(metrics.average(kind, np.concatenate(points), truth=truth if kind == "wape" else None))
        for score, (kind, points) in found.items()
    }


def reconcile(parts: Trained, totals: Trained) -> Trained:
    """The parts' training, with a predictor that has totals. The leaderboard's trusts are from the earlier folds."""
    hierarchy, goal = Hierarchy.of(parts.reading.panel, parts.predictor.config.totals), parts.plan.goal
    *earlier, last = [list(_trials(parts, totals, index, hierarchy)) for index in range(len(parts.plan.folds))]
    before, per_fold = [trial for fold in earlier for trial in fold], parts.plan.folds[-1].span / goal.horizon
    tried = _trusts(before, hierarchy, per_fold * len(earlier))
    final = _trusts([*before, *last], hierarchy, per_fold * (len(earlier) + 1))
    last = [_reconciled(trial, hierarchy, tried) for trial in last]
    names = [name for name in (RECONCILED, OWN, PARTS, *BASELINES[::-1]) if all(name in t.forecasts for t in last)]
    rows = [
        {"level": level.name, "model": name, "totals": len(level)}
        | _scores(last, name, hierarchy.rows(index), goal.metric)
        | {"trust": {OWN: final[index], PARTS: 1 - final[index]}.get(name)}
        for index, level in enumerate(hierarchy.levels)
        for name in names
    ]
    board = pl.DataFrame(rows, SCHEMA | dict.fromkeys(SCORES, pl.Float64)).fill_nan(None)
    return replace(parts, predictor=replace(parts.predictor, totals=Totals(totals.predictor, tuple(final), board)))
