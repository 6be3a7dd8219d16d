"""Each side of the comparison, run in its own environment: `python contestants.py NAME TASK FILE` prints its scores.

`python contestants.py n-beats full-scale FILE` is the peer's side of full_scale.py.
"""

import importlib
import json
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from suite import DECILES, TASKS, Predict, Task, evaluate, past_of, rows_ahead

PRESETS = ("instant", "fast", "standard", "best")
CONTEXT = 1024
SILENT = {"enable_progress_bar": False, "enable_checkpointing": False, "logger": False}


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

    shares = [20, 40, 60, 80]
    names = [*(f"lo-{share}" for share in reversed(shares)), "mean", *(f"hi-{share}" for share in shares)]

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        (y,) = ends_of(history, pl.col("y"))
        found = AutoETS(task.season).forecast(y.astype(float), task.horizon, level=shares)
        return finished(history, task, np.column_stack([found[name] for name in names]))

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


def n_beats_at_full_scale(file: Path) -> None:
    """One model from CSV to Parquet, and nothing else. Integer ids and times keep its memory as low as it goes."""
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NBEATS

    page, *days = pl.read_csv(file, n_rows=0).columns
    wide = pl.read_csv(file, schema={page: pl.String, **dict.fromkeys(days, pl.Float32)})
    y = np.log1p(wide.drop(page).fill_null(0).to_numpy(order="c"))
    del wide
    series, step = np.indices(y.shape, dtype=np.int32).reshape(2, -1)
    peer = NeuralForecast([NBEATS(62, 186, **SILENT)], freq=1)
    peer.fit(pl.DataFrame({"unique_id": series, "ds": step, "y": y.ravel()}))
    peer.predict().with_columns(pl.col("NBEATS").exp() - 1).write_parquet(file.with_name("n-beats.parquet"))


# Each with the modules that are imported before the clock starts.
CONTESTANTS = {
    "seasonal-naive": (seasonal_naive, []),
    "auto-ets": (auto_ets, ["statsforecast.models"]),
    "chronos-2": (chronos, ["chronos"]),
    **{
        preset: (partial(nightcast, preset), ["nightcast.forecaster", "lightgbm", "torch._dynamo"])
        for preset in PRESETS
    },
}

if __name__ == "__main__":
    name, task_name, path = sys.argv[1:]
    if task_name == "full-scale":
        n_beats_at_full_scale(Path(path))
    else:
        fit, modules = CONTESTANTS[name]
        for module in modules:
            importlib.import_module(module)
        if name == "chronos-2":
            chronos_pipeline()
        print(json.dumps(evaluate(TASKS[task_name], Path(path), fit)))
