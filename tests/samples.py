"""Small simulated panels, and models that train in a moment."""

from datetime import date, timedelta

import numpy as np
import polars as pl

QUICK = ["seasonal-naive", "nlinear-exact", {"name": "mlp", "options": {"steps": 30, "batch_size": 32, "width": 16}}]


def weekly_counts(series=12, days=140, seed=0):
    random = np.random.default_rng(seed)
    wave = np.sin(2 * np.pi * (np.arange(days) + random.integers(7, size=(series, 1))) / 7)
    return random.poisson(random.uniform(30, 300, (series, 1)) * (1 + 0.5 * wave)).astype(float)


def long_frame(values, ids=None):
    """[series, days] values as rows of series_id, time and y, from 2024-01-01."""
    series, days = values.shape
    return pl.DataFrame(
        {
            "series_id": np.repeat(ids or [f"s{row:03}" for row in range(series)], days),
            "time": [date(2024, 1, 1) + timedelta(day) for day in range(days)] * series,
            "y": values.ravel(),
        }
    ).fill_nan(None)
