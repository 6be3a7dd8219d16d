"""Each model's errors, and the ensemble's, on the same points."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np
import polars as pl

from nightcast.data_contracts.settings.training import Metric
from nightcast.models.base import Goal
from nightcast.models.ensemble import blend
from nightcast.models.evaluation import metrics
from nightcast.tasks.ensemble.combination import Combination, Scored
from nightcast.tasks.train.jobs import Outcome, Success, status_of

METRICS = get_args(Metric)
_NUMBERS = dict.fromkeys(["error", "validation_error", "weight", *METRICS, "seconds"], pl.Float64)
SCHEMA = pl.Schema({"model": pl.String, **_NUMBERS, "seeds": pl.Int64, "status": pl.String})


def _error(fold: Scored, metric: str, forecast: np.ndarray) -> float:
    """The error of a forecast as it would be published: non-negative, and whole for counts."""
    return metrics.score(metric, fold.traits.conform(forecast), fold.points.truth, fold.scale)


def errors_of(folds: Sequence[Scored], forecasts: Sequence[np.ndarray], metric: str) -> dict[str, float]:
    """`error` is from the last fold. `validation_error` is from the earlier ones, on which the ensemble was chosen."""
    errors = {name: _error(folds[-1], name, forecasts[-1]) for name in METRICS}
    earlier = [_error(fold, metric, forecast) for fold, forecast in zip(folds[:-1], forecasts[:-1], strict=True)]
    return errors | {"error": errors[metric], "validation_error": float(np.mean(earlier))}


def leaderboard(combination: Combination, outcomes: Sequence[Outcome], goal: Goal) -> pl.DataFrame:
    def figures(weights: Mapping[str, float], runs: Sequence[Outcome]) -> dict[str, Any]:
        forecasts = [blend(fold.forecasts, weights) for fold in combination.folds]
        seconds = sum(run.backtest.seconds for run in runs if isinstance(run, Success))
        return errors_of(combination.folds, forecasts, goal.metric) | {"seconds": seconds}

    rows = [{"model": "ensemble", "status": "ok", "weight": 1.0} | figures(combination.held_out_weights, outcomes)]
    for title in dict.fromkeys(outcome.job.title for outcome in outcomes):
        runs = [outcome for outcome in outcomes if outcome.job.title == title]
        row: dict[str, Any] = {"model": title, "status": status_of(runs)}
        if seeds := sum(isinstance(run, Success) for run in runs):
            weight = combination.ensemble.weights.get(title, 0.0)
            row |= figures({title: 1.0}, runs) | {"weight": weight, "seeds": seeds}
        rows.append(row)
    return pl.DataFrame(rows, schema=SCHEMA).sort("error", nulls_last=True, maintain_order=True)
