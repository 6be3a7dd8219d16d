"""Small inputs that would cost gigabytes. Each is read or refused without that."""

import gzip
import zipfile

import pytest
import xlsxwriter
from readings import long, read, refusal, saved, series

import nightcast
from nightcast.data_contracts.settings.loading import load_config

ROWS = [["date", "y"], *([f"2024-01-0{day}", day] for day in range(1, 6))]


def workbook(folder, stray):
    with xlsxwriter.Workbook(folder / "book.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(ROWS):
            sheet.write_row(index, 0, row)
        sheet.write(stray, "x")
    return folder / "book.xlsx"


@pytest.mark.parametrize("stray", ["C1048576", "XFD1048576", "XFD500"])
def test_a_stray_cell_far_down_is_named(tmp_path, stray):
    assert "stray cell" in refusal(workbook(tmp_path, stray))


@pytest.mark.parametrize("stray", ["XFD1", "XFD3", "A900000"])
def test_a_stray_cell_that_costs_little_is_ignored(tmp_path, stray):
    assert series(read(workbook(tmp_path, stray))) == {"y": [1, 2, 3, 4, 5]}


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in range(1, 30)),
        "data: " + "[" * 5000 + "]" * 5000,
        "data: &a [*a]",
    ],
    ids=["aliases", "deep", "endless"],
)
def test_yaml_that_expands_or_nests_without_end(tmp_path, text):
    with pytest.raises(nightcast.NightcastError, match=r"past the limit|nesting depth"):
        load_config(saved(tmp_path, text, "config.yaml"))


def test_millions_of_columns(tmp_path):
    (tmp_path / "wide.csv.gz").write_bytes(gzip.compress(b"a," * 4_000_000 + b"\n"))
    assert "4,000,000 columns" in refusal(tmp_path / "wide.csv.gz")


def test_a_file_that_expands_a_thousandfold(tmp_path):
    content = b"date,y\n" + b"2024-01-01,1\n" * 3_000_000
    (tmp_path / "data.csv.gz").write_bytes(gzip.compress(content))
    with zipfile.ZipFile(tmp_path / "data.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data.csv", content)
    assert all("expands to over" in refusal(tmp_path / name) for name in ("data.csv.gz", "data.zip"))


def test_a_lookback_far_past_the_data():
    with pytest.raises(nightcast.NightcastError, match=r"lookback.*50,000"):
        nightcast.fit(long(a=range(60)), 7, models=[{"name": "nbeats", "options": {"lookback": 100_000}}])
