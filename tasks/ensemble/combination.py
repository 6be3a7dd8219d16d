"""Chooses the ensemble and calibrates it: on the earlier folds to be scored on the last, then on all to forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.reading import Source
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble, blend, following_events
from nightcast.models.evaluation.folds import Fold, Points
from nightcast.models.evaluation.metrics import error_scale
from nightcast.models.rebasing import limits_for
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.actuals import Actuals
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.calibration import Calibration
from nightcast.models.uncertainty.distribution import Distribution
from nightcast.models.uncertainty.intervals import Intervals, volatility
from nightcast.models.weighing import weigh
from nightcast.tasks.train.jobs import Outcome, Success
from nightcast.tasks.train.plan import Plan


@dataclass(frozen=True)
class Scored:
    """A fold's points, what was known at their origins, and each model's forecasts, averaged over its seeds."""

    history: Panel
    points: Points
    traits: Traits
    actuals: Actuals
    volatility: np.ndarray
    forecasts: Mapping[str, np.ndarray]
    distributions: Mapping[str, Forecast]  # Of the models that give their own.

    @classmethod
    def of(
        cls, panel: Panel, fold: Fold, goal: Goal, source: Source, seeds: Mapping[str, Sequence[Success]], index: int
    ) -> Self:
        history, points = fold.history(panel), fold.points(panel, goal)
        traits, scale = Traits.of(points.inputs), error_scale(history, goal.season)[points.rows]
        bounds = Bounds.of(traits, goal.horizon)
        limited = bounds.within(*limits_for(points.inputs, source.minimum, source.maximum), traits.whole)
        forecasts, distributions = {}, {}
        for name, runs in seeds.items():
            forecasts[name] = traits.clip(np.mean([run.backtest.forecasts[index] for run in runs], axis=0))
            if own := [one for run in runs if (one := run.backtest.folds[index].distribution)]:
                distributions[name] = Forecast.average(own)
        actuals = Actuals(points.truth, scale, traits.whole, limited, len(scale), points.inputs.weights)
        return cls(history, points, traits, actuals, volatility(points.inputs, goal, traits), forecasts, distributions)

    @property
    def truth(self) -> np.ndarray:
        """In the data's own terms."""
        return self.points.inputs.with_base(self.points.truth)

    def forecast_of(self, name: str, spreads: Mapping[str, Intervals]) -> Forecast:
        if name in self.distributions:
            return self.distributions[name]
        return spreads[name].around(self.forecasts[name], self.volatility, self.traits).as_forecast()


@dataclass(frozen=True)
class Choice:
    """All that is learnt from some folds."""

    weights: Mapping[str, float]
    spreads: Mapping[str, Intervals]  # Of each model that gives only points.
    calibration: Calibration
    intervals: Intervals  # For the series that no model forecasts.

    def forecast(self, fold: Scored) -> Forecast:
        forecasts = {name: fold.forecast_of(name, self.spreads) for name in self.weights}
        blended, _ = blend(forecasts, self.weights, Bounds.of(fold.traits, fold.points.truth.shape[1]))
        return fold.actuals.bounds.clip(self.calibration.apply(blended))


@dataclass(frozen=True)
class Combination:
    """`final` is chosen on all the folds. `tried` is chosen on the earlier ones, and `held_out` is its last fold."""

    ensemble: Ensemble
    final: Choice
    tried: Choice
    folds: Sequence[Scored]
    held_out: Distribution
    priors: Mapping[str, float]


def choose(folds: Sequence[Scored], priors: Mapping[str, float], metric: str) -> Choice:
    """`priors` names the models that may join the ensemble."""
    actuals = Actuals.concatenate([fold.actuals for fold in folds])
    traits = Traits(*(np.concatenate([getattr(fold.traits, f.name) for fold in folds]) for f in fields(Traits)))
    changes = np.concatenate([fold.volatility for fold in folds])

    def spread_of(points: Sequence[np.ndarray]) -> Intervals:
        return Intervals.fit(actuals.bounds.clip_points(np.concatenate(points)), actuals.truth, changes, traits)

    pointed = [name for name in folds[0].forecasts if name not in folds[0].distributions]
    spreads = {name: spread_of([fold.forecasts[name] for fold in folds]) for name in pointed}
    forecasts = {name: Forecast.concatenate([fold.forecast_of(name, spreads) for fold in folds]) for name in priors}
    weights = weigh(following_events(forecasts), priors, actuals, metric)
    blended = blend(forecasts, weights, Bounds.of(traits, actuals.truth.shape[1]))[0]
    return Choice(weights, spreads, Calibration.fit(blended, actuals), spread_of([blended.median]))


def seeds_of(outcomes: Sequence[Outcome]) -> dict[str, list[Success]]:
    """Those of each model that succeeded."""
    seeds: dict[str, list[Success]] = {}
    for outcome in outcomes:
        if isinstance(outcome, Success):
            seeds.setdefault(outcome.job.title, []).append(outcome)
    if not seeds:
        raise NightcastError(f"Every model failed. The first said: {outcomes[0]}")
    return seeds


def score_folds(
    panel: Panel, source: Source, plan: Plan, seeds: Mapping[str, Sequence[Success]]
) -> tuple[list[Scored], dict[str, float]]:
    """Each fold, and the priors of the models that may join the ensemble."""
    goal, sample = plan.goal, plan.sample(panel)
    folds = [Scored.of(sample, fold, goal, source, seeds, index) for index, fold in enumerate(plan.folds)]
    names = [name for name, runs in seeds.items() if runs[0].job.candidate] or list(seeds)
    return folds, {name: seeds[name][0].job.model(goal).prior for name in names}


def combine(panel: Panel, source: Source, plan: Plan, outcomes: Sequence[Outcome]) -> Combination:
    goal, seeds = plan.goal, seeds_of(outcomes)
    folds, priors = score_folds(panel, source, plan, seeds)
    *earlier, last = folds
    tried, final = choose(earlier, priors, plan.metric), choose(folds, priors, plan.metric)
    paths, actuals = tried.calibration.paths, last.actuals
    held_out = Distribution(tried.forecast(last), actuals.bounds, actuals.whole, goal.metric, paths)
    members = {name: [run.backtest.final for run in seeds[name] if run.backtest.final] for name in final.weights}
    spreads = {name: spread for name, spread in final.spreads.items() if name in members}
    return Combination(Ensemble(members, final.weights, spreads), final, tried, folds, held_out, priors)
