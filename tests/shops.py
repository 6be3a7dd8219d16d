"""Simulated daily sales of some items in some stores."""

from datetime import date, timedelta

import numpy as np
import polars as pl

LOCAL = ["seasonal-naive", "median-of-medians"]


def shop_rows(values, stores=3):
    """[series, days] values from 2024-01-01, as rows of store, item, region, date and y. Store 1 is in the north."""
    series, days = values.shape
    store = (np.arange(series) * stores // series + 1).repeat(days)
    return pl.DataFrame(
        {
            "store": pl.Series(store, dtype=pl.Int16),
            "item": [f"item {row % (series // stores):03}" for row in range(series) for _ in range(days)],
            "region": np.where(store == 1, "north", "south"),
            "date": [date(2024, 1, 1) + timedelta(day) for day in range(days)] * series,
            "y": values.ravel(),
        }
    ).fill_nan(None)


def means_by(forecast, *columns):
    return forecast.group_by(*columns, "time").agg(pl.sum("mean")).sort(*columns, "time")["mean"].to_numpy()
