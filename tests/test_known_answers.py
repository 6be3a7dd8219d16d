"""Simulated data whose right forecast is known, through `fit` with its defaults."""

from datetime import date

import holidays
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import poisson

import nightcast


@pytest.fixture
def random():
    return np.random.default_rng(0)


def frame(values, every="d", start=date(2015, 1, 1), **covariates):
    """One series, or [series, steps] of them."""
    values = np.atleast_2d(np.array(values, float))
    series, step = np.indices(values.shape).reshape(2, -1)
    columns = {name: np.ravel(column) for name, column in covariates.items()}
    rows = pl.DataFrame({"series_id": [f"s{row:03}" for row in series], "step": step, "y": values.ravel(), **columns})
    time = pl.lit(start).dt.offset_by(pl.format("{}" + every, "step"))
    return rows.with_columns(time=time).drop("step").fill_nan(None)


def forecast(rows, horizon, **given_settings):
    return nightcast.fit(rows, horizon=horizon, **given_settings).predict()


def test_three_years_of_months_keep_their_trend_and_season(random):
    months = np.arange(48)
    curve = 100 + 2 * months + 20 * np.sin(months * np.pi / 6)
    made = [forecast(frame(curve[:36] + random.normal(0, 3, 36), "mo"), 12)["forecast"] for _ in range(3)]
    assert np.abs(np.array(made) - curve[36:]).mean() < 4


def test_one_year_on_a_line_goes_on_rising():
    assert forecast(frame(np.arange(100, 220, 10), "mo"), 12)["forecast"][-1] == pytest.approx(330, abs=50)


def test_blank_last_years_do_not_flatten_a_trend(random):
    y = np.append(np.arange(100, 400, 10) + random.normal(0, 2, 30), [np.nan, np.nan])
    made = forecast(frame(y, "y", date(1990, 1, 1)), 5)
    np.testing.assert_allclose(made["forecast"], 100 + 10 * (made["time"].dt.year() - 1990), atol=25)


@pytest.mark.parametrize("seed", range(3))
def test_one_low_last_value_does_not_blow_up_the_interval(seed):
    y = np.append(np.random.default_rng(seed).normal(8300, 300, 42).round(), 830)
    assert forecast(frame(y, "mo"), 3)["q90"].max() < 12_500


@pytest.mark.parametrize("models", [[], [{"name": "mlp", "options": {"steps": 200}}]])
def test_a_price_never_seen_does_not_blow_up_sales(random, models):
    listed = random.random((40, 54)) > 0.15
    price, y = random.uniform(950, 1050, listed.shape) * listed, 100 * random.lognormal(0, 0.2, listed.shape) * listed
    y[:, 48:], price[1, 48:] = np.nan, 3000
    assert forecast(frame(y, "mo", price=price), 6, future="price", models=models)["q90"].max() < 400


@pytest.mark.slow
def test_counts_get_their_true_service_levels(random):
    rates = np.repeat([0.1, 0.3, 0.7, 1, 2, 5], 20)
    made = forecast(frame(random.poisson(rates[:, None], (120, 365))), 7, quantiles=[0.95, 0.99])
    assert np.abs(made["q95"] - poisson.ppf(0.95, rates.repeat(7))).mean() < 0.35
    assert np.abs(made["q99"] - poisson.ppf(0.99, rates.repeat(7))).mean() < 0.7


@pytest.mark.slow
def test_the_means_of_slow_items_add_up_to_their_demand(random):
    made = forecast(frame(random.poisson(0.3, (50, 365))), 28)
    assert made["mean"].sum() == pytest.approx(0.3 * 50 * 28, rel=0.07)
    assert made["forecast"].max() <= 1


@pytest.mark.slow
def test_a_shop_that_shuts_on_holidays_sells_nothing_at_christmas(random):
    days, public = pl.date_range(date(2021, 1, 1), date(2024, 12, 20), eager=True), holidays.country_holidays("DE")
    trading = np.array([day.weekday() != 6 and day not in public for day in days])
    y = random.poisson(np.arange(100, 500, 20)[:, None], (20, len(days))) * trading
    forecaster = nightcast.fit(frame(y, start=days[0]), horizon=14, holidays="DE")
    sales = dict(forecaster.predict().group_by(pl.col("time").dt.date()).agg(pl.col("forecast").mean()).iter_rows())
    assert sales[date(2024, 12, 25)] < 15
    assert sales[date(2024, 12, 23)] == pytest.approx(290, abs=30)
    assert forecaster.goal.metric == "mase"


def test_a_peak_on_the_first_of_each_month_comes_again(random):
    days = pl.date_range(date(2019, 2, 15), date(2023, 2, 14), eager=True)
    made = forecast(frame(random.poisson(np.where(days.dt.day() == 1, 400, 100)), start=days[0]), 28)
    first = pl.col("time").dt.day() == 1
    assert made.filter(first)["forecast"].item() > 300 > 150 > made.filter(~first)["forecast"].max()


def test_a_series_that_has_tripled_stays_there(random):
    curves = np.tile(100 + 20 * np.sin(2 * np.pi * np.arange(414) / 7), (6, 1))
    curves[0, 386:] *= 3
    made = forecast(frame(curves[:, :400] + random.normal(0, 2, (6, 400))), 14)
    assert np.abs(made["forecast"][:14] / curves[0, 400:] - 1).mean() < 0.08


@pytest.mark.parametrize("limit", [100, 99.9])
def test_a_share_stays_within_its_limits(random, limit):
    y = np.linspace(40, [96, 100, 104], 400, axis=1) + random.normal(0, 3, (3, 400))
    made = forecast(frame(y.round(1).clip(35, limit)), 28, minimum=35, maximum=limit, quantiles=[0.001, 0.9, 0.999])
    numbers = made.select("forecast", "mean", pl.selectors.starts_with("q")).to_numpy()
    assert numbers.min() >= 35
    assert limit - 0.001 < numbers.max() <= limit


def awkward(kind, length, random):
    noise, steps = random.lognormal(0, 0.1, length), np.arange(length)
    match kind:
        case "spiky":
            return noise * np.where(random.random(length) < 0.1, random.choice([0.001, 300]), 1)
        case "trending":
            return noise * (random.choice([-1, 1]) * steps + random.uniform(-5, 50))
        case "sparse":
            return random.poisson(0.15, length) * 1.0
        case "gappy":
            return np.where(random.random(length) < 0.4, np.nan, noise)
    return noise


@settings(max_examples=60)
@given(
    kinds=st.lists(st.sampled_from(["plain", "spiky", "trending", "sparse", "gappy"]), min_size=1, max_size=3),
    length=st.integers(12, 90),
    size=st.sampled_from([1e-4, 1, 1e7]),
    every=st.sampled_from(["h", "d", "mo", "y"]),
    horizon=st.sampled_from([1, 6, 30, 300]),
    models=st.sampled_from([(), (), ("naive",), ("nlinear-exact", "pretrained")]),
    seed=st.integers(0, 1000),
)
def test_no_forecast_is_absurd(kinds, length, size, every, horizon, models, seed):
    random = np.random.default_rng(seed)
    values = size * np.stack([awkward(kind, length, random) for kind in kinds])
    values[:, [0, -1, -4]] = np.nan_to_num(values[:, [0, -1, -4]], nan=size)
    values[0] = np.nan_to_num(values[0], nan=size)  # A backtest needs some values in each fold.
    rows = frame(values, every, pl.Series([date(1900, 1, 1)]).cast(pl.Datetime).item())
    made = forecast(rows, horizon, models=models, quantiles=[0.01, 0.1, 0.5, 0.9, 0.99], frequency=f"1{every}")
    for history, own in zip(values, made.partition_by("series_id"), strict=True):
        numbers, largest = own.select(pl.selectors.float()).to_numpy(), np.nanmax(np.abs(history))
        growth = 1 + horizon / np.count_nonzero(~np.isnan(history))
        assert np.abs(numbers).max() <= 12 * largest * growth
        assert (np.diff(own.select(pl.selectors.starts_with("q")).to_numpy()) >= 0).all()
        assert numbers.min() >= 0 or np.nanmin(history) < 0


def till(random):
    """Twenty items, each sold three at a time on one day in five."""
    return frame(3 * (random.random((20, 182)) < 0.2), start=date(2024, 1, 1)).filter(pl.col("y") > 0)


def test_a_summed_sales_log_is_forecast_from_its_end_at_its_true_rate(random):
    made = forecast(till(random), 7, frequency="daily", aggregate="sum", preset="fast")
    assert made["time"].min().date() == date(2024, 7, 1) and made["time"].n_unique() == 7
    assert made["mean"].mean() == pytest.approx(0.6, abs=0.15)


def test_a_sales_log_with_no_settings_is_a_question(random):
    with pytest.raises(nightcast.NightcastError, match="`absent`"):
        forecast(till(random), 7)


def test_the_month_in_which_a_log_ends_is_the_first_forecast(random):
    seconds = pl.Series(np.sort(random.integers(0, 1280 * 86_400, 35_000)) * 1000).cast(pl.Duration("ms"))
    log = pl.select(time=pl.datetime(2021, 1, 1) + seconds, y=10)
    made = forecast(log, 3, frequency="monthly", aggregate="sum")
    assert made["time"][0].date() == date(2024, 7, 1) and made["forecast"].is_between(7500, 9100).all()


def test_a_covariate_with_an_equals_sign_in_its_name(random):
    index = random.uniform(80, 120, 507)
    rows = frame([*2 * index[:500] + random.normal(0, 1, 500), *[np.nan] * 7], **{"CPI (2015=100)": index})
    assert np.abs(forecast(rows, 7, future="CPI (2015=100)")["forecast"] - 2 * index[500:]).mean() < 4


def test_a_series_with_no_value_has_no_forecast_unless_its_attributes_place_it(random):
    values = random.poisson([[10], [11], [12], [900], [1000], [1100], [0], [0]], (8, 60)).astype(float)
    values[-2:] = np.nan
    rows = frame(values, region=np.repeat([*"NNNSSSS", "W"], 60))
    made = forecast(rows, 1, preset="instant", static="region", thresholds=[500])[-2:]
    assert made[0, "forecast"] == pytest.approx(1000, rel=0.05) and made[0, "p_above_500"] > 0.99
    assert made[1].select(pl.selectors.float()).null_count().min_horizontal().item() == 1
    assert made["fallback"].str.starts_with("no observations").all()


def test_thresholds_work_where_the_whole_horizon_lies_in_closed_hours():
    hours = np.datetime64("2024-01-01", "ms") + np.arange(24 * 40) * np.timedelta64(1, "h")
    calls = pl.DataFrame({"time": hours, "y": np.random.default_rng(0).poisson(50, len(hours))})
    calls = calls.filter(pl.col("time").dt.hour().is_between(8, 17))
    forecaster = nightcast.fit(calls, 4, models=["seasonal-naive"], thresholds=[40])
    assert forecaster.predict().select("forecast", "p_above_40").rows() == [(0, 0)] * 4
    assert "seasonal-naive" in forecaster.report().html
