"""Each feature through each interface, on simulated pages: `python benchmarks/interfaces.py [SERIES]`.

Training uses the preset `fast`, and never finds anything cached. Every time includes starting Python.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import polars as pl
from environments import measure, processor
from full_scale import write

from nightcast.services import free_port
from nightcast.tasks.storage.consoles import secret

BIN = Path(sys.executable).parent
NIGHTS = ("2017-09-08", "2017-09-09", "2017-09-10")
SMALL_FILES = 1000


def write_small_files(wide: Path, folder: Path) -> None:
    """A year of one page in each."""
    folder.mkdir()
    rows = pl.scan_csv(wide, infer_schema=False).head(SMALL_FILES).collect()[:, -365:]
    for index, views in enumerate(rows.iter_rows()):
        pl.DataFrame({"date": rows.columns, "views": views}).write_csv(folder / f"page{index}.csv")


def main(series: int = 1000) -> None:
    file, home = write(series), Path(tempfile.mkdtemp())
    os.environ["NIGHTCAST_HOME"], out, forecast = str(home), home / "run", home / "forecast.parquet"
    (config := home / "pages.yaml").write_text(json.dumps({"data": str(file), "horizon": 62, "preset": "fast"}))
    write_small_files(file, home / "small")
    page = pl.scan_csv(file, infer_schema=False).select(pl.first()).head(1).collect().item()
    print(processor())

    def time(label: str, program: str, *arguments: object) -> None:
        shutil.rmtree(home / "cache", ignore_errors=True)
        print(f"{label}: {measure([str(BIN / program), *map(str, arguments)])}", flush=True)

    def python(label: str, code: str) -> None:
        time(f"{label}, Python", "python", "-c", f"import nightcast; {code}")

    def deployment(name: str, label: str, **parameters: object) -> None:
        watched = ["deployment", "run", name, "--watch", "--watch-interval", 1]
        time(f"{label}, deployment", "prefect", *watched, "--params", json.dumps(parameters, default=str))

    predict, loaded = ["nightcast", "predict", out, file, "--out", forecast], f"nightcast.load('{out}')"
    time("inspect", "nightcast", "inspect", file)
    time("inspect 1,000 small files", "nightcast", "inspect", home / "small")
    time("the first night, in a new home", "nightcast", "nightly", config, "--as-of", NIGHTS[0])
    time("a warm night", "nightcast", "nightly", config, "--as-of", NIGHTS[1])
    time("train", "nightcast", "run", config, "--out", out)
    time("predict", *predict)
    time("sums", *predict, "--by", "language", "--over", "week")
    time("one series", "nightcast", "show", out, page)
    python("train", f"nightcast.fit('{config}').predict()")
    python("predict", f"{loaded}.predict('{file}')")
    python("sums", f"{loaded}.predict('{file}', by='language', over='week')")
    python("one series", f"{loaded}.explain({page!r}, '{file}')")
    port = free_port()
    command = [BIN / "nightcast", "up", config, "--prefect-port", str(port), "--mlflow-port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as up:
        next(line for line in up.stdout if line.startswith("Ready"))
        os.environ.update(PREFECT_API_URL=f"http://127.0.0.1:{port}/api", PREFECT_API_AUTH_STRING=secret())
        try:
            deployment("train/train", "train", config=config, out=out)
            deployment("forecast/forecast", "predict", model=out, data=file, out=forecast)
            deployment("forecast/forecast", "sums", model=out, data=file, out=forecast, by="language", over="week")
            deployment("nightly/pages", "a warm night", as_of=NIGHTS[2])
        finally:
            up.terminate()
    shutil.rmtree(home)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
