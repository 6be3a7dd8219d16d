"""The default preset on real data, scored on days that it was never given."""

import numpy as np
import polars as pl
import pytest

import nightcast


@pytest.mark.slow
def test_wikipedia_pages_score_under_30(real_data):
    wide = pl.read_csv(real_data / "wikipedia/train_2_slice_812.csv.gz", infer_schema_length=None).sort("Page")
    actual = wide[:, -62:].to_numpy().astype(float)

    def smape(forecast):
        return np.nanmean(200 * np.abs(forecast - actual) / np.maximum(forecast + actual, 1e-9))

    table = nightcast.fit(wide[:, :-62], horizon=62).predict().sort("series_id", "time")
    last_week = wide[:, -69:-62].to_numpy().astype(float)
    assert 36 < smape(np.tile(last_week, 9)[:, :62]) < 36.4
    assert smape(table["forecast"].to_numpy().reshape(-1, 62)) <= 30.0


@pytest.mark.slow
def test_air_quality_beats_the_seasonal_naive(real_data):
    errors = dict(nightcast.fit("air-quality", preset="fast").leaderboard.select("model", "error").iter_rows())
    assert errors["ensemble"] < 0.8 * errors["seasonal-naive"]
