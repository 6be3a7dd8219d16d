"""Readers of the public data under NIGHTCAST_DATA. It is used to judge weights, and never to train them.

Each gives a matrix [series, steps], NaN where unobserved, whose series all end in the last column.
"""

import gzip
import json
import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl


def folder() -> Path:
    if "NIGHTCAST_DATA" not in os.environ:
        raise SystemExit("Set NIGHTCAST_DATA to the folder of public data.")
    return Path(os.environ["NIGHTCAST_DATA"])


def aligned(series: Iterable[Sequence[float] | np.ndarray]) -> np.ndarray:
    rows = [np.asarray(values, np.float32) for values in series]
    longest = max(map(len, rows))
    return np.stack([np.pad(row, (longest - len(row), 0), constant_values=np.nan) for row in rows])


def table(path: str | Path) -> pl.DataFrame:
    return pl.read_csv(folder() / path, infer_schema=False, null_values=["NA", ""])


def numbers(frame: pl.DataFrame) -> np.ndarray:
    return frame.cast(pl.Float32).to_numpy()


def columns(path: str, *names: str) -> np.ndarray:
    """The named columns of a file with a row for each step, or else all but the first."""
    frame = table(path)
    return numbers(frame.select(names or frame.columns[1:])).T


def rows(path: str) -> np.ndarray:
    """A file with a row for each series, led by its name."""
    return numbers(table(path)[:, 1:])


def long(path: str, ids: list[str], time: str, target: str) -> np.ndarray:
    """A file with a row for each series and step."""
    wide = table(path).pivot(time, index=ids, values=target, sort_columns=True)
    return numbers(wide.drop(ids))


def monash(path: str) -> np.ndarray:
    text = gzip.decompress((folder() / f"{path}.tsf.gz").read_bytes()).decode("cp1252")
    lines = text.partition("@data")[2].strip().replace("?", "nan").splitlines()
    return aligned([float(value) for value in line.rpartition(":")[2].split(",")] for line in lines)


def competition(name: str, period: str) -> np.ndarray:
    """The series of M1 or M3 that have this period, such as "YEARLY"."""
    entries = json.loads(gzip.decompress((folder() / f"mcomp/{name}_data.json.gz").read_bytes())).values()
    return aligned(entry["x"] + entry["xx"] for entry in entries if entry["period"] == [period])


def m4(name: str) -> np.ndarray:
    """A training file of M4, which holds none of the competition's test periods."""
    return aligned(row[np.isfinite(row)] for row in rows(f"m4/{name}.csv.gz"))


def beijing(*names: str, sites: int = 12) -> np.ndarray:
    paths = sorted((folder() / "beijing/multisite").iterdir())[:sites]
    return np.concatenate([numbers(table(path).select(names)).T for path in paths])


def jena() -> np.ndarray:
    with zipfile.ZipFile(folder() / "jena/ltsf_weather_2020.zip") as archive:
        frame = pl.read_csv(archive.read("weather/weather.csv"), infer_schema=False, encoding="utf8-lossy")
    values = numbers(frame[-20_000:, 1::2]).T
    return np.where(values == -9999, np.nan, values)


def m5(*by: str) -> np.ndarray:
    """Units sold, summed by these columns, on the days when an item was on sale."""
    days = table("retail/tiny_m5.csv.gz").drop_nulls("sell_price")
    sums = days.group_by(*by, "date").agg(pl.col("value").cast(pl.Float32).sum()).sort(by)
    return numbers(sums.pivot("date", index=by, values="value", sort_columns=True).drop(by))


def bitbrains() -> np.ndarray:
    """Processor load, by the order of each machine's readings."""
    machines = table("operations/bitbrains_50vms.csv.gz").sort("vm", "timestamp").partition_by("vm")
    return aligned(numbers(machine.select("cpu_pct"))[:, 0] for machine in machines)


def singles(*names: str) -> np.ndarray:
    """Files of one series each, with the time in their first column."""
    frames = (table(f"single/{name}.csv.gz") for name in names)
    return aligned(numbers(frame.sort(frame.columns[0])[:, 1:2])[:, 0] for frame in frames)
