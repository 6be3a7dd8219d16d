"""Times the closed form of DLinear beside neuralforecast's, on ETTh1 with one thread each.

python benchmarks/dlinear_peer.py PYTHON [--horizon 96]

PYTHON is the interpreter of an environment with neuralforecast. Both sides get the same standardised rows, split
and test windows. Only fitting is timed. The peer stops early, and is charged only up to its best validation check.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

LOOKBACK = 336
PEER_SETTINGS: dict[str, dict[str, Any]] = {"defaults": {}, "the paper's learning rate": {"learning_rate": 0.005}}


def peer(folder: Path, horizon: int, validation: int, test: int) -> None:
    """Runs in the peer's environment, which need not have Nightcast."""
    import pandas as pd
    from neuralforecast import NeuralForecast
    from neuralforecast.losses.pytorch import MSE
    from neuralforecast.models import DLinear

    values, results = np.load(folder / "values.npy"), {}
    series, steps = np.indices(values.shape)
    frame = pd.DataFrame({"unique_id": series.ravel(), "ds": steps.ravel(), "y": values.ravel()})
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "logger": False, "accelerator": "cpu"}
    for title, settings in PEER_SETTINGS.items():
        model = DLinear(horizon, LOOKBACK, loss=MSE(), early_stop_patience_steps=3, **settings, **quiet)
        forecaster, started = NeuralForecast([model], freq=1), time.process_time()
        forecaster.fit(frame[frame.ds < values.shape[1] - test], val_size=validation)
        seconds, fitted = time.process_time() - started, forecaster.models[0]
        best, last = min(fitted.valid_trajectories, key=lambda check: check[1])[0], fitted.valid_trajectories[-1][0]
        windows = torch.from_numpy(values[:, -test - LOOKBACK :]).unfold(1, LOOKBACK + horizon, 1).flatten(0, 1)
        with torch.no_grad():
            forecast = fitted.eval()({"insample_y": windows[:, :LOOKBACK, None]})[..., 0]
        results[title] = float((forecast - windows[:, LOOKBACK:]).square().mean()), seconds * best / last
    (folder / "peer.json").write_text(json.dumps(results))


def main() -> None:
    from nightcast.models.evaluation.metrics import score
    from nightcast.tasks.benchmark.long_horizon import EttLinear, split

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python")
    parser.add_argument("--horizon", type=int, default=96)
    options = parser.parse_args()
    benchmark, parts, horizon = EttLinear("ett-linear"), split("ETTh1"), options.horizon
    case, (job,) = benchmark.case("ETTh1", horizon), benchmark.linear("ETTh1", horizon, "dlinear", exact=True).jobs
    model, started = job.model(case.goal), time.process_time()
    fitted = model.fit(case.fold.history(case.panel))
    ours, points = time.process_time() - started, case.fold.points(case.panel, case.goal)
    print(f"{'model':<52}{'MSE':>7}{'CPU s':>8}{'ratio':>7}")
    print(
        f"{'Nightcast dlinear-exact':<52}{score('mse', fitted.predict(points.inputs), points.truth):>7.4f}{ours:>8.2f}"
    )
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "values.npy"), case.panel.values.reshape(len(case.panel), -1))
        arguments = map(str, (folder, horizon, parts.validation, parts.test))
        subprocess.run([options.python, Path(__file__).resolve(), "--as-peer", *arguments], check=True, cwd=folder)
        for title, (error, seconds) in json.loads(Path(folder, "peer.json").read_text()).items():
            print(f"{'neuralforecast DLinear, ' + title:<52}{error:>7.4f}{seconds:>8.2f}{seconds / ours:>6.0f}x")


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[1:2] == ["--as-peer"]:
        peer(Path(sys.argv[2]), *map(int, sys.argv[3:]))
    else:
        main()
