"""Inputs that break other forecasters, each with its right result."""

import tracemalloc
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readings import long, read, steps

import nightcast
from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.backtest import Scorer, Scoring, backtest
from nightcast.tasks import pipeline
from nightcast.tasks.stage import Executor
from nightcast.tasks.train.plan import make_plan

TINY = [{"name": "mlp", "options": {"steps": 30}}]
DAYS, HORIZON = 140, 7


def shops(ahead=0):
    """Four shops with a weekly cycle, a price that is known ahead, the weather and a region."""
    rng, days = np.random.default_rng(0), np.arange(DAYS + ahead)
    parts = []
    for index, name in enumerate("abcd"):
        price, rain = rng.uniform(1, 2, (2, len(days)))
        y = 50 + 10 * index + 8 * np.sin(days * 2 * np.pi / 7) - 9 * price + rng.normal(size=len(days))
        more = {"price": price, "rain": np.where(days < DAYS, rain, np.nan), "region": pl.lit("NS"[index % 2])}
        parts.append(long(**{name: np.where(days < DAYS, y, np.nan)}).with_columns(**more))
    return pl.concat(parts).fill_nan(None)


def numbers(table):
    return table.select(pl.selectors.float()).to_numpy()


@pytest.fixture(scope="module")
def with_covariates():
    return nightcast.fit(shops(HORIZON), HORIZON, models=TINY, static="region", past="rain", future="price")


@pytest.mark.parametrize("metric", ["smape", "mase"])
def test_a_constant_series_among_ordinary_ones(metric):
    frame = pl.concat([shops().select("series_id", "time", "y"), long(flat=[5.0] * DAYS)])
    forecaster = nightcast.fit(frame, HORIZON, models=TINY, metric=metric)
    assert (numbers(forecaster.predict().filter(series_id="flat")) == 5).all()
    assert np.isfinite(forecaster.leaderboard["error"].to_numpy()).all()
    assert not np.isinf(numbers(forecaster.leaderboard)).any()


def test_absent_days_count_as_missing_and_the_weekly_lag_keeps_its_weekday():
    frame = (
        long(a=[10, 20, 30, 40, 50, 60, 70] * 20).with_row_index().filter(~pl.col("index").is_in([50, 136, 137, 138]))
    )
    assert np.flatnonzero(np.isnan(read(frame).panel.values)).tolist() == [50, 136, 137, 138]
    table = nightcast.fit(frame, HORIZON, models=["seasonal_naive"]).predict()
    assert table["forecast"].to_list() == (table["time"].dt.weekday() * 10).to_list()


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
def test_quarter_hours_in_local_time_across_both_clock_changes(timezone):
    times = pl.datetime_range(
        datetime(2023, 3, 20), datetime(2023, 11, 2), "15m", time_zone="Europe/Berlin", eager=True
    )
    y = np.random.default_rng(0).integers(1, 99, len(times))
    forecaster = nightcast.fit(
        pl.DataFrame({"time": times.dt.replace_time_zone(None), "y": y}), 4, models=["naive"], timezone=timezone
    )
    assert forecaster.panel.values.tolist() == y.tolist()
    assert forecaster.predict()["time"][0] == times[-1] + timedelta(minutes=15)


def test_the_config_says_daily_and_the_data_is_hourly():
    with pytest.raises(nightcast.NightcastError, match=r"daily.*hourly.*aggregate"):
        nightcast.fit(long("2024-01-01T00", a=range(500)), HORIZON, frequency="daily")


@pytest.mark.parametrize("last_days", [[140] * 4, [140, 136, 131, 133]], ids=["even", "ragged"])
def test_values_after_the_cutoff_change_nothing_at_it(last_days):
    last_day = pl.col("series_id").replace_strict(dict(zip("abcd", last_days, strict=True)))
    rows = shops().filter(pl.int_range(pl.len()).over("series_id") < last_day)
    panel = read(rows, past="rain").panel
    assert len(set(panel.cutoff(10))) == 1
    plan = make_plan(panel, Config(horizon=HORIZON, models=TINY, past="rain", neighbours=2))
    fold, job = plan.folds[0], next(job for job in plan.jobs if job.name == "mlp")
    plan = replace(plan, folds=(replace(fold, span=plan.goal.horizon),))
    factor = pl.when(pl.col("time") >= panel.grid.times(panel.cutoff(fold.back)[0])).then(1000).otherwise(1)
    scaled = read(rows.with_columns(pl.col("y", "rain") * factor), past="rain").panel
    assert np.nanmax(scaled.values) > 100 * np.nanmax(panel.values)
    splits = [pipeline.featurize_folds(Executor(), data, plan) for data in (panel, scaled)]
    np.testing.assert_equal(splits[0][0].panel.static, splits[1][0].panel.static)
    first, second = (backtest(job.model(plan.goal), one, Scoring(("mase",))).forecasts[0] for one in splits)
    assert first.shape == (4, HORIZON)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(*(Scorer(one[0], plan.goal, Scoring(("mase",))).scale for one in splits))


def test_a_category_that_first_appears_at_prediction(with_covariates):
    new, unknown = (shops(HORIZON).with_columns(region=pl.lit(level, pl.String)) for level in ("West", None))
    table = with_covariates.predict(new)
    assert np.isfinite(numbers(table)).all()
    assert_frame_equal(table, with_covariates.predict(unknown))


def test_gaps_in_covariates_are_masked(with_covariates):
    holes = shops(HORIZON).with_columns(pl.when(pl.col("time").dt.day() % 3 != 0).then(pl.col("rain", "price")))
    gappy, whole = (with_covariates.predict(frame)["forecast"] for frame in (holes, shops(HORIZON)))
    assert len(gappy) == 4 * HORIZON and ((gappy - whole).abs() < 10).all()


@pytest.mark.parametrize(("ahead", "first"), [(0, "2024-05-20"), (3, "2024-05-23")])
def test_absent_future_values_are_named_with_their_dates(with_covariates, ahead, first):
    with pytest.raises(nightcast.NightcastError, match=f"'price' has no values from {first} to 2024-05-26"):
        with_covariates.predict(shops(ahead))


def test_covariate_columns_in_another_order(with_covariates, tmp_path):
    frame = shops(HORIZON)
    frame.select(reversed(frame.columns)).reverse().write_csv(tmp_path / "newer.csv")
    with_covariates.save(tmp_path / "model")
    assert_frame_equal(
        nightcast.load(tmp_path / "model").predict(tmp_path / "newer.csv"), with_covariates.predict(frame)
    )


def test_memory_for_one_series_of_a_million_steps(with_covariates):
    y = np.sin(np.arange(1_000_000) / 230) + np.random.default_rng(0).normal(0, 0.1, 1_000_000)
    frame = pl.DataFrame({"time": steps("2020-01-01T00:00", len(y)), "y": y})
    tracemalloc.start()
    try:
        table = nightcast.fit(frame, 60, models=TINY).predict()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.isfinite(numbers(table)).all()
    assert peak < 200 * len(y)  # Even 60 float32 values for each window would take 240 bytes a step.


def test_nine_quantiles_on_a_noisy_short_series():
    levels = [n / 10 for n in range(1, 10)]
    frame = long(a=np.random.default_rng(0).standard_t(2, 25) * 10)
    quantiles = nightcast.fit(frame, 3, models=TINY, quantiles=levels).predict().select("^q.*$").to_numpy()
    assert quantiles.shape == (3, 9) and (np.diff(quantiles) >= 0).all() and (quantiles[:, 0] < quantiles[:, 8]).all()


@pytest.mark.parametrize(
    "times",
    [
        pl.date_range(datetime(2020, 1, 1), datetime(2024, 3, 1), "1mo", eager=True).dt.month_end(),
        pl.Series(steps("2023-01-05", 60, 7)),
        pl.Series(np.busday_offset("2024-01-01", np.arange(62))),
        pl.int_range(10, 600, 10, eager=True),
        pl.datetime_range(datetime(2023, 1, 1), datetime(2023, 3, 27), "1d", time_zone="Europe/Berlin", eager=True),
    ],
    ids=["month ends", "Thursdays", "business days", "integers", "local days"],
)
def test_the_forecast_keeps_the_grid_of_the_data(times):
    history = pl.DataFrame({"time": times[:-3], "y": np.arange(len(times) - 3) % 5})
    forecaster = nightcast.fit(history, 3, models=["naive"])
    for table in (forecaster.predict(), forecaster.predict(history.tail(1))):
        assert table["time"].cast(times.dtype).to_list() == times[-3:].to_list()
