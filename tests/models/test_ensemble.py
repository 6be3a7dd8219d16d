"""Weights, blends, calibration, and the chances of passing a threshold."""

from dataclasses import replace
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from samples import long_frame, weekly_counts

import nightcast
from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.models.ensemble import blend
from nightcast.models.uncertainty.actuals import Actuals
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.calibration import Calibration
from nightcast.models.uncertainty.distribution import SCORES, Distribution, published_point
from nightcast.models.uncertainty.exceedance import verify
from nightcast.models.weighing import weigh


def normal(centre, deviation=1.0):
    return Forecast.of_quantiles((centre + deviation * SCORES[:, None, None]).astype(np.float32))


def bounds_of(cells, highest=100):
    return Bounds(np.zeros(cells.shape, np.float32), np.full(cells.shape, highest, np.float32))


def actuals_of(truth, whole=False):
    return Actuals(truth, np.ones(len(truth)), np.full(len(truth), whole), bounds_of(truth), len(truth))


def noisy(windows, deviation=1.0):
    """What was expected, and what came."""
    random = np.random.default_rng(0)
    expected = random.uniform(30, 50, (windows, 6))
    return expected, expected + random.normal(0, deviation, expected.shape)


def test_two_biases_share_the_weight_and_a_wild_model_gets_none():
    expected, truth = noisy(2000)
    truth[::2, 0] = np.nan
    forecasts = {"high": normal(expected + 1), "low": normal(expected - 1), "wild": normal(2 * expected)}
    weights = weigh(forecasts, dict.fromkeys(forecasts, 1), actuals_of(truth), "mae")
    assert weights == pytest.approx({"high": 0.5, "low": 0.5}, abs=0.05)


@pytest.mark.parametrize(("windows", "share"), [(1, 0.85), (2000, 0)])
def test_a_prior_outweighs_a_few_points_and_not_many(windows, share):
    expected, truth = noisy(windows)
    forecasts = {"trusted": normal(expected + 2), "lucky": normal(expected)}
    weights = weigh(forecasts, {"trusted": 1, "lucky": 0.1}, actuals_of(truth), "mae")
    assert weights.get("trusted", 0) == pytest.approx(share, abs=0.06)


def test_counts_are_weighed_as_they_are_published():
    """Under sMAPE, 0.01 for a true zero would cost as much as 3 does."""
    truth = np.zeros((500, 6))
    forecasts = {"three": normal(truth + 3, 0.01), "nearly": normal(truth + 0.01, 0.01)}
    assert list(weigh(forecasts, dict.fromkeys(forecasts, 1), actuals_of(truth, whole=True), "smape")) == ["nearly"]


def test_an_absurd_member_is_dropped_for_that_series_alone():
    sane, wild = np.full((3, 2), 10.0), np.full((3, 2), 20.0)
    wild[1:, 1], sane[2, 0] = 1e20, np.nan
    blended, plausible = blend({"a": normal(sane), "b": normal(wild)}, {"a": 0.5, "b": 0.5}, bounds_of(sane))
    assert blended.median[:2].tolist() == [[15, 15], [10, 10]]
    assert plausible.tolist() == [True, True, False]


def test_a_blend_follows_the_model_that_knows_of_an_event():
    usual, events = np.full((1, 3), 40.0), np.array([[0, 0.5, 1]], np.float32)
    knowing = replace(normal(usual * 0, 0), events=events)
    blended, _ = blend({"a": normal(usual), "b": knowing}, {"a": 0.5, "b": 0.5}, bounds_of(usual))
    assert blended.median.tolist() == [[20, 10, 0]]


@pytest.mark.parametrize(("windows", "deviation", "factor"), [(2000, 1.8, 1.55), (2000, 1, 1), (1, 1.8, 1)])
def test_calibration_widens_by_as_much_as_there_is_evidence_for(windows, deviation, factor):
    expected, truth = noisy(windows, deviation)
    assert Calibration.fit(normal(expected), actuals_of(truth)).factor == pytest.approx(factor, abs=0.08)


def test_any_quantile_and_chance_agree_with_the_normal_distribution():
    centre = np.full((1, 1), 50.0)
    outlook = Distribution(normal(centre, 10), bounds_of(centre), np.array([False]), "mae", np.zeros((1, 1)))
    assert [outlook.quantile(level).item() for level in (0.001, 0.025, 0.9)] == pytest.approx(
        [19.1, 30.4, 62.82], abs=0.01
    )
    assert [outlook.above(value).item() for value in (-1, 50, 69.6)] == pytest.approx([1, 0.5, 0.025], abs=1e-3)


@pytest.mark.parametrize(("zeros", "metric", "point"), [(0.45, "smape", 0), (0.45, "mae", 1), (0.25, "smape", 7)])
def test_the_forecast_of_a_count_suits_the_metric(zeros, metric, point):
    """Where it is not zero, it is spread evenly up to 14."""
    quantiles = np.maximum((np.array(LEVELS) - zeros) / (1 - zeros) * 14, 0)[:, None, None]
    assert published_point(Forecast.of_quantiles(quantiles), metric, np.array([True])).item() == point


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
