"""Each side of peers.py, run in its own environment: `python contestants.py NAME TASK FILE` prints its scores."""

import atexit
import importlib
import json
import sys
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from suite import DECILES, KEY, TASKS, Predict, Task, evaluate, past_of, rows_ahead

PRESETS = ("instant", "fast", "standard", "best")
CONTEXT = 1024
SHARES = [20, 40, 60, 80]  # Of the intervals whose bounds are the deciles.
BOUNDS = [*(f"lo-{share}" for share in reversed(SHARES)), "mean", *(f"hi-{share}" for share in SHARES)]


def finished(history: pl.DataFrame, task: Task, deciles: np.ndarray) -> pl.DataFrame:
    """[series, horizon, deciles] as a table. Like Nightcast's, it is kept non-negative, and page views whole."""
    floor = 0 if history["y"].min() >= 0 else -np.inf
    columns = dict(zip(DECILES, np.maximum(deciles, floor).reshape(-1, len(DECILES)).T.astype(float), strict=True))
    forecast = columns["q50"].round() if task.page_views else columns["q50"]
    return rows_ahead(history, task).with_columns(forecast=forecast, **columns)


def ends_of(rows: pl.DataFrame, column: pl.Expr, length: int = CONTEXT) -> list[np.ndarray]:
    """Each series' last values."""
    ends = rows.group_by("series_id").agg(end=column.cast(pl.Float32).tail(length)).sort("series_id")["end"]
    return [end.to_numpy().copy() for end in ends]


def seasonal_naive(_: pl.DataFrame, task: Task) -> Predict:
    """Its deciles are those of its own past errors, mirrored, and grow as a random walk's do."""
    growth = np.sqrt(1 + np.arange(task.horizon) // task.season)

    def deciles(y: np.ndarray) -> np.ndarray:
        errors = np.append(y[task.season :] - y[: -task.season], 0)
        offsets = np.quantile([errors, -errors], list(DECILES.values()))
        return np.resize(y[-task.season :], task.horizon)[:, None] + np.outer(growth, offsets)

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        ends = ends_of(past_of(history, task), pl.col("y").forward_fill())
        return finished(history, task, np.stack([deciles(y) for y in ends]))

    return predict


def nightcast(preset: str, history: pl.DataFrame, task: Task) -> Predict:
    import nightcast

    settings = {"metric": task.metric, "preset": preset, "quantiles": list(DECILES.values()), "future": task.future}
    return nightcast.fit(history, horizon=task.horizon, **settings).predict


def auto_ets(_: pl.DataFrame, task: Task) -> Predict:
    from statsforecast.models import AutoETS

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        (y,) = ends_of(history, pl.col("y"))
        found = AutoETS(task.season).forecast(y.astype(float), task.horizon, level=SHARES)
        return finished(history, task, np.column_stack([found[name] for name in BOUNDS]))

    return predict


@cache
def chronos_pipeline() -> Any:
    import torch
    from chronos import BaseChronosPipeline

    return BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=torch.float32)


def chronos(_: pl.DataFrame, task: Task) -> Predict:
    def predict(history: pl.DataFrame) -> pl.DataFrame:
        known = {name: ends_of(history, pl.col(name), CONTEXT + task.horizon) for name in task.future}
        inputs = [
            {
                "target": y,
                "past_covariates": {name: ends[row][: len(y)] for name, ends in known.items()},
                "future_covariates": {name: ends[row][len(y) :] for name, ends in known.items()},
            }
            for row, y in enumerate(ends_of(past_of(history, task), pl.col("y")))
        ]
        found, _ = chronos_pipeline().predict_quantiles(inputs, task.horizon, list(DECILES.values()), batch_size=64)
        return finished(history, task, np.concatenate(found))

    return predict


def filled(history: pl.DataFrame, task: Task) -> pl.DataFrame:
    """The past with no gaps. A series too short for conformal intervals starts earlier, at its first value."""
    past, columns = past_of(history, task), pl.col("y", *task.future)
    steps = pl.int_ranges(0, -2 * task.horizon - 2 * task.season - 2, -1)
    last = past.group_by("series_id").agg(pl.col("time").max()).with_columns(step=steps).explode("step")
    needed = last.select("series_id", pl.col("time").dt.offset_by(pl.col("step").cast(pl.String) + task.every))
    rows = past.join(needed, on=KEY, how="full", coalesce=True).sort(KEY)
    return rows.with_columns(columns.forward_fill().backward_fill().over("series_id").fill_null(0))


def known_ahead(history: pl.DataFrame, task: Task) -> pl.DataFrame:
    return rows_ahead(history, task).join(history, on=KEY).select(*KEY, *task.future).fill_null(strategy="forward")


def autogluon(history: pl.DataFrame, task: Task) -> Predict:
    """The models of its preset `medium_quality`, with the full Chronos-2 in place of its two small pretrained ones.

    A history too short for its validation gets Chronos-2 alone.
    """
    from autogluon.timeseries import TimeSeriesDataFrame, TimeSeriesPredictor

    def frame(rows: pl.DataFrame) -> TimeSeriesDataFrame:
        return TimeSeriesDataFrame.from_data_frame(rows.to_pandas(), *KEY)

    past, folder = past_of(history, task), TemporaryDirectory()
    validated = past.group_by("series_id").len()["len"].max() > 2 * task.horizon
    models = {"Chronos2": {"model_path": "amazon/chronos-2", "context_length": CONTEXT, "batch_size": 64}}
    if validated:
        models |= {name: {"n_jobs": 1} for name in ("SeasonalNaive", "ETS", "Theta")}
        models |= {"RecursiveTabular": {}, "DirectTabular": {}}
    predictor = TimeSeriesPredictor(
        target="y",
        known_covariates_names=list(task.future),
        prediction_length=task.horizon,
        eval_metric="SQL",
        quantile_levels=list(DECILES.values()),
        path=folder.name,
        verbosity=1,
    ).fit(frame(past), hyperparameters=models, time_limit=600, skip_model_selection=not validated)
    predictor.persist()
    atexit.register(folder.cleanup)

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        ahead = frame(known_ahead(history, task)) if task.future else None
        found = predictor.predict(frame(past_of(history, task)), ahead).sort_index()
        return finished(history, task, found[[str(level) for level in DECILES.values()]].to_numpy())

    return predict


def mlforecast(history: pl.DataFrame, task: Task) -> Predict:
    """LightGBM on lags, rolling means and the calendar, with conformal intervals."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean
    from mlforecast.target_transforms import Differences, LocalStandardScaler
    from mlforecast.utils import PredictionIntervals

    season, past = task.season, filled(history, task)
    calendar = {"hourly": ["hour", "weekday"], "daily": ["weekday", "day", "month"], "monthly": ["month"], "yearly": []}
    differences = [] if task.frequency == "daily" or task.kind == "sparse" else [Differences([season])]
    peer = MLForecast(
        {"mean": LGBMRegressor(objective="l1", n_estimators=200, n_jobs=1, verbosity=-1)},
        freq=f"1{task.every}",
        lags=sorted({1, 2, 3, season, 2 * season, *([168] if season == 24 else [])}),
        lag_transforms={1: [RollingMean(size, min_samples=1) for size in (max(season, 2), 4 * season)]},
        date_features=calendar[task.frequency],
        target_transforms=[*differences, LocalStandardScaler()],
    )
    columns = {"id_col": "series_id", "time_col": "time", "static_features": [], "dropna": False}
    peer.fit(past, prediction_intervals=PredictionIntervals(h=task.horizon), **columns)
    names = [f"mean-{name}" if name != "mean" else name for name in BOUNDS]

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        gained = filled(history, task).join(
            pl.DataFrame({"series_id": peer.ts.uids, "last": peer.ts.last_dates}), on="series_id"
        )
        if len(gained := gained.filter(pl.col("time") > pl.col("last")).drop("last")):
            peer.update(gained)
        ahead = known_ahead(history, task) if task.future else None
        found = peer.predict(task.horizon, X_df=ahead, level=SHARES).sort(KEY)
        return finished(history, task, np.column_stack([found[name] for name in names]))

    return predict


# Each with the modules that are imported before the clock starts.
CONTESTANTS = {
    "seasonal-naive": (seasonal_naive, []),
    "auto-ets": (auto_ets, ["statsforecast.models"]),
    "mlforecast": (mlforecast, ["mlforecast", "lightgbm"]),
    "autogluon": (autogluon, ["autogluon.timeseries"]),
    "chronos-2": (chronos, ["chronos"]),
    **{
        preset: (partial(nightcast, preset), ["nightcast.forecaster", "lightgbm", "nightcast.models.corrections.model"])
        for preset in PRESETS
    },
}

if __name__ == "__main__":
    name, task_name, path = sys.argv[1:]
    fit, modules = CONTESTANTS[name]
    for module in modules:
        importlib.import_module(module)
    if name == "chronos-2":
        chronos_pipeline()
    print(json.dumps(evaluate(TASKS[task_name], Path(path), fit)))
