"""Reading a simulated sales log, beside a plain Polars group-by: `python benchmarks/sales_log.py [ROWS]`.

The log has 2,000 items and three years of times to the second, in order. Each side runs three times, taking turns.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import ingest

ITEMS, SECONDS = 2000, 3 * 365 * 86_400


def log(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    times = np.datetime64("2022-01-01", "ms") + 1000 * np.sort(random.integers(SECONDS, size=rows))
    names = pl.Series([f"item-{number}" for number in range(ITEMS)])
    items = names.gather((ITEMS * random.random(rows) ** 3).astype(int))
    return pl.DataFrame({"item": items, "time": times, "quantity": random.integers(1, 6, rows)})


def group_by(path: Path) -> float:
    rows = pl.scan_csv(path, try_parse_dates=True) if path.suffix == ".csv" else pl.scan_parquet(path)
    return rows.group_by("item", pl.col("time").dt.date()).agg(pl.col("quantity").sum()).collect()["quantity"].sum()


def nightcast(path: Path) -> float:
    panel = ingest.read(Source(data=str(path), frequency="daily", aggregate="sum")).panel
    return np.nansum(panel.values, dtype=float)


def timed(read: Callable[[], float]) -> tuple[float, float, float]:
    clock, cpu = time.perf_counter(), time.process_time()
    total = read()
    return time.perf_counter() - clock, time.process_time() - cpu, total


def main(rows: str = "20000000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths, table = [Path(folder, "log.csv"), Path(folder, "log.parquet")], log(int(rows))
        table.write_csv(paths[0], datetime_format="%F %T")
        table.write_parquet(paths[1])
        del table
        for path in paths:
            runs = np.array([[timed(partial(side, path)) for side in (group_by, nightcast)] for _ in range(3)])
            assert len(set(runs[..., 2].ravel())) == 1
            for name, (clock, cpu, _) in zip(("group-by", "Nightcast"), runs.min(axis=0), strict=True):
                print(f"{path.name:<12} {name:<10} {clock:5.1f} s {cpu:5.1f} CPU s", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
