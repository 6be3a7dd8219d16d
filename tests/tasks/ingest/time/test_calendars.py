"""One present for all series, closed times, and calendars that are no grid."""

import numpy as np
import polars as pl
import pytest
from readings import long, read, refusal, series, span, steps

import nightcast


def ragged(start, lengths):
    return long(start, **{f"s{index:02}": np.arange(length) % 7 for index, length in enumerate(lengths)})


@pytest.mark.parametrize("start", ["2024-01-01", "2024-01-01T00"])
def test_series_that_fall_silent_are_forecast_from_the_same_time(start):
    rows = ragged(start, range(100, 120))
    table = nightcast.fit(rows, 3, models=["naive"]).predict()
    assert table["time"].unique().sort().to_list() == steps(start, 122)[119:].tolist()
    assert len(set(read(rows, ends="own").panel.ends)) == 20


@pytest.mark.parametrize(
    ("start", "lengths"),
    [
        ("1990-01", range(60, 300, 12)),
        ("1990-01", [200] * 10 + [198] * 8 + [120] * 2),
        ("2015-01-01T00", [960] * 12 + [700] * 8),
    ],
)
def test_a_collection_keeps_its_own_ends(start, lengths):
    assert read(ragged(start, lengths)).panel.lengths.tolist() == list(lengths)
    assert set(read(ragged(start, lengths), ends="shared").panel.lengths) == {max(lengths)}


def shop(days, **columns):
    rows = long("2024-03-04T00", **{name: np.random.default_rng(0).poisson(50, 24 * days) for name in columns})
    return pl.concat(rows.filter(is_open, series_id=name) for name, is_open in columns.items())


HOUR, WEEKDAY = pl.col("time").dt.hour(), pl.col("time").dt.weekday()


def test_closed_hours_and_days_are_forecast_as_zero_and_never_scored(tmp_path):
    opening = {"a": HOUR.is_between(9, 17) & (WEEKDAY < 7), "b": HOUR.is_between(7, 20)}
    forecaster = nightcast.fit(shop(69, **opening), 48, preset="instant", thresholds=[0], out=tmp_path / "run")
    table = forecaster.predict()
    for name, is_open in opening.items():
        closed = table.filter(~is_open, series_id=name)
        assert closed.height and (closed.select(pl.selectors.float()).to_numpy() == 0).all()
        assert closed["fallback"].str.starts_with("closed").all()
        assert table.filter(is_open, series_id=name)["forecast"].is_between(45, 55).all()
    scored = pl.read_parquet(tmp_path / "run/backtest.parquet").drop_nulls("error")
    assert scored.select(HOUR.is_between(7, 20).all()).item()
    assert forecaster.predict(shop(2, a=opening["a"])).filter(HOUR == 3)["mean"].to_list() == [0, 0]


def test_opening_hours_follow_the_local_clock():
    times = pl.datetime_range(
        pl.datetime(2024, 3, 1), pl.datetime(2024, 3, 30, 18), "1h", time_zone="Europe/Berlin", eager=True
    )
    rows = pl.DataFrame({"time": times, "y": np.arange(len(times)) % 5 + 1}).filter(HOUR.is_between(9, 17))
    table = nightcast.fit(rows, 48, models=["naive"]).predict()
    assert table.filter(pl.col("forecast") > 0).select(HOUR.unique().sort()).to_series().to_list() == list(range(9, 18))


def test_gaps_at_random_are_no_closure():
    random = np.random.default_rng(0)
    rows = long("2024-03-04T00", **{f"s{n}": random.poisson(1, 24 * 22) for n in range(30)})
    table = nightcast.fit(rows.filter(random.random(len(rows)) < 0.5), 168, models=["naive"]).predict()
    assert table["fallback"].null_count() == len(table)


def test_a_real_call_centre(real_data):
    table = nightcast.fit(real_data / "operations/bank_calls.csv.gz", 288 * 4, preset="instant").predict()
    is_open = (WEEKDAY < 6) & pl.col("time").dt.time().is_between(pl.time(7), pl.time(21))
    assert table.filter(~is_open)["q90"].max() == 0 < table.filter(is_open)["q10"].min()


WEEKS = np.tile([4, 4, 5], 24)
UNEVEN = {
    "4-4-5": np.datetime64("2018-02-04") + 7 * (WEEKS.cumsum() - WEEKS),
    "twice a month": (np.arange("2020-01", "2023-01", dtype="M8[M]").astype("M8[D]")[:, None] + [0, 15]).ravel(),
    "terms": (np.arange("2010", "2020", dtype="M8[Y]").astype("M8[M]")[:, None] + [0, 3, 8]).ravel().astype("M8[D]"),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_uneven_periods_are_never_a_finer_grid_with_holes(name):
    assert "no even calendar" in refusal(pl.DataFrame({"time": UNEVEN[name], "y": 1000}))


def test_a_joined_list_of_occasional_events_is_no_calendar(tmp_path):
    pl.DataFrame({"time": UNEVEN["twice a month"], "payday": 1}).write_csv(tmp_path / "events.csv")
    reading = read(long("2020-01-01", a=range(40)), join=tmp_path / "events.csv", past="payday")
    assert series(reading, "payday")["a"].count(1) == 3


def test_naming_the_finer_grid_does_not_make_it_one():
    assert "28 or 35 days apart" in refusal(pl.DataFrame({"time": UNEVEN["4-4-5"], "y": 1000}), frequency="weekly")


def test_hours_1_to_24_make_the_publishers_day():
    rows = pl.DataFrame(
        {"time": [f"202401{d:02}{h:02}" for d in (1, 2, 3) for h in range(1, 25)], "y": np.repeat([1, 2, 3], 24)}
    )
    reading = read(rows, frequency="daily", aggregate="mean")
    assert (series(reading), span(reading)[1]) == ({"y": [1, 2, 3]}, "2024-01-01")
    days = nightcast.fit(rows, 24, models=["naive"], thresholds=[2]).predict_days()
    assert days.select(pl.col("day").cast(pl.String)).to_series().to_list() == ["2024-01-04"]
