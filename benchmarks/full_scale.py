"""The whole flow beside its peers, on a file of the Kaggle data's shape.

    python benchmarks/full_scale.py [--series 145063] [--file CSV] [CONTESTANT ...]
    python benchmarks/full_scale.py --real PAGES.csv [CONTESTANT ...]

The data is simulated, so this measures time and memory, and never accuracy. Nightcast starts from a new home:
it creates its databases, starts its Prefect server, and finds nothing cached. Its memory includes the server's.
With --real, each side's recipe is scored instead, on the last days of some real pages.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from environments import HERE, WORK, measure, processor, python_for
from full_scale_peers import HORIZON, PEERS, SEASON

import nightcast
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.reading import Source
from nightcast.models.base import Goal
from nightcast.models.evaluation.metrics import score
from nightcast.tasks.ingest.bundled import simulated_wikipedia
from nightcast.tasks.train.presets import preset_models

SERIES, DAYS = 145_063, 803


def fast_at_full_scale() -> list[dict[str, object]]:
    """The preset's models for the whole file. On a few pages it would choose others."""
    page = Panel.from_matrix(Grid("day"), ["page"], np.ones((1, DAYS)))
    specs = preset_models("fast", page.take(np.zeros(SERIES, int)), Goal(HORIZON), None)
    return [spec.model_dump() for spec in specs]


def write(series: int) -> Path:
    path, table = WORK / f"simulated-{series}.csv", simulated_wikipedia(Source(simulated_series=series))
    WORK.mkdir(exist_ok=True)
    page, *days = table.head.columns
    with path.open("wb") as file:
        for index, batch in enumerate(table.batches([page], days)):
            batch.with_columns(pl.col(days).fill_nan(None).cast(pl.Int64)).write_csv(file, include_header=index == 0)
    return path


def run(name: str, file: Path, folder: str, *flags: str) -> dict[str, float]:
    """A peer, or else a preset."""
    if name in PEERS:
        command = [python_for(name), str(HERE / "full_scale_peers.py"), name, str(file), f"{folder}/forecast.npy"]
    else:
        command = [sys.executable, "-m", "nightcast", "run", str(file), "--horizon", str(HORIZON), "--preset", name]
        command += ["--metric", "smape", "--out", f"{folder}/run", *flags]
    return measure(command, {"NIGHTCAST_HOME": folder})


def errors_on(file: Path, peers: list[str]) -> dict[str, float]:
    """sMAPE, of forecasts that are rounded to whole views."""
    wide = pl.read_csv(file, infer_schema=False).sort(pl.first())
    views, past = wide[:, 1:].cast(pl.Float32).to_numpy(), wide[:, :-HORIZON]
    last_week = np.nan_to_num(views[:, -HORIZON - SEASON : -HORIZON])
    forecasts = {"seasonal naive": np.tile(last_week, HORIZON // SEASON + 1)[:, :HORIZON]}
    ours = nightcast.fit(past, HORIZON, metric="smape", models=fast_at_full_scale()).predict()
    forecasts["fast, with its models of full scale"] = ours["forecast"].fill_null(0).to_numpy().reshape(-1, HORIZON)
    for name in peers:
        with tempfile.TemporaryDirectory() as folder:
            past.write_csv(shown := Path(folder, "past.csv"))
            run(name, shown, folder)
            forecasts[name] = np.load(f"{folder}/forecast.npy").clip(0).round()
    return {name: round(score("smape", found, views[:, -HORIZON:]), 2) for name, found in forecasts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("contestants", nargs="*", default=["fast", *PEERS, "standard"])
    parser.add_argument("--series", type=int, default=SERIES)
    parser.add_argument("--file", type=Path, help="use this file, with a column per day, in place of a simulated one")
    parser.add_argument("--real", type=Path, help="score on this file of up to 1,000 pages")
    options = parser.parse_args()
    print(processor())
    if options.real:
        print(errors_on(options.real, [name for name in options.contestants if name in PEERS]))
        return
    file = (options.file or write(options.series)).resolve()
    for name in options.contestants:
        with tempfile.TemporaryDirectory() as folder:
            print(name, run(name, file, folder), flush=True)


if __name__ == "__main__":
    main()
