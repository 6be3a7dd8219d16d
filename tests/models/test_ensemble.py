"""Selection, intervals and the chances of passing a threshold."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from samples import long_frame, weekly_counts

import nightcast
from nightcast.models.ensemble import select, weigh
from nightcast.models.uncertainty.exceedance import verify


def test_selection_finds_the_mixture_that_cancels_two_biases():
    truth = np.random.default_rng(0).uniform(10, 20, (50, 4))
    forecasts = {"high": truth + 1, "low": truth - 3, "wild": truth * truth}
    assert select(forecasts, truth, np.ones(50), "mae") == {"high": 0.75, "low": 0.25}


def test_a_close_second_keeps_some_weight_and_a_poor_model_none():
    truth = np.full((50, 4), 10.0)
    weights = weigh({"best": truth + 1, "close": truth + 1.04, "poor": truth + 2}, truth, np.ones(50), "mae")
    assert weights == pytest.approx({"best": 0.866, "close": 0.134}, abs=0.001)


def test_selection_skips_missing_actuals_and_keeps_a_tie_with_the_first():
    truth = np.array([[1.0, np.nan]])
    assert select({"a": np.array([[1.0, 99]]), "b": np.array([[1.0, 1]])}, truth, np.ones(1), "mae") == {"a": 1}


def test_intervals_and_chances_hold_on_unseen_days():
    values = weekly_counts(300, 147)
    settings = {"models": ["nlinear-exact"], "quantiles": [0.025, 0.1, 0.9, 0.975], "thresholds": 150}
    table = nightcast.fit(long_frame(values[:, :-7]), horizon=7, **settings).predict()
    table = table.with_columns(y=values[:, -7:].ravel())
    assert table["y"].is_between(table["q10"], table["q90"]).mean() == pytest.approx(0.8, abs=0.04)
    assert table["y"].is_between(table["q2.5"], table["q97.5"]).mean() == pytest.approx(0.95, abs=0.02)
    unsure = table.filter(pl.col("p_above_150").is_between(0.05, 0.95))
    assert (unsure["y"] > 150).mean() == pytest.approx(unsure["p_above_150"].mean(), abs=0.07)


def test_a_days_mean_counts_the_hours_already_observed():
    times = [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(24 * 40 + 18)]
    y = 20 + np.random.default_rng(0).normal(0, 1, len(times))
    history = pl.DataFrame({"series_id": "a", "time": times, "y": y})
    forecaster = nightcast.fit(history, horizon=30, models=["median-of-medians"], thresholds=[35])
    y[-18:] = 60
    today, tomorrow = forecaster.predict_days(history.with_columns(y=y)).iter_rows(named=True)
    assert (today["day"], tomorrow["day"]) == (date(2024, 2, 10), date(2024, 2, 11))
    assert today["mean"] == pytest.approx((18 * 60 + 6 * 20) / 24, abs=2)
    assert today["p_above_35"] > 0.9 > 0.2 > tomorrow["p_above_35"]


def test_the_record_of_warnings_is_counted_right():
    chance, actual = np.array([0.9, 0.6, 0.2, 0.1, 0.5]), np.array([50, 10, 40, 10, np.nan])
    record = verify(chance, actual, 35, np.array(0.5), np.full(5, 40))
    assert [record[key] for key in ("cases", "hits", "misses", "false_alarms")] == [4, 1, 1, 1]
    assert record["brier"] == pytest.approx((0.01 + 0.36 + 0.64 + 0.01) / 4)
    assert (record["usual_brier"], record["naive_brier"]) == (0.25, 0.5)
