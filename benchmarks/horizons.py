"""A horizon of 2,400 beside one of 240, on simulated hourly series: `python benchmarks/horizons.py [PRESET ...]`."""

import sys
import time

import numpy as np
import polars as pl
from environments import processor

import nightcast

SERIES, HOURS = 20, 20_000


def main(presets: list[str]) -> None:
    hours, random = np.arange(HOURS), np.random.default_rng(0)
    cycles = 10 * np.sin(2 * np.pi * hours / 24 + np.arange(SERIES)[:, None]) + 5 * np.sin(2 * np.pi * hours / 168)
    table = pl.DataFrame((100 + cycles + random.normal(0, 3, cycles.shape)).T)
    table = table.with_columns(time=np.datetime64("2020-01-01", "ms") + hours * np.timedelta64(1, "h"))
    nightcast.fit(table.head(1000), 2, preset="fast")  # So that no import is timed.
    print(processor())
    for preset in presets:
        seconds = []
        for horizon in (240, 2400):
            started = time.perf_counter()
            nightcast.fit(table, horizon, preset=preset).predict()
            seconds.append(time.perf_counter() - started)
        print(f"{preset}: {seconds[0]:.1f} s and {seconds[1]:.1f} s, {seconds[1] / seconds[0]:.1f} times", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["instant", "fast", "standard"])
