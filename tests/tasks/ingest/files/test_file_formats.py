"""Workbooks, archives, folders and frames."""

import zipfile

import polars as pl
import pytest
from readings import long, read, refusal, saved, series


def test_a_workbook_keeps_small_numbers(tmp_path):
    long(a=[1.234567e-5, 0, -2.5e-12]).write_excel(tmp_path / "rates.xlsx")
    assert series(read(tmp_path / "rates.xlsx")) == {"a": [1.234567e-5, 0, -2.5e-12]}


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.json", "a.tsf", "a.zip", "a.csv.gz", "a.feather"])
def test_a_damaged_file_is_named(tmp_path, name):
    assert name in refusal(saved(tmp_path, "not what its name says", name))


def test_a_folder_or_an_archive_with_a_file_per_series_or_per_period(tmp_path):
    for name in ("north", "south"):
        saved(tmp_path / "sites", f"date,v\n2024-01-01,{len(name)}\n2024-01-02,{ord(name[0])}\n", f"{name}.csv")
    saved(tmp_path / "sites", "notes", "README.txt")
    assert series(read(tmp_path / "sites")) == {"north": [5, 110], "south": [5, 115]}
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        archive.writestr("1.csv", "Page,2024-01-01,2024-01-02\na,1,2\n")
        archive.writestr("2.csv", "Page,2024-01-03,2024-01-04\nb,5,6\na,3,4\n")
    assert series(read(tmp_path / "days.zip")) == {"a": [1, 2, 3, 4], "b": [5, 6]}


def test_files_of_different_formats_in_one_folder(tmp_path):
    frame = long(a=range(6), b=range(6))
    frame[::2].write_parquet(tmp_path / "even.parquet")
    frame[1::2].with_columns(pl.col("time").dt.date()).write_csv(tmp_path / "odd.csv")
    assert series(read(tmp_path)) == series(read(frame))


def test_a_partitioned_folder(tmp_path):
    frame = long(**{"007": [1, 2], "a b": [3, 4]})
    frame.to_pandas().to_parquet(tmp_path / "parts", partition_cols=["series_id"])
    assert series(read(tmp_path / "parts")) == series(read(frame))


def test_a_pandas_index_gives_the_time():
    frame = long(a=[1, 2, 3]).to_pandas().set_index("time").rename_axis(None)
    assert series(read(frame["y"])) == series(read(frame[["y"]].to_period("D"))) == {"y": [1, 2, 3]}
    assert "Polars, pandas or Arrow" in refusal([1, 2, 3])
