"""Tasks on real data, and their scorer. It needs only Polars, so that the peers' environments can import it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

KEY = ["series_id", "time"]
DECILES = {f"q{percent}": percent / 100 for percent in range(10, 100, 10)}
STEPS = {"hourly": ("h", 24), "daily": ("d", 7), "monthly": ("mo", 12), "yearly": ("y", 1)}
STEPS |= {"weekly": ("w", 52), "quarterly": ("q", 4)}

Predict = Callable[[pl.DataFrame], pl.DataFrame]


@dataclass(frozen=True)
class Task:
    """The last `horizon` steps are the test. With several `origins`, so are those every `stride` steps before.

    A task of the kind "alone" is fitted one series at a time. `future` names the covariates that are known ahead.
    """

    name: str
    kind: str
    frequency: str
    horizon: int
    metric: str
    origins: int = 1
    stride: int = 0
    future: tuple[str, ...] = ()

    @property
    def every(self) -> str:
        return STEPS[self.frequency][0]

    @property
    def season(self) -> int:
        return STEPS[self.frequency][1]

    @property
    def page_views(self) -> bool:
        return self.name.startswith("wiki")


TASKS = {
    task.name: task
    for task in (
        Task("wiki-2017", "panel", "daily", 62, "smape"),
        Task("wiki-spider", "panel", "daily", 60, "smape"),
        Task("seoul-pm10", "panel", "hourly", 24, "mae", 30, 53),
        Task("beijing-pm25", "panel", "hourly", 24, "mae", 30, 149),
        Task("m4-hourly", "panel", "hourly", 48, "mase"),
        Task("m3-monthly", "panel", "monthly", 18, "smape"),
        Task("tourism-monthly", "panel", "monthly", 24, "mase"),
        Task("rossmann", "covariates", "daily", 48, "mase", 2, 196, ("Open", "Promo", "SchoolHoliday")),
        Task("stallion", "covariates", "monthly", 6, "mae", 2, 6, ("price_regular", "discount_in_percent")),
        Task("prices-np", "covariates", "hourly", 24, "mae", 40, 72, ("first", "second")),
        Task("prices-de", "covariates", "hourly", 24, "mae", 40, 72, ("first", "second")),
        Task("solar", "covariates", "hourly", 24, "mae", 25, 72, ("radiation", "cloud", "temperature")),
        Task("m5", "sparse", "daily", 28, "mase", future=("sell_price", "snap")),
        Task("car-parts", "sparse", "monthly", 12, "mae"),
        Task("alone-monthly", "alone", "monthly", 18, "smape"),
        Task("alone-yearly", "alone", "yearly", 6, "smape"),
        # These played no part in any choice.
        Task("tourism-quarterly", "unseen", "quarterly", 8, "mase"),
        Task("ausgrid-weekly", "unseen", "weekly", 8, "smape", 2, 8),
        Task("traffic-weekly", "unseen", "weekly", 8, "mase"),
        Task("busan-air", "unseen", "hourly", 24, "mase", 30, 53),
        Task("oil-temperature", "unseen", "hourly", 24, "mae", 40, 73, ("HUFL", "MUFL", "LUFL")),
    )
}


def with_age(rows: pl.DataFrame) -> pl.DataFrame:
    """A series' last row has the age 1."""
    return rows.with_columns(age=pl.int_range(pl.len(), 0, -1).over("series_id"))


def past_of(history: pl.DataFrame, task: Task) -> pl.DataFrame:
    """A history with covariates goes on for a horizon of rows without `y`. This leaves those out."""
    return with_age(history).filter(pl.col("age") > task.horizon).drop("age") if task.future else history


def rows_ahead(history: pl.DataFrame, task: Task) -> pl.DataFrame:
    """The series_id, time and step of each row to forecast, in order."""
    last = past_of(history, task).group_by("series_id").agg(pl.col("time").max())
    rows = last.with_columns(step=pl.int_ranges(1, task.horizon + 1)).explode("step")
    return rows.with_columns(pl.col("time").dt.offset_by(pl.col("step").cast(pl.String) + task.every)).sort(KEY)


def scores(task: Task, points: pl.DataFrame) -> dict[str, float]:
    """The error; twice the deciles' mean pinball loss, scaled as MASE is; and the share outside the 80% interval."""
    y, forecast, scale = pl.col("y"), pl.col("forecast"), pl.col("scale").replace(0, None)
    if not points.select(pl.all_horizontal(pl.col("forecast", *DECILES).is_finite().fill_null(False)).all()).item():
        raise ValueError(f"Some points of {task.name} have no forecast.")
    miss = (y - forecast).abs()
    error = {"mae": miss, "mase": miss / scale, "smape": (200 * miss / (y.abs() + forecast.abs())).fill_nan(0)}
    gaps = {level: y - pl.col(name) for name, level in DECILES.items()}
    pinball = pl.mean_horizontal(pl.max_horizontal(level * gap, (level - 1) * gap) for level, gap in gaps.items())
    margin = scale.fill_null(0) / 100  # So that 0.001 for a true zero is no miss.
    outside = ~y.is_between(pl.col("q10") - margin, pl.col("q90") + margin)
    return (
        points.select(error=error[task.metric], pinball=2 * pinball / scale, outside=outside).mean().row(0, named=True)
    )


def evaluate(task: Task, file: Path, fit: Callable[[pl.DataFrame, Task], Predict]) -> dict[str, float]:
    """Fit once, before the first origin, and forecast from each. Only the contestant's own calls are timed."""
    cuts = [task.horizon + task.stride * back for back in reversed(range(task.origins))]
    rows = with_age(pl.read_parquet(file)).filter(pl.len().over("series_id") > cuts[0])
    predict, seconds, points, age = None, 0.0, [], pl.col("age")
    for cut in cuts:
        shown = rows.filter(age > cut - (task.horizon if task.future else 0))
        history = shown.with_columns(pl.when(age > cut).then("y")).drop("age")
        started = time.process_time()
        if task.kind == "alone":
            forecast = pl.concat(fit(one, task)(one) for one in history.partition_by("series_id"))
        else:
            predict = predict or fit(history, task)
            forecast = predict(history)
        seconds += time.process_time() - started
        scale = history.group_by("series_id").agg(scale=pl.col("y").diff(task.season).abs().mean())
        truth = rows.filter(age.is_between(cut - task.horizon + 1, cut)).drop_nulls("y")
        points.append(truth.join(forecast, on=KEY, how="left").join(scale, on="series_id"))
    return scores(task, pl.concat(points)) | {"seconds": seconds}
