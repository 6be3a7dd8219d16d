"""Each model's errors, and the ensemble's, on the same points."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import polars as pl

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.settings.training import Metric
from nightcast.models.base import Goal
from nightcast.models.evaluation import metrics
from nightcast.models.evaluation.significance import p_value
from nightcast.models.uncertainty.distribution import published_point
from nightcast.tasks.ensemble.combination import Combination, Scored
from nightcast.tasks.train.jobs import Outcome, Success, status_of

YOURS = "your forecast"
METRICS = get_args(Metric)
_NUMBERS = dict.fromkeys(["error", "validation_error", "weight", *METRICS, "seconds"], pl.Float64)
_LATER = {"pinball": pl.Float64, "p_value": pl.Float64, "steps": pl.Int64}
SCHEMA = pl.Schema({"model": pl.String, **_NUMBERS, "seeds": pl.Int64, "status": pl.String, **_LATER})


def published(fold: Scored, forecast: np.ndarray | Forecast, metric: str) -> np.ndarray:
    """One model's points as they would be published: non-negative, and whole for counts."""
    if isinstance(forecast, Forecast):
        points = published_point(fold.actuals.bounds.clip(forecast), metric, fold.actuals.whole)
    else:
        points = fold.traits.clip(forecast) if metric == "rmse" else fold.traits.conform(forecast)
    return fold.points.inputs.with_base(points)


def errors_of(folds: Sequence[Scored], forecasts: Sequence[np.ndarray | Forecast], metric: str) -> dict[str, float]:
    """`error` is from the last fold. `validation_error` is from the earlier ones, on which the ensemble was chosen."""
    *earlier, last = [
        (published(fold, forecast, metric), fold.truth, fold.actuals.scale)
        for fold, forecast in zip(folds, forecasts, strict=True)
    ]
    errors = {name: metrics.score(name, *last) for name in METRICS}
    validation = float(np.mean([metrics.score(metric, *fold) for fold in earlier]))
    return errors | {"error": errors[metric], "validation_error": validation}


def _your_row(yours: np.ndarray, ours: np.ndarray, fold: Scored, metric: str) -> dict[str, Any]:
    """`ours` are the ensemble's errors. Where the user's forecast has gaps, the status compares the two on the rest."""
    errors = {name: metrics.point_errors(name, yours, fold.truth, fold.actuals.scale) for name in METRICS}
    if not (covered := ~np.isnan(errors[metric])).any():
        return {"model": YOURS, "status": "it has no value in the backtest's last fold"}
    scores, share = (
        {name: float(metrics.average(name, one)) for name, one in errors.items()},
        covered.sum() / (~np.isnan(ours)).sum(),
    )
    there = float(metrics.average(metric, np.where(covered, ours, np.nan)))
    status = "ok" if share == 1 else f"on {share:.0%} of the points, where the ensemble's error is {there:.4g}"
    chance = p_value(ours, errors[metric], fold.points.rows, fold.points.inputs.ends, fold.history.aligned)
    return scores | {"model": YOURS, "error": scores[metric], "status": status, "p_value": chance}


def leaderboard(
    combination: Combination, outcomes: Sequence[Outcome], goal: Goal, yours: np.ndarray | None
) -> pl.DataFrame:
    """`yours` holds the user's own forecasts of the last fold."""
    folds, tried = combination.folds, combination.tried

    def figures(forecasts: Sequence[np.ndarray | Forecast], last: Forecast, runs: Sequence[Outcome]) -> dict[str, Any]:
        actuals, seconds = folds[-1].actuals, sum(run.backtest.seconds for run in runs if isinstance(run, Success))
        pinball = actuals.pinball(actuals.bounds.clip(last))
        return errors_of(folds, forecasts, goal.metric) | {"pinball": pinball, "seconds": seconds}

    def points(forecast: np.ndarray | Forecast) -> np.ndarray:
        return metrics.point_errors(goal.metric, published(last, forecast, goal.metric), last.truth, last.actuals.scale)

    last, inputs = folds[-1], folds[-1].points.inputs
    ours, steps = points(combination.held_out.raw), int(np.count_nonzero(~np.isnan(last.truth).all(axis=0)))
    blends = [*map(tried.forecast, folds[:-1]), combination.held_out.raw]
    rows = [{"model": "ensemble", "status": "ok", "weight": 1.0} | figures(blends, blends[-1], outcomes)]
    for title in dict.fromkeys(outcome.job.title for outcome in outcomes):
        runs = [outcome for outcome in outcomes if outcome.job.title == title]
        row: dict[str, Any] = {"model": title, "status": status_of(runs)}
        if seeds := sum(isinstance(run, Success) for run in runs):
            forecasts = [fold.distributions.get(title, fold.forecasts[title]) for fold in folds]
            row |= figures(forecasts, folds[-1].forecast_of(title, tried.spreads), runs)
            row |= {"weight": combination.ensemble.weights.get(title, 0.0), "seeds": seeds}
            row["p_value"] = p_value(ours, points(forecasts[-1]), last.points.rows, inputs.ends, last.history.aligned)
        rows.append(row)
    if yours is not None:
        rows.append(_your_row(yours, ours, last, goal.metric))
    board = pl.DataFrame(rows, schema=SCHEMA).with_columns(
        pl.col("p_value").fill_nan(None), steps=pl.lit(steps, pl.Int64)
    )
    return board.sort("error", nulls_last=True, maintain_order=True)
