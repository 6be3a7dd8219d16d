"""Chooses the ensemble and calibrates it: on the earlier folds to be scored on the last, then on all to forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble, blend, weigh
from nightcast.models.evaluation.folds import Fold, Points
from nightcast.models.evaluation.metrics import error_scale
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.intervals import Distribution, Intervals, volatility
from nightcast.tasks.train.jobs import Outcome, Success
from nightcast.tasks.train.plan import Plan


@dataclass(frozen=True)
class Scored:
    """A fold's points, what was known of them at its cutoff, and each model's forecast, averaged over its seeds."""

    history: Panel
    points: Points
    traits: Traits
    scale: np.ndarray
    volatility: np.ndarray
    forecasts: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, panel: Panel, fold: Fold, goal: Goal, forecasts: Mapping[str, np.ndarray]) -> Self:
        history, points = fold.history(panel), fold.points(panel, goal)
        traits, scale = Traits.of(history).take(points.rows), error_scale(history, goal.season)[points.rows]
        clipped = {name: traits.clip(forecast) for name, forecast in forecasts.items()}
        return cls(history, points, traits, scale, volatility(points.inputs, goal, traits), clipped)


@dataclass(frozen=True)
class Combination:
    """`ensemble` and `intervals` forecast. `held_out` is the last fold as forecast from the earlier ones alone."""

    ensemble: Ensemble
    intervals: Intervals
    folds: Sequence[Scored]
    held_out: Distribution
    held_out_weights: Mapping[str, float]


def calibrate(folds: Sequence[Scored], names: Sequence[str], metric: str) -> tuple[dict[str, float], Intervals]:
    forecasts = {name: np.concatenate([fold.forecasts[name] for fold in folds]) for name in names}
    truth = np.concatenate([fold.points.truth for fold in folds])
    weights = weigh(forecasts, truth, np.concatenate([fold.scale for fold in folds]), metric)
    traits = Traits(*(np.concatenate([getattr(fold.traits, f.name) for fold in folds]) for f in fields(Traits)))
    changes = np.concatenate([fold.volatility for fold in folds])
    return weights, Intervals.fit(blend(forecasts, weights), truth, changes, traits)


def combine(panel: Panel, plan: Plan, outcomes: Sequence[Outcome]) -> Combination:
    seeds: dict[str, list[Success]] = {}
    for outcome in outcomes:
        if isinstance(outcome, Success):
            seeds.setdefault(outcome.job.title, []).append(outcome)
    if not seeds:
        raise NightcastError(f"Every model failed. The first said: {outcomes[0]}")
    folds = []
    for index, fold in enumerate(plan.folds):
        means = {name: np.mean([run.backtest.forecasts[index] for run in runs], axis=0) for name, runs in seeds.items()}
        folds.append(Scored.of(plan.sample(panel), fold, plan.goal, means))
    names = [name for name, runs in seeds.items() if runs[0].job.candidate] or list(seeds)

    *earlier, last = folds
    tried, intervals = calibrate(earlier, names, plan.goal.metric)
    held_out = intervals.around(blend(last.forecasts, tried), last.volatility, last.traits)
    weights, intervals = calibrate(folds, names, plan.goal.metric)
    members = {name: [run.backtest.final for run in seeds[name] if run.backtest.final] for name in weights}
    return Combination(Ensemble(members, weights), intervals, folds, held_out, tried)
