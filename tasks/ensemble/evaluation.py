"""Where and how the ensemble erred in its backtest, for the report and for MLflow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.schemas import id_table, quantile_name, step_table, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.evaluation import metrics
from nightcast.models.rebasing import Published
from nightcast.models.uncertainty import exceedance
from nightcast.tasks.ensemble.combination import Combination
from nightcast.tasks.ensemble.leaderboard import errors_of, published
from nightcast.tasks.ensemble.segments import segments
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.train.jobs import Success
from nightcast.tasks.train.presets import BASELINES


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
    interval: float  # What the widest published interval should hold; 80% if there is none.
    held: float  # And what it did.
    coverage_by_step: list[float]
    by_series: pl.DataFrame
    pinball: dict[str, float]
    exceedance: list[dict[str, Any]]
    by_job: dict[str, dict[str, float]]  # As in the leaderboard, for each seed on its own.


def errors_by_series(
    ids: np.ndarray, first: np.ndarray, forecast: np.ndarray, truth: np.ndarray, errors: np.ndarray, metric: str
) -> pl.DataFrame:
    """From windows, oldest first: each series' error and bias, and its last window's forecast and first position.

    The bias is the sum of the misses, as a share of the actuals' size. Above zero, the forecast ran high.
    """
    misses = forecast - truth
    above, below = metrics.terms(metric, errors, truth)
    sums = {"errors": above, "points": below, "misses": misses, "sizes": np.abs(truth + 0 * misses)}
    table = pl.DataFrame(
        {
            "series_id": pl.Series(ids.tolist(), dtype=pl.String),
            "earlier_first": first,
            "earlier": forecast.astype(float),
        }
        | {name: np.nansum(values, axis=1, dtype=np.float64) for name, values in sums.items()}
    )
    error, bias = (
        pl.sum("errors") / pl.sum("points").replace(0, None),
        pl.sum("misses") / pl.sum("sizes").replace(0, None),
    )
    found = table.group_by("series_id", maintain_order=True).agg(
        pl.last("earlier_first", "earlier"), error=error.sqrt() if metric == "rmse" else error, bias=bias
    )
    return found.with_columns(pl.col("error", "bias").fill_nan(None))


def no_errors(goal: Goal) -> pl.DataFrame:
    none = np.empty((0, goal.horizon))
    return errors_by_series(np.empty(0, object), np.empty(0, np.int64), none, none, none, goal.metric)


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

    def average(points: np.ndarray, rows: np.ndarray | slice = slice(None), axis: int | None = None) -> np.ndarray:
        weights = None if inputs.weights is None else inputs.weights[rows]
        return metrics.average(metric, points[rows], axis, truth[rows], weights)

    by_segment = [
        {"by": by, "segment": str(label), "series": len(set(inputs.ids[labels == label]))}
        | {name: float(average(points, labels == label)) for name, points in errors.items()}
        for by, labels in segments(inputs)
        for label in sorted(set(labels))
    ]
    bands = {share: [held_out.quantile(0.5 + side * share / 2) for side in (-1, 1)] for share in (0.5, 0.8, 0.95)}
    lowest, *_, highest = config.quantiles if len(config.quantiles) > 1 else (0.1, 0.9)
    low, high = held_out.quantile(lowest), held_out.quantile(highest)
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
        by_step={name: average(points, axis=0).tolist() for name, points in errors.items()},
        by_segment=by_segment,
        coverage={f"{share:.0%}": float(metrics.coverage(band[0], band[1], truth)) for share, band in bands.items()},
        interval=round(highest - lowest, 6),
        held=float(metrics.coverage(low, high, truth)),
        coverage_by_step=metrics.coverage(low, high, truth, axis=0).tolist(),
        by_series=errors_by_series(inputs.ids, inputs.ends, shown["ensemble"], truth, errors["ensemble"], metric),
        pinball={quantile_name(level): metrics.pinball(level, values, truth) for level, values in quantiles.items()},
        exceedance=exceedance_record(combination, goal, config),
        by_job={one.job.key: errors_of(combination.folds, one.backtest.results, metric) for one in successes},
    )
