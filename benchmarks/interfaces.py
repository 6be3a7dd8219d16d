"""Each feature through each interface, on simulated pages: `python benchmarks/interfaces.py [SERIES] [DAYS]`.

Training uses the preset `fast`, and never finds anything cached. With DAYS, the pages' history is repeated to that
length, and only the command line is timed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from environments import measure, processor
from full_scale import write

from nightcast.services import free_port

BIN = Path(sys.executable).parent


def lengthen(file: Path, days: int) -> None:
    wide = pl.read_csv(file, infer_schema=False)
    page, *known = wide.columns
    dates = (np.datetime64("2017-09-11") - np.arange(days, 0, -1)).astype(str)
    wide.select(page, **{date: known[index % len(known)] for index, date in enumerate(dates)}).write_csv(file)


def main(series: int = 1000, days: int | None = None) -> None:
    file, home = write(series), Path(tempfile.mkdtemp())
    os.environ["NIGHTCAST_HOME"], out, forecast = str(home), home / "run", home / "forecast.parquet"
    print(processor())

    def time(label: str, program: str, *arguments: object) -> None:
        shutil.rmtree(home / "cache", ignore_errors=True)
        print(f"{label}: {measure([str(BIN / program), *map(str, arguments)])}", flush=True)

    run = ["nightcast", "run", file, "--horizon", 62, "--preset", "fast", "--out", out]
    if days:
        lengthen(file, days)
    time("--help", "nightcast", "--help")
    time("inspect", "nightcast", "inspect", file)
    time("run, in a new home", *run)
    time("predict", "nightcast", "predict", out, file, "--out", forecast)
    if not days:
        time("run, later", *run)
        time(
            "Python fit and predict",
            "python",
            "-c",
            f"import nightcast as n; n.fit('{file}', 62, preset='fast').predict()",
        )
        time("Python load and predict", "python", "-c", f"import nightcast as n; n.load('{out}').predict('{file}')")
        port = free_port()
        command = [BIN / "nightcast", "up", "--prefect-port", str(port), "--mlflow-port", str(free_port())]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
            next(line for line in up.stdout if line.startswith("Ready"))
            os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
            watch = ["prefect", "deployment", "run", "--watch", "--watch-interval", 1]
            settings = f'settings={{"horizon": 62, "preset": "fast", "out": "{out}"}}'
            try:
                time("run, under up", *run)
                time("train deployment", *watch, "train/train", "-p", f"config={file}", "-p", settings)
                paths = ["-p", f"model={out}", "-p", f"data={file}", "-p", f"out={forecast}"]
                time("forecast deployment", *watch, "forecast/forecast", *paths)
            finally:
                up.terminate()
    shutil.rmtree(home)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
