"""Seven tasks on real data, and their scorer. It needs only Polars, so that the peers' environments can import it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

KEY = ["series_id", "time"]

Predict = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Task:
    """The last `horizon` steps are the test. With several `origins`, so are those every `stride` steps before."""

    name: str
    every: str
    season: int
    horizon: int
    metric: str
    origins: int = 1
    stride: int = 0

    @property
    def page_views(self) -> bool:
        return self.name.startswith("wiki")


TASKS = {
    task.name: task
    for task in (
        Task("wiki-2017", "d", 7, 62, "smape"),
        Task("wiki-spider", "d", 7, 60, "smape"),
        Task("seoul-pm10", "h", 24, 24, "mae", 30, 53),
        Task("beijing-pm25", "h", 24, 24, "mae", 30, 149),
        Task("m4-hourly", "h", 24, 48, "mase"),
        Task("m3-monthly", "mo", 12, 18, "smape"),
        Task("tourism-monthly", "mo", 12, 24, "mase"),
    )
}


def rows_ahead(history: pl.DataFrame, task: Task) -> pl.DataFrame:
    """The series_id, time and step of each row to forecast, in order."""
    last = history.group_by("series_id").agg(pl.col("time").max())
    rows = last.with_columns(step=pl.int_ranges(1, task.horizon + 1)).explode("step")
    return rows.with_columns(pl.col("time").dt.offset_by(pl.col("step").cast(pl.String) + task.every)).sort(KEY)


def scores(task: Task, points: pl.DataFrame) -> dict[str, float]:
    """The error, and for an 80% interval its coverage and its mean pinball loss as a share of the mean value."""
    y, forecast = pl.col("y"), pl.col("forecast")
    if not points["forecast"].is_finite().fill_null(False).all():
        raise ValueError(f"Some points of {task.name} have no forecast.")
    miss = (y - forecast).abs()
    error = {
        "mae": miss,
        "mase": (miss / pl.col("scale")).filter(pl.col("scale") > 0),
        "smape": (200 * miss / (y.abs() + forecast.abs())).fill_nan(0),
    }
    found = {"error": error[task.metric].mean()}
    if "q10" in points.columns:
        gaps = {level: y - pl.col(f"q{100 * level:.0f}") for level in (0.1, 0.9)}
        losses = [pl.max_horizontal(level * gap, (level - 1) * gap) for level, gap in gaps.items()]
        found["coverage"] = y.is_between("q10", "q90").mean()
        found["pinball"] = pl.mean_horizontal(losses).mean() / y.abs().mean()
    return points.select(**found).row(0, named=True)


def evaluate(task: Task, file: Path, fit: Callable[[pl.DataFrame, Task], Predict]) -> dict[str, float]:
    """Fit once, before the first origin, and forecast from each. Only the contestant's own calls are timed."""
    rows = pl.read_parquet(file).with_columns(age=pl.int_range(pl.len(), 0, -1).over("series_id"))
    cuts = [task.horizon + task.stride * back for back in reversed(range(task.origins))]
    rows = rows.filter(pl.len().over("series_id") > cuts[0])
    predict, seconds, points = None, 0.0, []
    for cut in cuts:
        history = rows.filter(pl.col("age") > cut).drop("age")
        started = time.perf_counter()
        predict = predict or fit(history, task)
        forecast = predict(history)
        seconds += time.perf_counter() - started
        scale = history.group_by("series_id").agg(scale=pl.col("y").diff(task.season).abs().mean())
        truth = rows.filter(pl.col("age").is_between(cut - task.horizon + 1, cut)).drop_nulls("y")
        points.append(truth.join(forecast, on=KEY, how="left").join(scale, on="series_id"))
    return scores(task, pl.concat(points)) | {"seconds": seconds}
