import polars as pl
import pytest
from readings import again, long, read, refusal, saved, series, steps

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks import ingest
from nightcast.tasks.ingest.stage import input_files


def test_an_undeclared_column_is_ignored():
    reading = read(long(a=[1, 2, None]).with_columns(price=9.0))
    assert (reading.panel.past, reading.panel.future, series(reading)) == ({}, {}, {"a": [1, 2, None]})
    assert "Ignored the column 'price'." in [note.text for note in reading.notes]


def test_rows_ahead_extend_future_covariates_but_not_the_history():
    frame = long(a=[1, 2, 3, None, None], idle=[1, None, None, None, None]).with_columns(price=pl.int_range(10))
    reading = read(frame, future="price")
    assert series(reading) == {"a": [1, 2, 3], "idle": [1, None, None]}
    assert series(reading, "price") == {"a": [0, 1, 2, 3, 4], "idle": [5, 6, 7, 8, 9]}


def test_until_hides_all_but_the_future_covariates():
    frame = long(a=[1, 2, 3, 4]).with_columns(price=pl.col("y") * 10, rain=pl.col("y") * 100)
    reading = read(frame, future="price", past="rain", until="2024-01-02")
    assert [series(reading, name)["a"] for name in (None, "rain", "price")] == [[1, 2], [100, 200], [10, 20, 30, 40]]


def test_a_category_becomes_a_column_per_level():
    reading = read(long(a=[1, 2, 3]).with_columns(wind=pl.Series(["N", "NA", "E"])), past="wind")
    assert {name: series(reading, name)["a"] for name in reading.panel.past} == {
        "wind=E": [0, None, 1],
        "wind=N": [1, None, 0],
    }


def test_static_numbers_and_labels_keep_their_kind_in_newer_data(tmp_path):
    path = saved(tmp_path, "series_id,time,y,area,zip\na,1,1,2.5,007\na,2,1,,007\nb,1,1,,120\nb,2,1,,120\n")
    reading = read(path, static=["area", "zip"])
    assert (reading.panel.static["area"][0], reading.panel.static["zip"].tolist()) == (2.5, ["007", "120"])
    newer = again(reading, long(b=[1, 2]).with_columns(area=1, zip=120))
    assert newer.panel.static["zip"].tolist() == ["120"]
    assert "both 1.0 and 2.0 for the series 'a'" in refusal(long(a=[1, 2]).with_columns(v="y"), static="v")


def test_joins_by_series_by_time_and_by_both(tmp_path):
    frame = long(a=[1, 2], b=[3, 4]).rename({"series_id": "shop"})
    joins = [
        saved(tmp_path, "Shop,region\nb,south\nz,west\n", "shops.csv"),
        saved(tmp_path, "day;temp\n02.01.2024;1,5\n01.01.2024;-9999\n03.01.2024;7,0\n", "weather.csv"),
        {"data": saved(tmp_path, "code,date,price\nb,2024-01-02,8\nb,2024-01-03,9\n", "prices.csv"), "id": "code"},
    ]
    settings = {"id": "shop", "join": joins, "static": "region", "past": "temp", "future": "price", "horizon": 1}
    reading = ingest.read(Config(**settings), frame)
    assert reading.panel.static["region"].tolist() == [None, "south"]
    assert series(reading, "temp") == {"a": [None, 1.5], "b": [None, 1.5]}
    assert series(reading, "price") == {"a": [None] * 3, "b": [None, 8, 9]}
    assert series(reading) == {"a": [1, 2], "b": [3, 4]}
    assert len(input_files(Config(**settings, data=joins[0]))) == 4


def test_a_days_past_value_shows_only_once_the_day_is_over(tmp_path):
    daily = saved(tmp_path, "date,mean,plan\n2024-01-01,10,1\n2024-01-02,20,2\n")
    reading = read(long("2024-01-01T00", a=range(48)), join=daily, past="mean", future="plan")
    assert series(reading, "mean")["a"] == [None] * 23 + [10] * 24 + [20]
    assert series(reading, "plan")["a"][:48] == [1] * 24 + [2] * 24


def test_a_finer_file_is_averaged(tmp_path):
    pl.DataFrame({"time": steps("2024-01-01T00", 48), "temp": [1.0, 3.0] * 24}).write_parquet(tmp_path / "w.parquet")
    assert series(read(long(a=[1, 2]), join=tmp_path / "w.parquet", past="temp"), "temp") == {"a": [2, 2]}


@pytest.mark.parametrize(("first", "expected"), [(1, [4, 11, 18]), (6, [None, 4, 11]), (7, [4, 11, 18])])
def test_a_weeks_past_value_never_holds_days_after_its_end(tmp_path, first, expected):
    """Weeks labelled by their Monday, by a Saturday and by their Sunday."""
    daily = saved(tmp_path, "date,day\n" + "".join(f"2024-01-{day:02},{day}\n" for day in range(1, 29)))
    weekly = pl.DataFrame({"date": [f"2024-01-{first + 7 * week:02}" for week in range(3)], "y": [1, 2, 3]})
    assert list(series(read(weekly, join=daily, past="day"), "day").values()) == [expected]


def test_a_column_per_date_takes_covariates_too(tmp_path):
    path = saved(tmp_path, "Page,topic,2024-01-01,2024-01-02\nb,art,1,2\na,law,,4\n")
    reading = read(
        path, static="topic", past="t", join=saved(tmp_path, "date,t\n2024-01-01,5\n2024-01-02,6\n", "t.csv")
    )
    assert (series(reading, "t"), reading.panel.static["topic"].tolist()) == ({"a": [6], "b": [5, 6]}, ["law", "art"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("date,tmp\n2024-01-01,1\n2024-01-02,1\n", "Did you mean 'tmp'"),
        ("date,temp\n2024-01-01,1\n2024-01-01,2\n2024-01-02,1\n", "temp is both 1 and 2 at 2024-01-01"),
        ("series_id,date,temp\nz,2024-01-01,1\nz,2024-01-02,1\n", "names none of the series"),
        ("date,temp\n2014-01-01,1\n2014-01-02,1\n", "at any of the data's times"),
    ],
)
def test_a_join_that_cannot_work_is_refused(tmp_path, content, words):
    assert words in refusal(long(a=[1, 2]), join=saved(tmp_path, content), past="temp")


def test_holidays_reach_past_the_end():
    days = ingest.read(Config(holidays="kr", horizon=4), long("2024-02-27", a=[1, 2]))
    assert series(days, "holiday") == {"a": [0, 0, 0, 1, 0, 0]}  # The 1st of March.
    months = ingest.read(Config(holidays="DE", horizon=1), long("2023-10", a=[1, 2]))
    assert series(months, "holiday") == {"a": [1, 0, 2]}
    assert "country's code" in refusal(long(a=[1, 2]), holidays="Atlantis")


@pytest.mark.parametrize("place", ["DE-Augsburg", "de-augsburg"])
def test_a_region_whose_name_is_no_code(place):
    assert series(read(long("2024-08-07", a=[1, 2, 3]), holidays=place), "holiday")["a"][:3] == [0, 1, 0]


def test_a_joined_file_keeps_its_own_decimal_mark(tmp_path):
    sales = saved(tmp_path, "series_id;time;y\na;2024-01-01;1,5\na;2024-01-02;2\nb;2024-01-01;3\nb;2024-01-02;4\n")
    join = {"data": saved(tmp_path, "series_id,size\na,1.250\nb,12.5\n", "sizes.csv"), "decimal": "."}
    assert read(sales, decimal=",", static="size", join=join).panel.static["size"].tolist() == [1.25, 12.5]
