from datetime import datetime

import numpy as np
import polars as pl
import pytest
from readings import again, long, read, refusal, series, span, steps

from nightcast.data_contracts.schemas import time_column


def of(times, **more):
    return pl.DataFrame({"time": times, **more, "y": np.arange(len(times)) + 1.0})


def local_clock(zone, start, stop, every):
    return pl.datetime_range(start, stop, every, time_zone=zone, eager=True)


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2024-02-28", "2024-02-29", "2024-03-01"], ("daily", "2024-02-28", "2024-03-02")),
        (["12/01/2024", "13/01/2024"], ("daily", "2024-01-12", "2024-01-14")),
        (["1/12/24", "1/13/24"], ("daily", "2024-01-12", "2024-01-14")),
        (["01.02.2024", "02.02.2024"], ("daily", "2024-02-01", "2024-02-03")),
        (["2024년 1월 31일", "2024년 2월 1일"], ("daily", "2024-01-31", "2024-02-02")),
        (["Jan 31, 2024", "Feb 1, 2024"], ("daily", "2024-01-31", "2024-02-02")),
        (["31-Jan-24", "01-Feb-24"], ("daily", "2024-01-31", "2024-02-02")),
        (["Nov-23", "Dec-23", "Jan-24"], ("monthly", "2023-11-01", "2024-02-01")),
        ([20240131, 20240201], ("daily", "2024-01-31", "2024-02-02")),
        ([202311, 202312, 202401], ("monthly", "2023-11-01", "2024-02-01")),
        (["2023.10", "2023.11", "2023.12"], ("monthly", "2023-10-01", "2024-01-01")),
        (["2023-12", "2024-01"], ("monthly", "2023-12-01", "2024-02-01")),
        (["2023Q4", "2024Q1"], ("quarterly", "2023-10-01", "2024-04-01")),
        (["2024-W01", "2024-W02"], ("weekly", "2024-01-01", "2024-01-15")),
        ([2023123123, 2023123124, 2024010101], ("hourly", "2023-12-31 23:00", "2024-01-01 02:00")),
        (["2023-12-31 23:30", "2023-12-31 24:00"], ("30-minute", "2023-12-31 23:30", "2024-01-01 00:30")),
        (["1/13/2024 11:00 PM", "1/14/2024 12:00 AM"], ("hourly", "2024-01-13 23:00", "2024-01-14 01:00")),
        (["2024-01-01T00:00:00Z", "2024-01-01T00:10:00Z"], ("10-minute", "2024-01-01 00:00", "2024-01-01 00:20")),
        ([1704067200, 1704070800], ("hourly", "2024-01-01 00:00", "2024-01-01 02:00")),
        ([1704067200000, 1704070800000], ("hourly", "2024-01-01 00:00", "2024-01-01 02:00")),
        (["2023-12-31", "2024-01-31", "2024-02-29"], ("monthly", "2023-12-31", "2024-03-31")),
        (["2023-06-30", "2023-09-30"], ("quarterly", "2023-06-30", "2023-12-31")),
        (["2023-12-15", "2024-01-15", "2024-02-15"], ("monthly", "2023-12-15", "2024-03-15")),
        (["2021-12-31", "2022-12-31", "2023-12-31"], ("yearly", "2021-12-31", "2024-12-31")),
        (steps("2024-01-04", 5, 7), ("weekly", "2024-01-04", "2024-02-08")),
        (steps("2024-01-04", 9, 28), ("28-day", "2024-01-04", "2024-09-12")),
        (np.busday_offset("2024-01-01", np.arange(15)), ("business-daily", "2024-01-01", "2024-01-22")),
        ([5, 10, 15], ("5-integer", "5", "20")),
        ([1990, 1991, 1992], ("integer-step", "1990", "1993")),
        ([f"01/{m:02}/{y}" for y in (2022, 2023) for m in range(1, 13)], ("monthly", "2022-01-01", "2024-01-01")),
    ],
)
def test_times_keep_their_own_grid(times, expected):
    reading = read(of(times))
    assert span(reading) == expected
    assert series(reading) == {"y": list(range(1, len(times) + 1))}


@pytest.mark.parametrize(
    "columns",
    [
        {"date": ["2024-01-31"] * 2, "hour": [23, 24]},
        {"Date": ["31/01/2024", "01/02/2024"], "Time": ["23.00.00", "00.00.00"]},
        {"year": [2024] * 2, "month": [1, 2], "day": [31, 1], "hour": [23, 0]},
    ],
)
def test_a_time_in_several_columns(columns):
    frame = pl.DataFrame(columns | {"v": [1, 2]})
    for settings in ({}, {"time": [name.upper() for name in columns]}):
        assert span(read(frame, **settings)) == ("hourly", "2024-01-31 23:00", "2024-02-01 01:00")


def test_a_year_with_its_week_or_its_month():
    weeks = pl.DataFrame({"Year": [2020, 2020, 2021], "Week": [52, 53, 1], "cases": [1, 2, 3]})
    assert span(read(weeks)) == ("weekly", "2020-12-21", "2021-01-11")
    months = pl.DataFrame({"Year": [2020, 2021], "Month": ["December", "January"], "cases": [1, 2]})
    assert span(read(months)) == ("monthly", "2020-12-01", "2021-02-01")


def test_the_last_row_settles_the_order_of_day_and_month():
    times = [f"{day:02}/03/2024" for day in range(1, 14)]
    assert span(read(of(times)))[1] == "2024-03-01"
    assert "day_first" in refusal(of(times[:12]))
    assert span(read(of(times[:12]), day_first=False)) == ("monthly", "2024-01-03", "2025-01-03")
    assert span(again(read(of(times)), of(times[:3]))) == ("daily", "2024-03-01", "2024-03-04")


def test_two_digit_years_in_front_are_not_taken_for_days():
    frame = of([f"24-01-{day:02}" for day in range(1, 29)])
    assert "time_format" in refusal(frame)
    assert span(read(frame, time_format="%y-%m-%d"))[1] == "2024-01-01"


@pytest.mark.parametrize("bad", ["2024-02-30", "soon", None])
def test_a_value_without_a_time_is_named(bad):
    assert (bad or "is empty") in refusal(of(["2024-02-27", "2024-02-28", bad, "2024-02-29"]))


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("form", ["zoned", "offsets", "named", "bare", "bare and descending"])
def test_clock_changes_neither_drop_nor_double_a_reading(zone, form):
    times = local_clock(zone, datetime(2023, 3, 1), datetime(2023, 11, 20), "15m")
    cells = {"zoned": times, "offsets": times.dt.to_string("%FT%T%:z")}.get(form, times.dt.replace_time_zone(None))
    frame = of(cells).reverse() if "descending" in form else of(cells)
    panel = read(frame, timezone=zone if form == "named" else None).panel
    assert panel.values.tolist() == list(range(1, len(times) + 1))
    assert time_column(panel.grid, panel.ends).dt.replace_time_zone(None)[0] == datetime(2023, 11, 20, 0, 15)


def test_hours_that_are_labelled_by_their_end():
    starts = local_clock("America/Chicago", datetime(2023, 3, 1), datetime(2023, 11, 20), "1h")
    frame = of(starts.dt.replace_time_zone(None).dt.offset_by("1h"))
    for settings in ({}, {"timezone": "America/Chicago"}):
        assert read(frame, **settings).panel.values.tolist() == list(range(1, len(starts) + 1))


def test_a_zone_that_the_clock_does_not_keep():
    assert "does not exist in Europe/Berlin" in refusal(of(steps("2023-03-26T00", 9)), timezone="Europe/Berlin")


def test_local_days_stay_daily_across_a_clock_change():
    days = local_clock("Europe/Berlin", datetime(2023, 3, 20), datetime(2023, 3, 30), "1d")
    assert span(read(of(days))) == ("daily", "2023-03-20", "2023-03-31")


def test_a_day_of_23_hours_is_summed_as_it_is():
    hours = local_clock("Europe/Berlin", datetime(2023, 3, 25), datetime(2023, 3, 27, 23), "1h")
    reading = read(pl.DataFrame({"time": hours, "y": 1.0}), frequency="daily", aggregate="sum")
    assert series(reading) == {"y": [24, 23, 24]}


def test_aggregation_skips_sentinels_and_leaves_out_part_days():
    y = np.ones(24 * 3)
    y[30] = -9999
    reading = read(pl.DataFrame({"time": steps("2024-01-01T05", len(y)), "y": y}), frequency="daily", aggregate="mean")
    assert (span(reading), series(reading)) == (("daily", "2024-01-02", "2024-01-04"), {"y": [1, 1]})


def test_a_sum_over_a_gap_is_missing_rather_than_low():
    frame = pl.DataFrame({"time": steps("2024-01-01T00", 72), "y": [1.0] * 30 + [None] * 12 + [1.0] * 30})
    assert series(read(frame, frequency="daily", aggregate="sum")) == {"y": [24, None, 24]}
    assert series(read(frame.drop_nulls().extend(frame[30:40].fill_null(1)), frequency="daily", aggregate="sum")) == {
        "y": [24, None, 24]
    }
    assert series(read(frame, frequency="daily", aggregate="mean")) == {"y": [1, 1, 1]}


def test_irregular_events_need_a_frequency():
    seconds = np.sort(np.random.default_rng(0).choice(86_400 * 3, 200, replace=False))
    frame = pl.DataFrame({"time": np.datetime64("2024-01-01", "us") + seconds * 10**6, "y": 1.0})
    assert "--frequency" in refusal(frame)
    assert series(read(frame, frequency="daily", aggregate="sum"))["y"] == np.bincount(seconds // 86_400).tolist()


def test_a_frequency_finer_than_the_data_is_refused():
    assert "is hourly, but the data is daily" in refusal(of(steps("2024-01-01", 20)), frequency="hourly")


def test_a_time_off_the_grid_breaks_the_contract():
    times = steps("2024-01-01T00", 40)
    times[7] += np.timedelta64(7, "m")
    assert "2024-01-01 07:07:00 is not on the hourly grid" in refusal(of(times))


def test_series_on_different_weekdays_are_not_taken_for_daily():
    frame = pl.concat(of(steps(day, 9, 7), series_id=day) for day in ("2024-01-01", "2024-01-02"))
    assert "different calendars" in refusal(frame)
    assert list(series(read(frame, frequency="weekly", aggregate="mean")).values()) == [list(range(1, 10))] * 2


@pytest.mark.parametrize(("typo", "setting"), [("2124-01-01", "until"), ("1924-01-01", "since")])
def test_a_mistyped_year_is_refused_before_anything_is_allocated(typo, setting):
    times = steps("2024-01-01T00:00", 500)
    times[200] = np.datetime64(typo)
    assert typo in (message := refusal(of(times))) and setting in message
    assert read(of(times), **{setting: "2024-01-01"}).panel.lengths.tolist() == [500]


def test_times_too_sparse_for_their_step_are_refused():
    times = np.concatenate([steps("1950-01-01T00:00", 50), steps("2024-01-01T00:00", 50)])
    assert "past the limit" in refusal(of(times))


def test_since_and_until_include_their_days_and_do_not_cut_newer_data():
    frame = of(steps("2024-01-01T00", 96))
    reading = read(frame, since="2024-01-02", until="2024-01-03")
    assert span(reading) == ("hourly", "2024-01-02 00:00", "2024-01-04 00:00")
    assert span(again(reading, frame))[2] == "2024-01-05 00:00"


def test_a_short_stretch_keeps_the_grid_of_the_training_data():
    weekdays = read(of(np.busday_offset("2024-01-01", np.arange(30))))
    assert span(again(weekdays, of(steps("2024-03-06", 3))))[::2] == ("business-daily", "2024-03-11")
    month_ends = read(of(["2023-12-31", "2024-01-31", "2024-02-29"]))
    assert span(again(month_ends, of(["2024-04-30"])))[2] == "2024-05-31"
    assert span(again(read(long("2024-01-01T00", a=range(9))), long(a=range(9))))[0] == "daily"
