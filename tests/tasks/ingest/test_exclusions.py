"""Periods that `exclude` marks as unobserved."""

from datetime import date

import polars as pl
import pytest
from readings import long, read, refusal, saved, series

import nightcast

ROWS = long(a=range(1, 7), b=range(1, 7))


@pytest.mark.parametrize(
    ("exclude", "a", "b"),
    [
        ("2024-01-02..2024-01-03", [1, None, None, 4, 5, 6], None),
        ([date(2024, 1, 2), "2024-01-06.."], [1, None, 3, 4, 5, None], None),
        ("..2024-01-02", [3, 4, 5, 6], None),
        ({"series": "b", "since": "2024-01-05"}, [1, 2, 3, 4, 5, 6], [1, 2, 3, 4, None, None]),
    ],
)
def test_periods_in_the_settings(exclude, a, b):
    assert series(read(ROWS, exclude=exclude)) == {"a": a, "b": b or a}


def test_a_date_takes_in_all_its_hours_and_the_week_around_it():
    assert series(read(long("2024-01-01T00", a=[1] * 72), exclude="2024-01-02"))["a"].count(None) == 24
    weeks = read(long(a=[1] * 21), frequency="weekly", aggregate="sum", exclude="2024-01-10")
    assert series(weeks) == {"a": [7, None, 7]}


def test_a_file_names_series_by_some_of_their_id_columns(tmp_path):
    rows = pl.concat(ROWS.rename({"series_id": "item"}).with_columns(store=pl.lit(store)) for store in "12")
    path = saved(
        tmp_path, "Store;Item;From;To;Why\n1;;13.01.2023;02.01.2024;refit\n2;b;04.01.2024;04.01.2024;sold out\n"
    )
    found = series(read(rows, id=["store", "item"], exclude=path))
    assert found == {"1/a": [3, 4, 5, 6], "1/b": [3, 4, 5, 6], "2/a": [1, 2, 3, 4, 5, 6], "2/b": [1, 2, 3, None, 5, 6]}


@pytest.mark.parametrize(
    ("exclude", "words"),
    [
        ({"series": "c", "since": "2024-01-02"}, "no series"),
        ("2024-01-05..2024-01-02", "before it starts"),
        ("2024-13-45", "'exclude' cannot be"),
        ("2020-01-01..", "leaves none"),
        ("lockdown.csv", "lockdown.csv"),
    ],
)
def test_mistakes_are_named(exclude, words):
    assert words in refusal(ROWS, exclude=exclude)


def test_a_stock_out_does_not_drag_the_forecast_down(tmp_path):
    long(a=[50, 52, 48] * 30 + [0] * 10).write_csv(tmp_path / "sales.csv")
    saved(tmp_path, "start,end\n2024-03-31,2024-04-09\n", "out.csv")
    config = saved(tmp_path, "data: sales.csv\nexclude: out.csv\nhorizon: 3\npreset: instant\n", "shop.yaml")
    nightcast.fit(config).save(tmp_path / "model")
    table = nightcast.load(tmp_path / "model").predict(tmp_path / "sales.csv")
    assert table["forecast"].is_between(45, 55).all() and table["time"][0].date() == date(2024, 4, 10)


@pytest.mark.parametrize(
    ("period", "days"),
    [
        ("2024", 366),
        ("2024-Q2", 91),
        ("2024-03..2024-05", 92),
        ("202402", 29),
        ("02/2024", 29),
        ("Feb 2024..Feb 2024", 29),
        ("2024-W10", 7),
        ("20240229..20240301", 2),
        ("28 Feb 2024..29 Feb 2024", 2),
    ],
)
def test_a_bare_year_quarter_month_or_week_is_the_whole_of_it(period, days):
    rows = long("2023-12-01", a=[1] * 500)
    first, _, last = period.partition("..")
    ends = {"since": first, "until": last or first}
    assert series(read(rows, exclude=ends if "Feb" in period else period))["a"].count(None) == days
    assert len(series(read(rows, **ends))["a"]) == days


def test_day_first_holds_for_the_settings_too():
    found = series(read(long(a=range(1, 41)), since="03/01/2024", until="05/01/2024", day_first=True))
    assert found == {"a": [3, 4, 5]}
    assert series(read(ROWS, exclude="02.01.2024..03.01.2024", day_first=True))["a"] == [1, None, None, 4, 5, 6]


def test_a_slash_in_a_label_is_part_of_it(tmp_path):
    bands = long(**{"AC": [1, 2, 3], "AC/DC": [1, 2, 3]})
    assert series(read(bands, exclude={"series": "AC", "until": "2024-01-01"})) == {"AC": [2, 3], "AC/DC": [1, 2, 3]}
    rows = long(**{"1/2 inch": [1, 2, 3], "tap": [1, 2, 3]}).rename({"series_id": "item"}).with_columns(store=7)
    path = saved(tmp_path, "item,date\n1/2 inch,2024-01-02\nsink,2024-01-02\n")
    reading = read(rows, id=["store", "item"], exclude=path)
    assert series(reading) == {"7/1/2 inch": [1, None, 3], "7/tap": [1, 2, 3]}
    assert [note.text for note in reading.notes if note.warning] == ["`exclude` names 'sink', which is no series."]
