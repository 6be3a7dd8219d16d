"""What totals cost: at full scale, and beside hierarchicalforecast at the sizes that it can do.

    python benchmarks/totals_scale.py flow [--series 145063]
    python benchmarks/totals_scale.py reconcile [SERIES ...]

The pages are simulated, so this measures time and memory, and never accuracy. `flow` runs the whole `fast` flow without
totals and with them, twice. `reconcile` times only what follows the forecasts of the parts and totals: the sums of the
history, the reconciliation, and the totals' 80% intervals from 200 paths or more. Both sides get seasonal-naive
forecasts. It is CPU time on one thread. The peer's sparse method is timed for the means alone. A side that passes 20 GB
or five minutes is left out of the larger sizes.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from environments import processor, python_for

TOTALS = [[], ["site"], ["language"], ["agent"]]
HORIZON, PATHS, MEMORY, SECONDS = 62, 200, 20 * 2**30, 300


def pages(series: int) -> Path:
    from environments import WORK
    from full_scale import write

    return file if (file := WORK / f"simulated-{series}.csv").exists() else write(series)


def flow(series: int) -> None:
    from full_scale import run

    for totals in ([], TOTALS) * 2:
        with tempfile.TemporaryDirectory() as home:
            flags = [part for columns in totals for part in ("--totals", ",".join(columns) or "total")]
            print("with totals" if totals else "without", run("fast", pages(series), home, *flags), flush=True)


def ours(file: str) -> float:
    from dataclasses import replace

    import nightcast

    forecaster = nightcast.fit(file, HORIZON, models=["seasonal-naive"], totals=TOTALS)
    seconds = []
    for one in (replace(forecaster, totals=None), forecaster):
        started = time.process_time()
        one.predict()
        seconds.append(time.process_time() - started)
    return seconds[1] - seconds[0]


def theirs(file: str, method: str) -> float:
    """Through its array interface, which spares it the long tables."""
    from hierarchicalforecast.methods import MinTrace, MinTraceSparse
    from scipy import sparse

    table = pl.read_csv(file, infer_schema_length=None)
    parts = table[:, 0].str.extract_groups(r"_(\w+)\.(wikipedia\.org)_(.*)$").struct.unnest()
    values, started = table[:, 1:].fill_null(0).to_numpy().astype(float), time.process_time()
    codes = [np.zeros(len(table), int), *((column.rank("dense") - 1).to_numpy() for column in parts)]
    rows = [sparse.csr_matrix((np.ones(len(code)), (code, np.arange(len(code))))) for code in codes]
    summing = sparse.vstack([*rows, sparse.identity(len(table))], format="csr")
    history = summing @ values
    ahead = np.tile(history[:, -7:], 9)[:, :HORIZON] * np.random.default_rng(0).uniform(0.9, 1.1, (len(history), 1))
    fitted = np.hstack([history[:, :7], history[:, :-7]])
    reconciler, matrix = (
        (MinTrace(method), summing.toarray()) if "shrink" in method else (MinTraceSparse(method), summing)
    )
    sampling = {"level": [80], "intervals_method": "bootstrap", "num_samples": PATHS, "seed": 0}
    reconciler.fit_predict(
        matrix, ahead, y_insample=history, y_hat_insample=fitted, **(sampling if "shrink" in method else {})
    )
    return time.process_time() - started


def reconcile(sizes: list[int]) -> None:
    sides = {"nightcast": sys.executable} | dict.fromkeys(
        ("mint_shrink", "wls_struct"), python_for("hierarchicalforecast")
    )
    for series in sizes:
        for side, python in list(sides.items()):
            done = subprocess.run(
                [python, __file__, "one", side, pages(series)],
                capture_output=True,
                text=True,
                env=os.environ | {"OMP_NUM_THREADS": "1"},
            )
            print(
                series,
                side,
                done.stdout.strip() or done.stderr.strip().rpartition("\n")[2][:200] or "out of time",
                flush=True,
            )
            if done.returncode:
                del sides[side]


def one(side: str, file: str) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    seconds = ours(file) if side == "nightcast" else theirs(file, side)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(json.dumps({"seconds": round(seconds, 1), "peak_gb": round(peak, 2)}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("flow", "reconcile", "one"))
    parser.add_argument("rest", nargs="*")
    parser.add_argument("--series", type=int, default=145_063)
    options = parser.parse_args()
    if options.job == "one":
        one(*options.rest)
        return
    print(processor())
    if options.job == "flow":
        flow(options.series)
    else:
        reconcile([int(size) for size in options.rest] or [2000, 5000, 145_063])


if __name__ == "__main__":
    main()
