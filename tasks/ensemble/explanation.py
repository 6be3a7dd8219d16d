"""The parts of one series' forecast, and the covariates' worth in the backtest."""

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import DAY, Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import free_name, step_table
from nightcast.models.arrays import spread_rows
from nightcast.models.ensemble import Ensemble
from nightcast.models.evaluation.metrics import score
from nightcast.models.explanation import covariates, shape
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.featurize.features import NEIGHBOURS, featurize
from nightcast.tasks.train.jobs import Success

WINDOWS, FEWEST_WINDOWS, MOST_WINDOWS = 600, 40, 150  # For all the covariates together, and for each.
HISTORY_STEPS, MAX_COVARIATES = 2048, 25
CYCLES = {1: "daily", 7: "weekly", 364: "yearly", 365: "yearly"}


def _season_name(grid: Grid, season: int) -> str:
    return CYCLES.get(round(season * grid.seconds / DAY), f"{season}-step") + " season"


def explain(predictor: Predictor, series: Panel, published: np.ndarray) -> pl.DataFrame:
    """Of one featurized series. The columns between `time` and `forecast` add up to what is `published`."""
    goal, gap = predictor.goal, predictor.goal.gap
    if not series.lengths[0]:
        raise NightcastError(f"The series {series.ids[0]!r} has no history, so there is nothing to explain.")

    def forecast(variant: Panel) -> np.ndarray:
        return predictor.marginals(variant).forecast.point(goal.metric)[0].astype(np.float64)

    names = [name for name in covariates.declared(series) if name != NEIGHBOURS or not predictor.neighbours]
    usual, effects = covariates.effects(series, names, goal, forecast)
    history = series.with_base(series.window(slice(None), series.starts, int(series.lengths[0])).astype(np.float64))[0]
    level, trend, seasons = shape.split(usual, history, goal.seasons)
    parts = {"level": np.full(goal.horizon, level), "trend": trend}
    parts |= {_season_name(series.grid, season): values for season, values in seasons.items()}
    for name, values in effects.items():
        parts[free_name(name, [*parts, "series_id", "time", "other", "forecast"])] = values
    parts = {name: values[gap:] for name, values in parts.items()}
    parts |= {"other": published - np.sum(list(parts.values()), axis=0), "forecast": published}
    return step_table(series.grid, series.ids, series.ends + gap, {k: v[None] for k, v in parts.items()}).drop(
        "series_id"
    )


def rank_covariates(trained: Trained) -> pl.DataFrame | None:
    """The last fold's error with each covariate kept to its usual value, and how much higher that is.

    The ensemble is the one that had not seen the fold. It is not trained again, so another covariate cannot step in.
    """
    plan, tried, fold = trained.plan, trained.combination.tried, trained.combination.folds[-1]
    if not (names := list(covariates.declared(trained.reading.panel))[:MAX_COVARIATES]):
        return None
    sample, goal = plan.sample(trained.reading.panel), plan.goal
    tested = [(one.job.title, one.backtest.tested) for one in trained.outcomes if isinstance(one, Success)]
    members = {name: [fit for title, fit in tested if title == name and fit] for name in tried.weights}
    ensemble = Ensemble(members, tried.weights, {name: one for name, one in tried.spreads.items() if name in members})
    windows = spread_rows(len(fold.points.rows), int(np.clip(WINDOWS // len(names), FEWEST_WINDOWS, MOST_WINDOWS)))
    ready = featurize(fold.history, goal.seasons, plan.neighbours).attach(sample)
    inputs = ready.take(fold.points.rows[windows]).until(fold.points.inputs.ends[windows])
    traits = Traits.of(inputs)

    def error(*left_out: str) -> float:
        variant = covariates.without(inputs, left_out, goal, HISTORY_STEPS)
        points = ensemble.forecast(variant, traits, Bounds.of(traits, goal.horizon))[0].point(goal.metric)
        return score(
            goal.metric, inputs.with_base(points), fold.truth[windows], fold.actuals.scale[windows], inputs.weights
        )

    errors, with_all = np.array([error(name) for name in names]), error()
    table = pl.DataFrame({"covariate": names, "error_without": errors, "loss": errors / (with_all or np.nan) - 1})
    return table.fill_nan(None).sort("error_without", descending=True)
