"""Each side of the comparison, run in its own environment: `python contestants.py NAME TASK FILE` prints its scores.

`python contestants.py n-beats full-scale FILE` is the peer's side of full_scale.py.
"""

import importlib
import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from suite import KEY, TASKS, Predict, Task, evaluate, rows_ahead

SILENT = {"enable_progress_bar": False, "enable_checkpointing": False, "logger": False}


def finished(history: pl.DataFrame, task: Task, **columns: np.ndarray) -> pl.DataFrame:
    """A peer's arrays as a table. Like Nightcast's, they are kept non-negative, and page views whole."""
    floor = 0 if history["y"].min() >= 0 else -np.inf
    tidy = {name: np.maximum(values, floor).ravel().astype(float) for name, values in columns.items()}
    if task.page_views:
        tidy["forecast"] = tidy["forecast"].round()
    return rows_ahead(history, task).with_columns(**tidy)


def seasonal_naive(_: pl.DataFrame, task: Task) -> Predict:
    def predict(history: pl.DataFrame) -> pl.DataFrame:
        seasons = history.group_by("series_id").agg(pl.col("y").forward_fill().tail(task.season)).sort("series_id")
        return finished(history, task, forecast=np.stack([np.resize(y.to_numpy(), task.horizon) for y in seasons["y"]]))

    return predict


def nightcast(preset: str, history: pl.DataFrame, task: Task) -> Predict:
    import nightcast

    return nightcast.fit(history, horizon=task.horizon, metric=task.metric, preset=preset).predict


def n_beats(history: pl.DataFrame, task: Task) -> Predict:
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NBEATS

    def filled(rows: pl.DataFrame) -> pl.DataFrame:
        y = pl.col("y").forward_fill().over("series_id")
        return rows.with_columns(y.log1p() if task.page_views else y)

    lookback = {"h": 168, "d": 3 * task.horizon, "mo": 2 * task.horizon}[task.every]
    scaler = "standard" if task.metric == "mase" else "identity"
    network = NBEATS(task.horizon, lookback, scaler_type=scaler, start_padding_enabled=True, **SILENT)
    peer = NeuralForecast([network], freq=f"1{task.every}")
    peer.fit(filled(history), id_col="series_id", time_col="time")

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        values = peer.predict(filled(history)).sort(KEY)["NBEATS"].to_numpy()
        return finished(history, task, forecast=np.expm1(values) if task.page_views else values)

    return predict


def chronos(_: pl.DataFrame, task: Task) -> Predict:
    import torch
    from chronos import BaseChronosPipeline

    peer = BaseChronosPipeline.from_pretrained("amazon/chronos-2", device_map="cpu", dtype=torch.float32)

    def predict(history: pl.DataFrame) -> pl.DataFrame:
        contexts = history.group_by("series_id").agg(pl.col("y").cast(pl.Float32).tail(1024)).sort("series_id")["y"]
        inputs = [torch.tensor(context.to_numpy()) for context in contexts]
        found, _ = peer.predict_quantiles(inputs, task.horizon, quantile_levels=[0.1, 0.5, 0.9], batch_size=64)
        low, middle, high = torch.cat(found).permute(2, 0, 1).numpy()
        return finished(history, task, forecast=middle, q10=low, q90=high)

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


# Each with the module that is imported before the clock starts.
CONTESTANTS = {
    "seasonal-naive": (seasonal_naive, "polars"),
    "n-beats": (n_beats, "neuralforecast.models"),
    "chronos-2": (chronos, "chronos"),
    **{preset: (partial(nightcast, preset), "nightcast.forecaster") for preset in ("fast", "standard", "best")},
}

if __name__ == "__main__":
    name, task_name, path = sys.argv[1:]
    if task_name == "full-scale":
        n_beats_at_full_scale(Path(path))
    else:
        importlib.import_module(CONTESTANTS[name][1])
        print(json.dumps(evaluate(TASKS[task_name], Path(path), CONTESTANTS[name][0])))
