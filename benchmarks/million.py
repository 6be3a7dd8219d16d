"""How time and memory grow with the number of series.

    python benchmarks/million.py WIDE.csv [SERIES ...] [--layout wide|long|daily] [--dask N]

The file's rows are repeated under new names, so this says nothing of accuracy. They go into Parquet files of 50,000
pages, with a column per day (wide) or a row per page and day (long), or into a long file for each day (daily).
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from environments import processor
from full_scale import run

FILE_ROWS = 50_000


def write_long(names: pa.Array, days: np.ndarray, views: np.ndarray, path: Path) -> None:
    """A row for each of [pages, days] views."""
    pages = pa.DictionaryArray.from_arrays(np.arange(len(names)).repeat(len(days)), names)
    rows = {"page": pages, "date": np.tile(days, len(names)), "views": pa.array(views.ravel(), from_pandas=True)}
    pq.write_table(pa.table(rows), path, store_schema=False)  # So that the names are read as plain text.


def write_parts(wide: Path, series: int, folder: Path, layout: str) -> None:
    folder.mkdir()
    rows = pl.scan_csv(wide, infer_schema=False).head(FILE_ROWS).collect()
    rows = rows.with_columns(pl.exclude(rows.columns[0]).cast(pl.Int64))
    days, views = pl.Series(rows.columns[1:]).str.to_date().to_numpy(), rows[:, 1:].cast(pl.Float32).to_numpy()
    parts = [
        rows.head(series - first).with_columns(pl.format(f"{first}_{{}}", pl.first()).alias(rows.columns[0]))
        for first in range(0, series, len(rows))
    ]
    if layout == "daily":
        names = pl.concat(part[:, 0] for part in parts).rechunk().to_arrow()
        for index, day in enumerate(days):
            write_long(names, days[[index]], np.resize(views[:, index], series), folder / f"{day}.parquet")
        return
    for index, part in enumerate(parts):
        path = folder / f"part-{index:04}.parquet"
        if layout == "long":
            write_long(part[:, 0].to_arrow(), days, views[: len(part)], path)
        else:
            part.write_parquet(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wide", type=Path)
    parser.add_argument("sizes", nargs="*", type=int, default=[145_063, 1_000_000])
    parser.add_argument("--layout", choices=("wide", "long", "daily"), default="wide")
    parser.add_argument("--dask")
    options = parser.parse_args()
    print(processor())
    for series in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_parts(options.wide, series, data := Path(folder, "data"), options.layout)
            print(series, run("fast", data, folder, *(["--dask", options.dask] if options.dask else [])), flush=True)


if __name__ == "__main__":
    main()
