"""A preset with and without the GPU, on a file of the Kaggle data's shape. It needs Linux.

    python benchmarks/gpu.py [--file CSV] [--preset standard] [SIDE ...]

Each side is a new process that reads, trains and forecasts as `fit` and `predict` do. The start of CUDA counts as
training. The data is simulated, so the backtest's errors only show whether the sides agree.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import torch
from environments import processor
from full_scale import HORIZON, SERIES, write

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks import pipeline
from nightcast.tasks.stage import Executor

SIDES = {"two-cores": (2, False), "gpu-and-two-cores": (2, True), "gpu-and-all-cores": (None, True)}


def timed(file: Path, preset: str) -> dict[str, object]:
    config = Config.parse({"data": str(file), "horizon": HORIZON, "metric": "smape", "preset": preset})
    started = time.perf_counter()
    reading, _ = pipeline.read(Executor(), config)
    read = time.perf_counter()
    predictor = pipeline.fit(Executor(), config, reading).predictor
    trained = time.perf_counter()
    pipeline.forecast(Executor(), predictor, reading.panel, config)
    seconds = {"read": read - started, "train": trained - read, "forecast": time.perf_counter() - trained}
    errors = {model: round(error, 2) for model, error in predictor.leaderboard.select("model", "error").iter_rows()}
    found = {name: round(spent, 1) for name, spent in seconds.items()} | {"errors": errors}
    if torch.cuda.is_available():
        found |= {"gpu": torch.cuda.get_device_name(), "gpu_gb": round(torch.cuda.max_memory_reserved() / 1e9, 1)}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sides", nargs="*", default=list(SIDES), help=", ".join(SIDES))
    parser.add_argument("--file", type=Path, help="use this file, with a column per day, in place of a simulated one")
    parser.add_argument("--preset", default="standard")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        print(*options.sides, timed(options.file, options.preset), flush=True)
        return
    print(processor(), flush=True)
    file, cores = options.file or write(SERIES), sorted(os.sched_getaffinity(0))
    for side in options.sides:
        count, uses_gpu = SIDES[side]
        os.sched_setaffinity(0, cores[:count])
        env = os.environ | ({} if uses_gpu else {"CUDA_VISIBLE_DEVICES": ""})
        command = [sys.executable, __file__, side, "--here", "--file", str(file), "--preset", options.preset]
        subprocess.run(command, env=env, check=True)


if __name__ == "__main__":
    main()
