"""A backtest as one table: a row for each model, cutoff, series and step."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.schemas import id_table, quantile_name, step_table, time_column, with_labels
from nightcast.models.evaluation import metrics
from nightcast.models.rebasing import Published
from nightcast.models.uncertainty.distribution import Distribution
from nightcast.tasks.ensemble.combination import Choice, Scored, choose
from nightcast.tasks.ensemble.leaderboard import published
from nightcast.tasks.train.plan import Plan


def _forecasts(fold: Scored, choice: Choice | None) -> Iterator[tuple[str, np.ndarray | Forecast, Forecast | None]]:
    """Each model's name, what its points come from, and its distribution if it has one yet."""
    if choice:
        yield "ensemble", (blend := choice.forecast(fold)), blend
    for name, points in fold.forecasts.items():
        own = fold.distributions.get(name)
        yield name, own or points, fold.forecast_of(name, choice.spreads) if choice else own


def _rows(fold: Scored, choice: Choice | None, metric: str, levels: Sequence[float]) -> Iterator[pl.DataFrame]:
    inputs, truth, actuals = fold.points.inputs, fold.truth, fold.actuals
    steps = truth.shape[1]
    cutoffs = time_column(inputs.grid, inputs.ends - 1).alias("cutoff").gather(np.arange(len(inputs)).repeat(steps))
    for name, source, spread in _forecasts(fold, choice):
        columns = {"y": truth, "forecast": (points := published(fold, source, metric))}
        columns |= {name: np.full(truth.shape, np.nan) for name in (*map(quantile_name, levels), "mean")}
        if spread:
            own = Distribution(actuals.bounds.clip(spread), actuals.bounds, actuals.whole, metric, np.empty(0))
            outlook = Published(own, inputs)
            columns |= {quantile_name(level): outlook.quantile(level) for level in levels} | {"mean": outlook.mean}
        columns["error"] = metrics.point_errors(metric, points, truth, actuals.scale)
        table = step_table(inputs.grid, inputs.ids, inputs.ends, {k: v.astype(np.float64) for k, v in columns.items()})
        step = (pl.int_range(pl.len()) % steps + 1).alias("step")
        table = table.select(pl.lit(name).alias("model"), "series_id", cutoffs, "time", step, *columns)
        yield with_labels(table, id_table(inputs.labels)).drop_nulls("y")


def backtest_rows(
    folds: Sequence[Scored], priors: Mapping[str, float], plan: Plan, levels: Sequence[float], first: int = 0
) -> pl.DataFrame:
    """Of the folds from `first` on. `cutoff` is the last time that was seen.

    The ensemble, and the spread around a model that gives only points, come from the folds that had ended by then.
    So the oldest fold has neither.
    """
    tables: list[pl.DataFrame] = []
    for fold, own in list(zip(folds, plan.folds, strict=True))[first:]:
        ended = [one for one, other in zip(folds, plan.folds, strict=True) if other.back - other.span >= own.back]
        tables += _rows(fold, choose(ended, priors, plan.metric) if ended else None, plan.goal.metric, levels)
    return pl.concat(tables)
