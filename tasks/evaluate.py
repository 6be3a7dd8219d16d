"""Scores the last fold: the leaderboard, and the breakdowns that the report draws."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import quantile_name, step_table
from nightcast.models import exceedance, metrics
from nightcast.models.arrays import row_mean
from nightcast.models.base import Goal
from nightcast.models.ensemble import blend
from nightcast.tasks.ensemble import Combination, Scored
from nightcast.tasks.featurize import page_features
from nightcast.tasks.presets import BASELINES
from nightcast.tasks.train import Outcome

METRICS = ("smape", "mase", "mae", "rmse")
MAX_SEGMENTS = 25


def fold_error(fold: Scored, metric: str, forecast: np.ndarray) -> float:
    """The error of a forecast as it would be published: non-negative, and whole for counts."""
    return metrics.score(metric, fold.traits.conform(forecast), fold.points.truth, fold.scale)


def errors_of(folds: Sequence[Scored], forecasts: Sequence[np.ndarray], metric: str) -> dict[str, float]:
    """`error` is from the last fold. `validation_error` is from the earlier ones, on which the ensemble was chosen."""
    errors = {name: fold_error(folds[-1], name, forecasts[-1]) for name in METRICS}
    earlier = [fold_error(fold, metric, forecast) for fold, forecast in zip(folds[:-1], forecasts, strict=False)]
    return errors | {"error": errors[metric], "validation_error": float(np.mean(earlier))}


def leaderboard(combination: Combination, outcomes: Sequence[Outcome], goal: Goal) -> pl.DataFrame:
    rows, folds = [], combination.folds
    for title in dict.fromkeys(["ensemble", *(outcome.job.title for outcome in outcomes)]):
        runs = [outcome for outcome in outcomes if title in ("ensemble", outcome.job.title)]
        troubles = [] if title == "ensemble" else [run.status for run in runs if run.status != "ok"]
        row: dict[str, Any] = {"model": title, "status": troubles[0] if troubles else "ok"}
        if done := [run for run in runs if run.fitted]:
            weights = combination.held_out_weights if title == "ensemble" else {title: 1.0}
            row |= errors_of(folds, [blend(fold.forecasts, weights) for fold in folds], goal.metric)
            row |= {
                "weight": 1.0 if title == "ensemble" else combination.ensemble.weights.get(title, 0.0),
                "seeds": None if title == "ensemble" else len(done),
                "seconds": sum(run.seconds for run in done),
            }
        rows.append(row)
    numbers = dict.fromkeys(["error", "validation_error", "weight", *METRICS, "seconds"], pl.Float64)
    table = pl.DataFrame(rows, schema={"model": pl.String, **numbers, "seeds": pl.Int64, "status": pl.String})
    return table.sort("error", nulls_last=True, maintain_order=True)


def segments(inputs: Panel) -> Iterator[tuple[str, np.ndarray]]:
    """Ways to group a panel's rows, each with a label per row."""
    if len(set(inputs.ids)) <= MAX_SEGMENTS:
        yield "series", inputs.ids
    else:
        level = np.nan_to_num(row_mean(np.abs(inputs.window(slice(None), inputs.ends - 28, 28))))
        quarter = np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
        yield "size", np.array(["1: smallest quarter", "2: small", "3: large", "4: largest quarter"])[quarter]
    pages = {column.name: column.to_numpy() for column in page_features(inputs.ids)}
    for name, column in (pages | dict(inputs.static)).items():
        if column.dtype == object and 1 < len(set(column)) <= MAX_SEGMENTS:
            yield name, np.array([level or "(none)" for level in column])


def exceedance_record(combination: Combination, goal: Goal, thresholds: tuple[float, ...]) -> list[dict[str, Any]]:
    fold, held_out = combination.folds[-1], combination.held_out
    points, naive, record = fold.points, fold.forecasts["naive"], []
    for threshold in thresholds:
        usual = exceedance.usual_rate(fold.history, threshold)[points.rows, None]
        scores = exceedance.verify(held_out.above(threshold), points.truth, threshold, usual, naive)
        record.append({"of": "each step"} | scores)
    if thresholds and exceedance.has_days(fold.history.grid):
        days = exceedance.Days.of(points.inputs, goal.horizon)
        actual, repeated = days.means(points.truth), days.means(naive)
        for threshold, chance in zip(thresholds, days.chances(held_out, thresholds)[1], strict=True):
            usual = exceedance.usual_rate(fold.history, threshold, DAY // fold.history.grid.step)[points.rows]
            scores = exceedance.verify(chance, actual, threshold, usual[days.windows], repeated)
            record.append({"of": "a day's mean"} | scores)
    return record


def breakdowns(combination: Combination, outcomes: Sequence[Outcome], goal: Goal, config: Config) -> dict[str, Any]:
    """Small, JSON-ready summaries of the last fold."""
    fold, held_out, metric = combination.folds[-1], combination.held_out, goal.metric
    truth, inputs = fold.points.truth, fold.points.inputs
    shown = {"ensemble": held_out.forecast} | {name: fold.traits.conform(fold.forecasts[name]) for name in BASELINES}
    errors = {name: metrics.point_errors(metric, forecast, truth, fold.scale) for name, forecast in shown.items()}
    by_segment = [
        {"by": by, "segment": str(label), "series": len(set(inputs.ids[labels == label]))}
        | {name: float(metrics.average(metric, points[labels == label])) for name, points in errors.items()}
        for by, labels in segments(inputs)
        for label in sorted(set(labels))
    ]
    bands = {
        level: (held_out.quantile(0.5 - level / 2), held_out.quantile(0.5 + level / 2)) for level in (0.5, 0.8, 0.95)
    }
    return {
        "windows": len(truth),
        "series": len(set(inputs.ids)),
        "points": int((~np.isnan(truth)).sum()),
        "first": inputs.grid.label(int(inputs.ends.min())),
        "last": inputs.grid.label(
            int((inputs.ends + goal.horizon - 1 - np.isnan(truth)[:, ::-1].argmin(axis=1)).max())
        ),
        "by_step": {name: metrics.average(metric, points, axis=0).tolist() for name, points in errors.items()},
        "by_segment": by_segment,
        "coverage": {f"{level:.0%}": float(metrics.coverage(*band, truth)) for level, band in bands.items()},
        "coverage_by_step": metrics.coverage(*bands[0.8], truth, axis=0).tolist(),
        "pinball": {quantile_name(q): metrics.pinball(q, held_out.quantile(q), truth) for q in config.quantiles},
        "exceedance": exceedance_record(combination, goal, config.thresholds),
        "jobs": {
            one.job.key: errors_of(combination.folds, one.forecasts, goal.metric) for one in outcomes if one.fitted
        },
        "curves": {outcome.job.key: outcome.curve for outcome in outcomes if outcome.curve},
    }


def backtest_table(combination: Combination, goal: Goal, quantiles: tuple[float, ...]) -> pl.DataFrame:
    """The last fold as a forecast table, with each point's step, actual and error."""
    fold, held_out = combination.folds[-1], combination.held_out
    truth, inputs = fold.points.truth, fold.points.inputs
    columns = {"forecast": held_out.forecast} | {quantile_name(level): held_out.quantile(level) for level in quantiles}
    columns |= {"y": truth, "error": metrics.point_errors(goal.metric, held_out.forecast, truth, fold.scale)}
    table = step_table(inputs.grid, inputs.ids, inputs.ends, {k: v.astype(np.float64) for k, v in columns.items()})
    return table.with_columns(step=pl.int_range(pl.len()) % goal.horizon + 1)
