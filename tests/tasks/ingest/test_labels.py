"""Id columns keep their names and their types in what is written."""

from datetime import date

import polars as pl
import pytest
from samples import long_frame, weekly_counts

import nightcast


def rows_with(name, labels):
    rows = long_frame(weekly_counts(2, 30)).drop("series_id")
    return rows.with_columns(labels.gather([0] * 30 + [1] * 30).alias(name))


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series([2, 10], dtype=pl.UInt8),
        pl.Series([2**60 + 1, 2**60 + 2]),
        pl.Series([1.0, 2.5]),
        pl.Series([True, False]),
        pl.Series(["1", "2"]),
        pl.Series(["a/b", "서울"], dtype=pl.Categorical),
        pl.Series(["low", "high"], dtype=pl.Enum(["low", "middle", "high"])),
        pl.Series([date(2020, 1, 1), date(2021, 1, 1)]),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_a_frames_ids_join_with_its_forecast(labels):
    rows = rows_with("Shop", labels)
    forecaster = nightcast.fit(rows, 1, models=["naive"], id="shop", time="time")
    for table in (forecaster.predict(), forecaster.predict(by="shop"), forecaster.sample(paths=1)):
        assert table["Shop"].dtype == labels.dtype and len(table.join(rows[29::30], on="Shop")) == 2


@pytest.mark.parametrize(("labels", "kind"), [(["7", "12"], pl.Int64), (["007", "12"], pl.String)])
def test_a_files_ids_are_numbers_only_if_nothing_is_lost(tmp_path, labels, kind):
    rows_with("store", pl.Series(labels)).write_csv(file := tmp_path / "sales.csv")
    forecaster = nightcast.fit(file, 1, models=["naive"], id="store", out=tmp_path / "run")
    assert pl.read_parquet(tmp_path / "run/backtest.parquet")["store"].dtype == kind
    rows_with("store", pl.Series(["3", "4"])).write_csv(file)
    assert forecaster.predict(file)["store"].dtype == kind
    rows_with("store", pl.Series(["3", "A4"])).write_csv(file)
    assert forecaster.predict(file)["store"].to_list() == ["3", "A4"]


def test_an_id_with_the_name_of_one_of_our_columns_gains_an_underscore():
    table = nightcast.fit(rows_with("forecast", pl.Series(["a", "b"])), 1, models=["naive"], id="forecast").predict()
    assert table["forecast_"].to_list() == ["a", "b"] and table["forecast"].dtype == pl.Float64


def test_a_row_of_units_leaves_the_ids_numbers(tmp_path):
    header, *lines = rows_with("store", pl.Series([7, 12])).write_csv().splitlines()
    (tmp_path / "sales.csv").write_text("\n".join([header, ",kg,no.", *lines]))
    assert nightcast.fit(tmp_path / "sales.csv", 1, models=["naive"], id="store").predict()["store"].to_list() == [
        12,
        7,
    ]
