"""What a released version stored still opens, and means the same. The files in formats/ are never rewritten."""

from pathlib import Path

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import nightcast
from nightcast.tasks.nightly.store import Store

FORMAT_1 = Path(__file__).parent / "formats" / "1"


def test_a_model_of_format_1_forecasts_as_it_did():
    """It was trained on simulated data."""
    forecast = nightcast.load(FORMAT_1 / "model").predict(FORMAT_1 / "history.parquet")
    assert_frame_equal(forecast, pl.read_parquet(FORMAT_1 / "forecast.parquet"), rel_tol=1e-3)


def test_a_store_of_format_1_rebuilds_each_version():
    store = Store(FORMAT_1 / "store")
    first, second = (store.rebuild(number).window(slice(None), np.zeros(2, int), 4) for number in (1, 2))
    np.testing.assert_array_equal(first, [[1, 2, 3, np.nan], [4, np.nan, 6, np.nan]])
    np.testing.assert_array_equal(second, [[1, 2, 30, 7], [4, np.nan, 6, 8]])
