"""How time and memory grow with the number of series: `python benchmarks/million.py WIDE.csv [SERIES ...] [--dask N]`.

The file's rows are repeated under new names, in Parquet files of 50,000 each, so this says nothing of accuracy.
"""

import argparse
import tempfile
from pathlib import Path

import polars as pl
from environments import processor
from full_scale import run

FILE_ROWS = 50_000


def write_parts(wide: Path, series: int, folder: Path) -> None:
    folder.mkdir()
    rows = pl.scan_csv(wide, infer_schema=False).head(FILE_ROWS).collect()
    rows = rows.with_columns(pl.exclude(rows.columns[0]).cast(pl.Int64))
    for first in range(0, series, len(rows)):
        part = rows.head(series - first).with_columns(pl.format(f"{first}_{{}}", pl.first()).alias(rows.columns[0]))
        part.write_parquet(folder / f"part-{first:08}.parquet")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wide", type=Path)
    parser.add_argument("sizes", nargs="*", type=int, default=[145_063, 1_000_000])
    parser.add_argument("--dask")
    options = parser.parse_args()
    print(processor())
    for series in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            write_parts(options.wide, series, data := Path(folder, "data"))
            print(series, run("fast", data, folder, *(["--dask", options.dask] if options.dask else [])), flush=True)


if __name__ == "__main__":
    main()
