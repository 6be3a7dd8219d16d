"""Nightcast beside its peers on seven real tasks: `python benchmarks/peers.py [CONTESTANT ...]`.

It installs the peers, runs one contestant at a time, prints the tables and draws error against time.
Naming contestants reruns only those, and keeps the others' last results. The data is under NIGHTCAST_DATA.
"""

import json
import math
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from statistics import geometric_mean

import polars as pl
from contestants import CONTESTANTS
from environments import HERE, WORK, processor, python_for
from suite import KEY, TASKS

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import ingest
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.storage.environment import data_root

FILES = {
    "wiki-2017": ("wikipedia/train_2_slice_812.csv.gz", {}),
    "wiki-spider": ("wikipedia/train_1_tail_recovered.csv.gz", {}),
    "seoul-pm10": ("seoul/districts_hourly_2022.csv.gz", {}),
    "beijing-pm25": (
        "beijing/multisite",
        {"id": "station", "time": ["year", "month", "day", "hour"], "target": "PM2.5"},
    ),
    "m4-hourly": ("m4/Hourly-train.csv.gz", {}),
    "m3-monthly": ("monash/m3_monthly_dataset.tsf.gz", {}),
    "tourism-monthly": ("monash/tourism_monthly_dataset.tsf.gz", {}),
}

Results = dict[str, dict[str, dict[str, float]]]


def read(file: str, **settings: object) -> pl.DataFrame:
    return long_table(ingest.read(Source(data=str(data_root() / file), sentinels=False, **settings)).panel)


def prepare(name: str) -> Path:
    """A task's series as a Parquet file of series_id, time and y."""
    rows = read(FILES[name][0], **FILES[name][1])
    if name == "seoul-pm10":
        rows = rows.filter(pl.col("series_id").str.ends_with("_10PM"))
    if name == "m4-hourly":  # M4 gives no dates, and keeps the test period in a file of its own.
        rows = pl.concat([rows, read("m4/Hourly-test.csv.gz")])
        rows = rows.with_columns(
            time=datetime(2015, 1, 1) + pl.duration(hours=pl.int_range(pl.len()).over("series_id"))
        )
    WORK.mkdir(exist_ok=True)
    rows.with_columns(pl.col("y").cast(pl.Float64)).sort(KEY).write_parquet(WORK / f"{name}.parquet")
    return WORK / f"{name}.parquet"


def ratio(results: Results, name: str, other: str) -> float:
    return geometric_mean(results[name][task]["error"] / results[other][task]["error"] for task in TASKS)


def seconds(results: Results, name: str) -> float:
    return sum(scores["seconds"] for scores in results[name].values())


def tables(results: Results) -> str:
    def table(names: list[str], rows: dict[str, list[str]]) -> str:
        lines = [["", *names], ["---", *["--:"] * len(names)], *([label, *cells] for label, cells in rows.items())]
        return "\n".join("| " + " | ".join(line) + " |" for line in lines)

    names = [name for name in CONTESTANTS if name in results]
    rows = {f"{t} ({task.metric})": [f"{results[n][t]['error']:#.4g}" for n in names] for t, task in TASKS.items()}
    for other in [name for name in ("seasonal-naive", "n-beats", "chronos-2") if name in results]:
        rows[f"Error over {other}'s"] = [f"{ratio(results, name, other):.3f}" for name in names]
    rows["Seconds, all tasks"] = [f"{seconds(results, name):.0f}" for name in names]
    rows["Seconds, slowest task"] = [f"{max(s['seconds'] for s in results[name].values()):.0f}" for name in names]
    banded = [name for name in names if "coverage" in results[name]["wiki-2017"]]
    bands = {t: ["{coverage:.1%} / {pinball:.4f}".format(**results[name][t]) for name in banded] for t in TASKS}
    return "\n\n".join([processor(), table(names, rows), "80% interval: coverage / pinball loss", table(banded, bands)])


def drawing(results: Results) -> str:
    """Error over the seasonal naive's, against seconds on a log scale."""

    def place(time: float, error: float) -> tuple[int, int]:
        return round(70 + 200 * math.log10(time / 10)), round(20 + (0.9 - error) * 1300)

    parts = ['<rect width="620" height="340" fill="#fff"/>']
    for time in (10, 30, 100, 300, 1000, 3000):
        x = place(time, 0)[0]
        parts.append(
            f'<path d="M{x} 20V280" stroke="#e1e5ec"/><text x="{x}" y="298" text-anchor="middle">{time}</text>'
        )
    for error in (0.7, 0.75, 0.8, 0.85, 0.9):
        y = place(10, error)[1]
        parts.append(
            f'<path d="M70 {y}H590" stroke="#e1e5ec"/><text x="62" y="{y + 4}" text-anchor="end">{error}</text>'
        )
    for name in [name for name in results if name != "seasonal-naive"]:
        x, y = place(seconds(results, name), ratio(results, name, "seasonal-naive"))
        colour, label = ("#c9700a", name) if name in ("n-beats", "chronos-2") else ("#2257c9", f"Nightcast {name}")
        parts.append(
            f'<g fill="{colour}"><circle cx="{x}" cy="{y}" r="6"/><text x="{x + 10}" y="{y + 4}">{label}</text></g>'
        )
    parts.append('<text x="330" y="324" text-anchor="middle">seconds to fit and forecast all seven tasks</text>')
    parts.append('<text transform="translate(20 150) rotate(-90)" text-anchor="middle">error / seasonal naive</text>')
    opening = (
        '<svg xmlns="http://www.w3.org/2000/svg" width="620" height="340" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([opening, *parts, "</svg>\n"])


def main(names: list[str]) -> None:
    files, saved = {task: prepare(task) for task in TASKS}, WORK / "peers.json"
    results: Results = json.loads(saved.read_text()) if names and saved.exists() else {}
    for name in dict.fromkeys(["seasonal-naive", *(names or CONTESTANTS)]):
        results[name] = {}
        for task, file in files.items():
            command = [python_for(name), HERE / "contestants.py", name, task, file]
            output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=WORK).stdout
            results[name][task] = json.loads(output.splitlines()[-1])
            print(name, task, results[name][task], file=sys.stderr, flush=True)
        saved.write_text(json.dumps(results, indent=1))
    print(tables(results))
    (WORK / "peers.svg").write_text(drawing(results))


if __name__ == "__main__":
    main(sys.argv[1:])
