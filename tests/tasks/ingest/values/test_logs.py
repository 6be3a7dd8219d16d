"""Tables with a row for each event, and what a step without a row means."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from readings import SMALL, again, exact, long, read, refusal, saved, series, span, steps

from nightcast.cli import main

DAILY = {"frequency": "daily", "aggregate": "sum"}


def events(first, last, count, seed=0):
    seconds = np.sort(np.random.default_rng(seed).uniform(0, (last - first).total_seconds(), count)).round()
    return pl.DataFrame({"time": [first + timedelta(seconds=second) for second in seconds], "y": 1})


def test_days_without_a_sale_are_zero_to_the_end_of_the_log():
    reading = read(SMALL / "orders_days_without_sales.csv", **DAILY)
    assert series(reading) == {"A1": [2] * 14, "B2": [3, 0, 0, 0, 3, 0, 0, 3, 0, 0, 0, 0, 0, 0]}
    assert span(reading) == ("daily", "2024-01-08", "2024-01-22")
    assert series(read(SMALL / "orders_days_without_sales.csv", **DAILY, absent="missing"))["B2"][:2] == [3, None]


@pytest.mark.parametrize(("name", "how"), [("till_identical_lines.csv", "sum"), ("till_no_quantity.csv", "count")])
def test_identical_rows_all_count(name, how):
    assert series(read(SMALL / name, frequency="daily", aggregate=how)) == {"Bun": [3] * 7, "Tea": [1] * 7}
    assert list(series(read(SMALL / name, frequency="daily", aggregate=how, id="none")).values()) == [[4] * 7]


def test_a_receipts_number_is_no_quantity():
    assert "aggregate: count" in refusal(SMALL / "till_no_quantity.csv", **DAILY)


def test_a_shops_export_needs_no_column_named(tmp_path):
    lines = [
        f"{5000 + day},{code},{name},{units},2024-03-{day:02} 1{units}:07,{price},{17000 + day % 3},France"
        for day in range(1, 9)
        for code, name, units, price in (("85123A", "Lantern", 2, 2.55), ("22423", "Stand", 5, 12.75))
    ]
    header = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
    assert series(read(saved(tmp_path, header + "\n".join(lines)), **DAILY)) == {"22423": [5] * 8, "85123A": [2] * 8}


def test_a_log_of_dates_counts_every_line_though_each_day_has_one():
    rows = pl.concat([long(a=[1] * 28), long(a=[1, 2] * 14)])
    assert series(read(rows, frequency="weekly", aggregate="sum")) == {"a": [17, 18, 17, 18]}


def test_a_days_outage_among_regular_readings_is_not_zero():
    hours = long("2024-01-01T00", a=[1] * 24 * 20).filter(pl.col("time").dt.day() != 3)
    assert series(read(hours, **DAILY))["a"][1:4] == [24, None, 24]
    assert series(read(hours, **DAILY, absent="zero"))["a"][1:4] == [24, 0, 24]


def test_amounts_add_up_to_the_cent_and_refunds_stay():
    rows = pl.DataFrame({"time": steps("2024-01-01", 3).repeat(2), "y": [0.1, 0.2, 1234567.89, 0.02, 35.5, -200]})
    assert exact(read(rows, **DAILY)) == {"y": [0.3, 1234567.91, -164.5]}


def test_a_code_in_a_log_voids_its_step():
    rows = pl.DataFrame({"time": steps("2024-01-01", 3).repeat(2), "y": [1, 2, 3, -9999, 5, 6]})
    assert series(read(rows, **DAILY)) == {"y": [3, None, 11]}


@pytest.mark.parametrize(
    ("first", "last", "frequency", "expected"),
    [
        ("2021-01-01", "2024-07-04", "monthly", ("2021-01-01", "2024-07-01")),
        ("2021-01-20", "2024-07-01", "monthly", ("2021-02-01", "2024-07-01")),
        ("2024-01-01", "2024-03-01 11:00", "daily", ("2024-01-01", "2024-03-01")),
        ("2024-01-03", "2024-06-06", "weekly", ("2024-01-08", "2024-06-03")),
    ],
)
def test_a_step_that_the_log_covers_in_part_is_left_out(first, last, frequency, expected):
    log = events(*map(datetime.fromisoformat, (first, last)), 20_000)
    assert span(read(log, frequency=frequency, aggregate="sum"))[1:] == expected


def test_a_short_saturday_is_whole():
    log = events(datetime(2024, 1, 1), datetime(2024, 3, 3), 20_000)
    closes = pl.when(pl.col("time").dt.weekday() == 6).then(13).otherwise(20)
    assert span(read(log.filter(pl.col("time").dt.hour().is_between(8, closes)), **DAILY))[2] == "2024-03-03"


def test_rows_after_until_show_that_the_days_before_it_are_covered():
    log = pl.DataFrame({"time": [datetime(2024, 1, day, 9, day) for day in (1, 2, 4, 9)], "y": 1})
    assert series(read(log, **DAILY, until="2024-01-06")) == {"y": [1, 1, 0, 1, 0, 0]}
    assert series(read(log, **DAILY, until="2024-01-04 12:00")) == {"y": [1, 1, 0]}


def test_an_item_that_was_sold_before_since_is_zero_from_then():
    rows = pl.concat([long(a=[1] * 5, b=[2]), long("2024-01-04", b=[3], c=[4])])
    assert series(read(rows, **DAILY, since="2024-01-02")) == {"a": [1] * 4, "b": [0, 0, 3, 0], "c": [4, 0]}


def test_a_price_carries_on_over_days_without_a_sale_and_the_future_stays_empty():
    rows = (
        long(a=[2, 9, 9, 3, None, None]).with_columns(price=pl.Series([5, 0, 0, 4, 4, 3])).filter(pl.col("price") > 0)
    )
    reading = read(rows, **DAILY, future="price")
    assert (series(reading), series(reading, "price")) == ({"a": [2, 0, 0, 3]}, {"a": [5, 5, 5, 4, 4, 3]})


def sales_days(values):
    return long(a=values).filter(np.random.default_rng(0).random(len(values)) < 0.4)


def test_many_absent_rows_and_never_a_zero_is_a_question():
    rows = sales_days([3] * 100)
    assert "`absent`" in refusal(rows)
    zero, missing = (series(read(rows, absent=word))["a"] for word in ("zero", "missing"))
    assert zero == [value or 0 for value in missing] and None in missing
    assert series(again(read(rows, absent="zero"), rows))["a"] == zero


@pytest.mark.parametrize("values", [[0, 3, 1, 2] * 25, [1013, 1009, 1020, 1015] * 25, [-4, 3, -1, 2] * 25])
def test_gaps_among_zeros_or_far_from_zero_are_missing(values):
    assert None in series(read(sales_days(values)))["a"]


def test_the_empty_cells_of_a_pivot_table_can_be_zero(tmp_path):
    path = saved(tmp_path, "item,2024-01-01,2024-01-02,2024-01-03\na,1,,2\nb,,4,\n")
    assert series(read(path, absent="zero")) == {"a": [1, 0, 2], "b": [4, 0]}


def test_inspect_says_what_it_took_the_rows_to_mean(tmp_path, capsys):
    log = events(datetime(2024, 1, 1), datetime(2024, 3, 1, 11), 20_000)
    log.filter(pl.col("time").dt.weekday() < 7).write_csv(tmp_path / "log.csv")
    assert main(["inspect", str(tmp_path / "log.csv"), "--frequency", "daily", "--aggregate", "count"]) == 0
    shown = capsys.readouterr().out
    assert "Absent     a step without a row is zero" in shown
    assert "Closed     Sundays: never a row" in shown
    assert "Last step  2024-02-29, taken as whole; every forecast starts at 2024-03-01" in shown
    assert "Left out the step 2024-03-01, which the data covers only in part" in shown


@pytest.mark.parametrize("spelling", [None, "%F %T", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%FT%T%.3f"])
@pytest.mark.parametrize(("frequency", "every"), [("daily", "1d"), ("15min", "15m")])
def test_a_long_log_adds_up_as_a_group_by_does(spelling, frequency, every):
    log = events(datetime(2024, 1, 1), datetime(2024, 1, 21), 60_000).sample(fraction=1, shuffle=True, seed=0)
    expected = log.group_by(pl.col("time").dt.truncate(every)).len().sort("time")["len"].to_list()
    written = log.with_columns(pl.col("time").dt.to_string(spelling)) if spelling else log
    assert series(read(written, frequency=frequency, aggregate="sum"))["y"][1:-1] == expected[1:-1]
