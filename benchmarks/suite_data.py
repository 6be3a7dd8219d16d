"""The suite's series, from the public files under NIGHTCAST_DATA."""

import gzip
import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

import polars as pl
from environments import WORK
from suite import KEY, TASKS, Task

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import ingest
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.home import data_root


def read(file: str, **settings: object) -> pl.DataFrame:
    return long_table(ingest.read(Source(data=str(data_root() / file), sentinels=False, **settings)).panel)


def table(file: str, ids: list[str], time: str, target: str, time_format: str = "%Y-%m-%d") -> pl.DataFrame:
    """A clean table, with all its columns."""
    rows = pl.read_csv(data_root() / file, infer_schema=False, null_values=["NA", ""])
    name = pl.concat_str(ids, separator="/") if ids else pl.lit(target)
    return rows.with_columns(series_id=name, time=pl.col(time).str.to_datetime(time_format), y=target).sort(KEY)


def about(count: int, rows: pl.DataFrame) -> pl.DataFrame:
    """Every so-manyth series, in the order of their names."""
    rank = pl.col("series_id").rank("dense") - 1
    return rows.filter(rank % max(rows["series_id"].n_unique() // count, 1) == 0)


def dated(rows: pl.DataFrame, start: datetime, every: str) -> pl.DataFrame:
    """Nominal times, for a competition that gives none."""
    return rows.with_columns(
        time=pl.lit(start).dt.offset_by(pl.format("{}" + every, pl.int_range(pl.len()).over("series_id")))
    )


def rossmann() -> pl.DataFrame:
    rows = table("retail/rossmann_days.derived.csv.gz", ["Store"], "Date", "Sales")
    return about(150, rows.filter(pl.len().over("series_id") == rows["time"].n_unique()))


def prices(market: str) -> pl.DataFrame:
    rows = table(f"energy/prices_{market}.csv.gz", [], "date", "OT", "%Y/%m/%d %H:%M")
    return rows.with_columns(first=pl.nth(1), second=pl.nth(2))


def solar() -> pl.DataFrame:
    """The file's radiation adds up through each day, from the hour 01."""
    rows, total = (
        table("energy/solar.csv.gz", ["ZONEID"], "TIMESTAMP", "POWER", "%Y%m%d %H:%M"),
        pl.col("VAR169").cast(float),
    )
    earlier = pl.when(pl.col("time").dt.hour() != 1).then(total.shift().over("series_id")).otherwise(0)
    return rows.with_columns(radiation=total - earlier, cloud="VAR164", temperature="VAR167")


def lone_series(task: Task, length: int) -> pl.DataFrame:
    """The ends of some of M3's series."""
    entries = json.loads(gzip.decompress((data_root() / "mcomp/m3_data.json.gz").read_bytes())).values()
    values = [
        [float(y) for y in one["x"] + one["xx"]][-length:]
        for one in entries
        if one["h"] in (task.horizon, [task.horizon])
    ]
    rows = pl.DataFrame({"series_id": [f"{index:04}" for index in range(len(values))], "y": values}).explode("y")
    return about(30, dated(rows, datetime(1990, 1, 1), task.every))


def trips() -> pl.DataFrame:
    return table("groups/australia_tourism.csv.gz", ["Region", "Purpose"], "date_time", "Trips")


SERIES: dict[str, Callable[[], pl.DataFrame]] = {
    "wiki-2017": lambda: read("wikipedia/train_2_slice_812.csv.gz"),
    "wiki-spider": lambda: read("wikipedia/train_1_tail_recovered.csv.gz"),
    "seoul-pm10": lambda: read("seoul/districts_hourly_2022.csv.gz").filter(pl.col("series_id").str.ends_with("_10PM")),
    "beijing-pm25": lambda: read(
        "beijing/multisite", id="station", time=["year", "month", "day", "hour"], target="PM2.5"
    ),
    "m4-hourly": lambda: dated(
        pl.concat(read(f"m4/Hourly-{part}.csv.gz") for part in ("train", "test")), datetime(2015, 1, 1), "h"
    ),
    "m3-monthly": lambda: read("monash/m3_monthly_dataset.tsf.gz"),
    "tourism-monthly": lambda: read("monash/tourism_monthly_dataset.tsf.gz"),
    "rossmann": rossmann,
    "stallion": lambda: table("retail/stallion.csv.gz", ["agency", "sku"], "date", "volume"),
    "prices-np": lambda: prices("NP"),
    "prices-de": lambda: prices("DE"),
    "solar": solar,
    "m5": lambda: table("retail/tiny_m5.csv.gz", ["item_id", "store_id"], "date", "value").drop_nulls("sell_price"),
    "car-parts": lambda: read("monash/car_parts_dataset_with_missing_values.tsf.gz"),
    "alone-monthly": lambda: lone_series(TASKS["alone-monthly"], 54),
    "alone-yearly": lambda: lone_series(TASKS["alone-yearly"], 26),
    "tourism-quarterly": lambda: read("monash/tourism_quarterly_dataset.tsf.gz"),
    "ausgrid-weekly": lambda: read("monash/ausgrid_weekly_sample.tsf.gz"),
    "traffic-weekly": lambda: read("monash/traffic_weekly_dataset.tsf.gz"),
    "busan-air": lambda: read("seoul/busan_choryang_hourly_2020.csv.gz"),
    "oil-temperature": lambda: table("ett/ETTh2.csv.gz", [], "date", "OT", "%Y-%m-%d %H:%M:%S"),
}


def prepare(task: Task) -> Path:
    """A task's series as a Parquet file of series_id, time, y and the covariates."""
    WORK.mkdir(exist_ok=True)
    file = WORK / f"{task.name}.parquet"
    with atomic(file) as draft:
        SERIES[task.name]().select(*KEY, pl.col("y", *task.future).cast(pl.Float64)).sort(KEY).write_parquet(draft)
    return file
