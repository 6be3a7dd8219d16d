"""Each model's errors, and the ensemble's, on the same points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.forecast import Forecast
from nightcast.models.evaluation import metrics
from nightcast.models.evaluation.significance import p_value
from nightcast.models.uncertainty.distribution import published_point
from nightcast.tasks.ensemble.combination import Combination, Scored
from nightcast.tasks.train.jobs import Outcome, Success, status_of
from nightcast.tasks.train.plan import Plan

YOURS = "your forecast"
_FIRST = ("smape", "mase", "mae", "rmse")
METRICS = (*_FIRST, "wape")
_NUMBERS = dict.fromkeys(["error", "validation_error", "weight", *_FIRST, "seconds"], pl.Float64)
_LATER = {"pinball": pl.Float64, "p_value": pl.Float64, "steps": pl.Int64, "wape": pl.Float64}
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
        (published(fold, forecast, metric), fold.truth, fold.actuals.scale, fold.actuals.weights)
        for fold, forecast in zip(folds, forecasts, strict=True)
    ]
    errors = {name: metrics.score(name, *last) for name in METRICS}
    validation = float(np.mean([metrics.score(metric, *fold) for fold in earlier]))
    return errors | {"error": errors[metric], "validation_error": validation}


def _averaged(metric: str, errors: np.ndarray, fold: Scored) -> float:
    return float(metrics.average(metric, errors, None, fold.truth, fold.actuals.weights))


def _chance(ours: np.ndarray, theirs: np.ndarray, fold: Scored) -> float:
    weights = 1 if fold.actuals.weights is None else fold.actuals.weights[:, None]
    return p_value(ours * weights, theirs * weights, fold.points.rows, fold.points.inputs.ends, fold.history.aligned)


def _your_row(yours: np.ndarray, ours: np.ndarray, fold: Scored, metric: str) -> dict[str, Any]:
    """`ours` are the ensemble's errors. Where the user's forecast has gaps, the status compares the two on the rest."""
    errors = {name: metrics.point_errors(name, yours, fold.truth, fold.actuals.scale) for name in METRICS}
    if not (covered := ~np.isnan(errors[metric])).any():
        return {"model": YOURS, "status": "it has no value in the backtest's last fold"}
    scores, share = (
        {name: _averaged(name, one, fold) for name, one in errors.items()},
        covered.sum() / (~np.isnan(ours)).sum(),
    )
    there = _averaged(metric, np.where(covered, ours, np.nan), fold)
    status = "ok" if share == 1 else f"on {share:.0%} of the points, where the ensemble's error is {there:.4g}"
    return scores | {
        "model": YOURS,
        "error": scores[metric],
        "status": status,
        "p_value": _chance(ours, errors[metric], fold),
    }


def leaderboard(
    combination: Combination, outcomes: Sequence[Outcome], plan: Plan, yours: np.ndarray | None
) -> pl.DataFrame:
    """`yours` holds the user's own forecasts of the last fold."""
    folds, tried, last, metric = combination.folds, combination.tried, combination.folds[-1], plan.goal.metric

    def figures(
        forecasts: Sequence[np.ndarray | Forecast], spreads: Sequence[Forecast], runs: Sequence[Outcome]
    ) -> tuple[dict[str, Any], np.ndarray]:
        """A row, and the last fold's point errors. `spreads` are the distributions of the last folds, or of all."""
        clipped = [(fold, fold.actuals.bounds.clip(one)) for fold, one in zip(folds[::-1], spreads[::-1], strict=False)]
        pinball, *earlier = (fold.actuals.pinball(one) for fold, one in clipped)
        seconds = sum(run.backtest.seconds for run in runs if isinstance(run, Success))
        row = errors_of(folds, forecasts, metric) | {"pinball": pinball, "seconds": seconds}
        if plan.metric == "pinball":
            return row | {"error": pinball, "validation_error": np.mean(earlier)}, last.actuals.pinballs(clipped[0][1])
        return row, metrics.point_errors(metric, published(last, forecasts[-1], metric), last.truth, last.actuals.scale)

    blends, first = [*map(tried.forecast, folds[:-1]), combination.held_out.raw], 0 if plan.metric == "pinball" else -1
    scores, ours = figures(blends, blends[first:], outcomes)
    rows = [{"model": "ensemble", "status": "ok", "weight": 1.0} | scores]
    for title in dict.fromkeys(outcome.job.title for outcome in outcomes):
        runs = [outcome for outcome in outcomes if outcome.job.title == title]
        row: dict[str, Any] = {"model": title, "status": status_of(runs)}
        if seeds := sum(isinstance(run, Success) for run in runs):
            forecasts = [fold.distributions.get(title, fold.forecasts[title]) for fold in folds]
            scores, errors = figures(
                forecasts, [fold.forecast_of(title, tried.spreads) for fold in folds[first:]], runs
            )
            row |= scores | {"weight": combination.ensemble.weights.get(title, 0.0), "seeds": seeds}
            row["p_value"] = _chance(ours, errors, last)
        rows.append(row)
    if yours is not None:
        rows.append(_your_row(yours, ours, last, metric))
    steps = int(np.count_nonzero(~np.isnan(last.truth).all(axis=0)))
    board = pl.DataFrame(rows, schema=SCHEMA).with_columns(
        pl.col("p_value", "wape").fill_nan(None), steps=pl.lit(steps, pl.Int64)
    )
    return board.sort("error", nulls_last=True, maintain_order=True)
