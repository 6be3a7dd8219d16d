"""Times each model's training step and prediction at its defaults, on one thread.

python benchmarks/model_times.py [MODEL ...]

The data is simulated, 1,000 daily series of 800 steps with a horizon of 28, so it shows speed only.
"""

import sys
import time
from dataclasses import fields

import numpy as np
import torch

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Fitted, Goal
from nightcast.models.pretrained.encoding import remembered

SERIES, LENGTH, GOAL = 1000, 800, Goal(28, "smape", (7, 364))
SECONDS_TO_TIME = 1.0
ON_REQUEST = {"chronos-2", "ets"}  # One downloads its weights, and the other takes many minutes.


def simulated() -> Panel:
    random = np.random.default_rng(0)
    level = random.lognormal(4, 1, (SERIES, 1)) * (1 + 0.3 * np.sin(2 * np.pi * np.arange(LENGTH) / 7))
    return Panel.from_matrix(Grid("day"), [f"s{row}" for row in range(SERIES)], random.poisson(level))


def timed_fit(name: str, panel: Panel, **options: object) -> tuple[Fitted, float]:
    started = time.process_time()
    return registry.create(name, GOAL, 0, **options).fit(panel), time.process_time() - started


def measure(name: str, panel: Panel) -> tuple[int, float, float]:
    """The default steps, the seconds to train them (extrapolated from a few), and the seconds to predict."""
    options = registry.create(name, GOAL).options
    known = {option.name for option in fields(options)}
    remembered.cache_clear()
    if "steps" not in known or "windows" in known or getattr(options, "optimizer", None) == "exact":
        (fitted, seconds), steps = timed_fit(name, panel), 0
    else:
        steps, setup = options.steps, timed_fit(name, panel, steps=1, **dict.fromkeys({"patience"} & known, 0))[1]
        more = int(np.clip(SECONDS_TO_TIME / setup * 2, 2, 60))
        fitted, longer = timed_fit(name, panel, steps=1 + more, **dict.fromkeys({"patience"} & known, 0))
        seconds = setup + (longer - setup) / more * (steps - 1)
    started = time.process_time()
    fitted.predict(panel)
    repeats = getattr(options, "checkpoints", 1) / len(getattr(fitted, "checkpoints", [None]))
    return steps, seconds, (time.process_time() - started) * repeats


def main() -> None:
    torch.set_num_threads(1)
    panel = simulated()
    timed_fit("linear", panel, steps=2)  # PyTorch loads its optimisers at their first use.
    print(f"{'model':<22}{'steps':>7}{'train, CPU s':>14}{'predict 1,000 series, CPU ms':>30}")
    for name in sys.argv[1:] or [name for name in registry.names() if name not in ON_REQUEST]:
        steps, train, predict = measure(name, panel)
        print(f"{name:<22}{steps or '':>7}{train:>14.1f}{1000 * predict:>30.0f}", flush=True)


if __name__ == "__main__":
    main()
