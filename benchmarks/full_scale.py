"""The whole flow beside one N-BEATS from neuralforecast, on a file of the Kaggle data's shape.

    python benchmarks/full_scale.py [--series 145063] [--file CSV] [CONTESTANT ...]

The data is simulated, so this measures time and memory, and never accuracy. Nightcast starts from a new home:
it creates its databases, starts its Prefect server, and finds nothing cached. Its memory includes the server's.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl
from environments import HERE, WORK, measure, processor, python_for

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.bundled import simulated_wikipedia


def write(series: int) -> Path:
    path, table = WORK / f"simulated-{series}.csv", simulated_wikipedia(Source(simulated_series=series))
    WORK.mkdir(exist_ok=True)
    page, *days = table.head.columns
    with path.open("wb") as file:
        for index, batch in enumerate(table.batches([page], days)):
            batch.with_columns(pl.col(days).fill_nan(None).cast(pl.Int64)).write_csv(file, include_header=index == 0)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contestants", nargs="*", default=["n-beats", "fast", "standard"])
    parser.add_argument("--series", type=int, default=145_063)
    parser.add_argument("--file", type=Path, help="use this file, with a column per day, in place of a simulated one")
    options = parser.parse_args()
    file = str((options.file or write(options.series)).resolve())
    print(processor())
    for name in options.contestants:
        with tempfile.TemporaryDirectory() as home:
            if name == "n-beats":
                command = [python_for(name), str(HERE / "contestants.py"), name, "full-scale", file]
            else:
                command = [sys.executable, "-m", "nightcast", "run", file, "--horizon", "62", "--preset", name]
                command += ["--metric", "smape", "--out", f"{home}/run"]
            print(name, measure(command, {"NIGHTCAST_HOME": home}), flush=True)


if __name__ == "__main__":
    main()
