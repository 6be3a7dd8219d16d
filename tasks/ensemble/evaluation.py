"""Where and how the ensemble erred in its backtest, for the report and for MLflow."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import id_table, quantile_name, step_table, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.arrays import row_mean
from nightcast.models.base import Goal
from nightcast.models.evaluation import metrics
from nightcast.models.rebasing import Published
from nightcast.models.uncertainty import exceedance
from nightcast.tasks.datasets.page_names import page_features
from nightcast.tasks.ensemble.combination import Combination
from nightcast.tasks.ensemble.leaderboard import errors_of, published
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.train.jobs import Success
from nightcast.tasks.train.presets import BASELINES

MAX_SEGMENTS = 25


@dataclass(frozen=True)
class Evaluation:
    """Of the last fold, unless it says otherwise."""

    backtest: pl.DataFrame  # As a forecast table, with each point's step, actual and error.
    series: int
    points: int
    first: str
    last: str
    by_step: dict[str, list[float]]  # The errors of the ensemble and of the baselines.
    by_segment: list[dict[str, Any]]
    coverage: dict[str, float]
    coverage_by_step: list[float]  # Of the 80% interval.
    pinball: dict[str, float]
    exceedance: list[dict[str, Any]]
    by_job: dict[str, dict[str, float]]  # As in the leaderboard, for each seed on its own.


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


def exceedance_record(combination: Combination, goal: Goal, config: Config) -> list[dict[str, Any]]:
    fold, thresholds, record = combination.folds[-1], config.thresholds, []
    points, held_out = fold.points, Published(combination.held_out, fold.points.inputs)
    naive = points.inputs.with_base(fold.forecasts["naive"])
    for threshold in thresholds:
        usual = exceedance.usual_rate(fold.history, threshold)[points.rows, None]
        scores = exceedance.verify(held_out.above(threshold), fold.truth, threshold, usual, naive)
        record.append({"of": "each step"} | scores)
    if thresholds and exceedance.has_days(fold.history.grid):
        days = exceedance.Days.of(points.inputs, goal.horizon, config.hours_end)
        actual, repeated = days.means(fold.truth), days.means(naive)
        for threshold, chance in zip(thresholds, days.chances(held_out, thresholds)[1], strict=True):
            usual = exceedance.usual_rate(fold.history, threshold, DAY // fold.history.grid.step)[points.rows]
            scores = exceedance.verify(chance, actual, threshold, usual[days.windows], repeated)
            record.append({"of": "a day's mean"} | scores)
    return record


def evaluate(trained: Trained) -> Evaluation:
    combination, goal, config = trained.combination, trained.plan.goal, trained.predictor.config
    fold, metric = combination.folds[-1], goal.metric
    truth, inputs = fold.truth, fold.points.inputs
    held_out = Published(combination.held_out, inputs)
    shown = {"ensemble": held_out.forecast} | {
        name: published(fold, fold.forecasts[name], metric) for name in BASELINES
    }
    errors = {
        name: metrics.point_errors(metric, forecast, truth, fold.actuals.scale) for name, forecast in shown.items()
    }
    by_segment = [
        {"by": by, "segment": str(label), "series": len(set(inputs.ids[labels == label]))}
        | {name: float(metrics.average(metric, points[labels == label])) for name, points in errors.items()}
        for by, labels in segments(inputs)
        for label in sorted(set(labels))
    ]
    bands = {share: [held_out.quantile(0.5 + side * share / 2) for side in (-1, 1)] for share in (0.5, 0.8, 0.95)}
    quantiles = {level: held_out.quantile(level) for level in config.quantiles}
    columns = {"forecast": held_out.forecast} | {quantile_name(level): values for level, values in quantiles.items()}
    columns |= {"y": truth, "error": errors["ensemble"], "mean": held_out.mean}
    table = step_table(inputs.grid, inputs.ids, inputs.ends, {k: v.astype(np.float64) for k, v in columns.items()})
    table = table.select(pl.exclude("mean"), (pl.int_range(pl.len()) % goal.horizon + 1).alias("step"), "mean")
    last_scored = inputs.ends + goal.horizon - 1 - np.isnan(truth)[:, ::-1].argmin(axis=1)
    successes = [outcome for outcome in trained.outcomes if isinstance(outcome, Success)]
    return Evaluation(
        backtest=with_labels(table, id_table(inputs.labels)),
        series=len(set(inputs.ids)),
        points=int((~np.isnan(truth)).sum()),
        first=inputs.grid.label(int(inputs.ends.min())),
        last=inputs.grid.label(int(last_scored.max())),
        by_step={name: metrics.average(metric, points, axis=0).tolist() for name, points in errors.items()},
        by_segment=by_segment,
        coverage={f"{share:.0%}": float(metrics.coverage(low, high, truth)) for share, (low, high) in bands.items()},
        coverage_by_step=metrics.coverage(bands[0.8][0], bands[0.8][1], truth, axis=0).tolist(),
        pinball={quantile_name(level): metrics.pinball(level, values, truth) for level, values in quantiles.items()},
        exceedance=exceedance_record(combination, goal, config),
        by_job={one.job.key: errors_of(combination.folds, one.backtest.results, metric) for one in successes},
    )
