"""Times nights on a large wide table: the first, a warm one, two with bad data, and an undo.

    python benchmarks/nightly_scale.py WIDE.csv [--as-of 2017-09-10] [--preset fast] [--stored 365]

Time and memory are those of the command, without its Prefect server. With --stored, the days before the first night
enter the store one by one, as so many nights would have brought them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import prefect_server
from nightcast.tasks import ingest
from nightcast.tasks.nightly.additions import adding
from nightcast.tasks.nightly.intake import store_of


def megabytes(folder: Path) -> float:
    sizes = {path.stat().st_ino: path.stat().st_size for path in folder.rglob("*") if path.is_file()}
    return sum(sizes.values()) / 1e6


def timed(label: str, root: Path, *arguments: object, refusal: str | None = None) -> None:
    before, started = megabytes(root / "store"), time.monotonic()
    command = [sys.executable, "-m", "nightcast", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if bool(status) != bool(refusal) or (refusal or "") not in said:
        sys.exit(f"{label} did not end as it should:\n{said}")
    wall, cpu, peak = time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20
    print(f"{label}: {wall:.0f} s, {cpu:.0f} CPU s, peak {peak:.2f} GiB")
    print(
        f"  The store grew {megabytes(root / 'store') - before:.2f} MB, and all files take {megabytes(root):.0f} MB",
        flush=True,
    )


def write_faulty(source: Path, cut: Path, scaled: Path) -> None:
    """One without its last row, and one whose last day is 100 times larger."""
    with source.open("rb") as rows, cut.open("wb") as short, scaled.open("wb") as large:
        large.write(before := next(rows))
        for row in rows:
            short.write(before)
            start, _, last = (before := row).rstrip().rpartition(b",")
            large.write(b"%s,%s\n" % (start, b"%r" % (100 * float(last)) if last else b""))


def fill_store(config: Config, nights: int, as_of: date) -> None:
    reading, store = ingest.read(config), store_of(config)
    panel, end = reading.panel, int(reading.panel.grid.positions(np.array([as_of], "datetime64[us]"))[0]) - 1
    with adding(store, replace(reading, panel=panel.until(end - nights))):
        pass
    for day in range(end - nights, end):
        values = panel.window(slice(None), np.full(len(panel), day), 1)
        one_day = replace(Panel.from_matrix(panel.grid, panel.ids, values, day), labels=panel.labels)
        with adding(store, replace(reading, panel=one_day)):
            pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--as-of", type=date.fromisoformat, default=date(2017, 9, 10), help="the data's last day")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--stored", type=int, default=0, help="start from a store of so many nights")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["NIGHTCAST_HOME"] = folder
        config, root = Path(folder, "scale.yaml"), Path(folder, "nightly", "scale")
        config.write_text(json.dumps({"data": str(options.data.resolve()), "horizon": 62, "preset": options.preset}))
        if options.stored:
            fill_store(load_config(str(config)), options.stored, options.as_of)
        write_faulty(options.data, cut := Path(folder, "cut.csv"), scaled := Path(folder, "scaled.csv"))
        second = ["nightly", config, "--as-of", options.as_of + timedelta(1)]
        with prefect_server() as wait:
            wait()
            timed("The first night", root, "nightly", config, "--as-of", options.as_of)
            timed("A file without its last row", root, *second, "--data", cut, refusal="as in a cut file")
            timed("A change of unit", root, *second, "--data", scaled, refusal="change of unit")
            timed("A warm night", root, *second)
            timed("Undo", root, "undo", config)


if __name__ == "__main__":
    main()
