"""CPU time and peak memory of reading, profiling and checking simulated data of the Kaggle file's shape.

    python benchmarks/readers.py [SERIES]

Writes about 4 GB of temporary files at the default 145,063 series. Each is read in a process of its own.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import ingest
from nightcast.tasks.ingest.bundled import simulated_wikipedia
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.validate.stages import validate

FILES = {"wide.csv": "CSV, a column per date", "long.parquet": "Parquet, long", "long.csv": "CSV, long"}


def checked(source: Source, frame: pl.DataFrame | None = None) -> Reading:
    reading = ingest.read(source, frame)
    validate(reading, source)
    return reading


def write(folder: Path, series: int) -> None:
    table, parquet = simulated_wikipedia(Source(simulated_series=series)), None
    days = table.head.columns[1:]
    with (folder / "wide.csv").open("wb") as wide, (folder / "long.csv").open("wb") as long:
        for index, batch in enumerate(table.batches(["Page"], days)):
            batch.with_columns(pl.col(days).cast(pl.Int32, strict=False)).write_csv(wide, include_header=not index)
            rows = long_table(ingest.read(Source(sentinels=False), batch).panel).with_columns(
                pl.col("series_id").str.split("_").list.get(1), pl.col("time").dt.date(), pl.col("y").cast(pl.Int32)
            )
            rows.write_csv(long, include_header=not index)
            parquet = parquet or pq.ParquetWriter(folder / "long.parquet", rows.to_arrow().schema)
            parquet.write_table(rows.to_arrow())
    assert parquet
    parquet.close()


def measure(*arguments: str) -> tuple[float, float]:
    """The CPU seconds and peak gigabytes of this script in a new process, start-up included."""
    _, status, usage = os.wait4(subprocess.Popen([sys.executable, __file__, *arguments]).pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def main(series: str = "145063") -> None:
    with tempfile.TemporaryDirectory() as name:
        measure("--write", name, series)
        for file, title in FILES.items():
            path = Path(name, file)
            seconds, peak = measure("--read", str(path))
            print(f"{title:<24} {path.stat().st_size / 1e6:6,.0f} MB {seconds:6.1f} CPU s {peak:5.2f} GB", flush=True)
    frame = long_table(checked(Source(data="dataset:simulated-wikipedia", simulated_series=1350)).panel).rechunk()
    source, started = checked(Source(), frame).source, time.process_time()
    for _ in range(20):
        checked(source, frame)
    print(f"Long frame of {frame.height:,} rows: {(time.process_time() - started) * 50:.0f} CPU ms")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--write", folder, series]:
            write(Path(folder), int(series))
        case ["--read", path]:
            checked(Source(data=path))
        case arguments:
            main(*arguments)
