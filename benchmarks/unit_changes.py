"""How often a night holds back real data as a change of unit, and how many staged changes it catches.

    python benchmarks/unit_changes.py [--nights 100]

Each of the suite's tasks gives random nights from the later half of its history, for the whole panel and for three of
its series. A staged change multiplies the newest day, or the newest step if that is longer.
"""

import argparse
from dataclasses import replace

import numpy as np
import polars as pl
from suite import TASKS
from suite_data import prepare
from tabulate import tabulate

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest import read
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.jumps import find_jump

FACTORS = (1, 10, 100, 1000, 0.01)


def is_held(panel: Panel, fresh: int, factor: float) -> bool:
    values = panel.values.copy()
    values[(panel.offsets + panel.lengths)[:, None] - 1 - np.arange(fresh)] *= factor
    return find_jump(replace(panel, values=values), fresh) is not None


def held_shares(panel: Panel, series: int | None, nights: int, random: np.random.Generator) -> np.ndarray:
    fresh, held = steps_in(panel.grid, 1), []
    while len(held) < nights:
        night = panel.until(panel.cutoff(int(random.integers(np.median(panel.lengths) // 2))))
        rows = np.flatnonzero(night.lengths > fresh)
        night = night.take(random.permutation(rows)[:series])
        if np.nan_to_num(night.window(slice(None), night.ends - fresh, fresh)).any():  # Zeros have no unit.
            held.append([is_held(night, fresh, factor) for factor in FACTORS])
    return np.mean(held, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nights", type=int, default=100)
    nights, random, rows = parser.parse_args().nights, np.random.default_rng(0), []
    for task in TASKS.values():
        panel = read(Source(), pl.read_parquet(prepare(task), columns=["series_id", "time", "y"])).panel
        for label, series in (("all", None), ("three", 3))[: 1 + (len(panel) > 3)]:
            rows.append([task.name, label, *held_shares(panel, series, nights, random)])
    for label in ("all", "three"):
        rows.append(["mean", label, *np.mean([row[2:] for row in rows if row[1] == label], axis=0)])
    print(tabulate(rows, ["task", "series", "as it is", *(f"× {factor:g}" for factor in FACTORS[1:])], floatfmt=".1%"))


if __name__ == "__main__":
    main()
