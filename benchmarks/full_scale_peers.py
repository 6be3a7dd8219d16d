"""The peers' side of full_scale.py, each in its own environment: `python full_scale_peers.py NAME WIDE.csv OUT.npy`.

Each goes from the CSV to one point forecast of every series, with no checks, backtest, interval or report. It models
log1p of the views, with zero for a gap, and has integer ids and times, which keep its memory as low as it goes.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl

HORIZON, SEASON = 62, 7
TRAINING_SERIES = 10_000
ETS_SERIES = 1000
SILENT = {"enable_progress_bar": False, "enable_checkpointing": False, "logger": False}


def log_views(file: Path) -> np.ndarray:
    page, *days = pl.read_csv(file, n_rows=0).columns
    wide = pl.read_csv(file, schema={page: pl.String, **dict.fromkeys(days, pl.Float32)})
    return np.log1p(wide.drop(page).fill_null(0).to_numpy(order="c"))


def rows_of(y: np.ndarray, first: int = 0) -> pl.DataFrame:
    series, step = np.indices(y.shape, dtype=np.int32).reshape(2, -1)
    return pl.DataFrame({"unique_id": series, "ds": step + np.int32(first), "y": y.ravel()})


def sample_of(y: np.ndarray, most: int) -> np.ndarray:
    return y[:: -(-len(y) // most)]


def n_beats(y: np.ndarray) -> np.ndarray:
    from neuralforecast import NeuralForecast
    from neuralforecast.models import NBEATS

    peer = NeuralForecast([NBEATS(HORIZON, 3 * HORIZON, **SILENT)], freq=1)
    peer.fit(rows_of(y))
    return peer.predict()["NBEATS"].to_numpy()


def mlforecast(y: np.ndarray) -> np.ndarray:
    """One recursive LightGBM, trained on a sample. It forecasts every series from as many days as its features read."""
    from lightgbm import LGBMRegressor
    from mlforecast import MLForecast
    from mlforecast.lag_transforms import RollingMean

    def weekday(ds: pl.Series) -> pl.Series:
        return ds % SEASON

    peer = MLForecast(
        {"mean": LGBMRegressor(objective="l1", n_estimators=200, verbosity=-1)},
        freq=1,
        lags=[1, 2, 3, SEASON, 2 * SEASON],
        lag_transforms={1: [RollingMean(SEASON), RollingMean(4 * SEASON)]},
        date_features=[weekday],
        num_threads=os.cpu_count(),
    )
    started = time.perf_counter()
    peer.fit(rows_of(sample := sample_of(y, TRAINING_SERIES)), static_features=[])
    more = (time.perf_counter() - started) * (len(y) / len(sample) - 1)
    print(json.dumps({"more_seconds_to_train_on_all": round(more)}), file=sys.stderr)
    recent = 5 * SEASON
    return peer.predict(HORIZON, new_df=rows_of(y[:, -recent:], y.shape[1] - recent))["mean"].to_numpy()


def auto_ets(y: np.ndarray) -> np.ndarray:
    """On a sample and one core. It prints the seconds that all the series would take on all the cores."""
    from statsforecast.models import AutoETS

    sample = sample_of(y, ETS_SERIES).astype(float)
    AutoETS(SEASON).forecast(sample[0], HORIZON)  # Whatever it compiles is not counted.
    started = time.process_time()
    found = np.array([AutoETS(SEASON).forecast(series, HORIZON)["mean"] for series in sample])
    seconds = (time.process_time() - started) * len(y) / len(sample) / os.cpu_count()
    print(json.dumps({"extrapolated_seconds": round(seconds)}), file=sys.stderr)
    return found


PEERS = {"n-beats": n_beats, "mlforecast": mlforecast, "auto-ets": auto_ets}

if __name__ == "__main__":
    name, source, out = sys.argv[1:]
    np.save(out, np.expm1(PEERS[name](log_views(Path(source)))).reshape(-1, HORIZON))
