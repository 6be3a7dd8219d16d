from datetime import datetime

import polars as pl
import pytest

from nightcast.cli import main

PAGES = ['A,_"B"_2017-01-01_en.wikipedia.org_desktop_all-agents', "東京_ja.wikipedia.org_all-access_spider"]
KEYS = [(f"{PAGES[1]}_2017-09-14", "00012e45"), (f"{PAGES[0]}_2017-09-13", "007"), (f"{PAGES[0]}_2017-09-14", "ff")]


@pytest.fixture
def submit(tmp_path):
    days = [datetime(2017, 9, 13), datetime(2017, 9, 14)]
    forecast = {
        "series_id": [page for page in PAGES for _ in days],
        "time": days * 2,
        "forecast": [0.49, 2.5, 7.0, -3.0],
    }
    pl.DataFrame(forecast).write_parquet(tmp_path / "forecast.parquet")

    def run(keys, *flags, columns=("Page", "Id")):
        pl.DataFrame(keys, list(columns), orient="row").write_csv(tmp_path / "key[2].csv")
        return main(
            ["submission", str(tmp_path), str(tmp_path / "key[2].csv"), "--out", str(tmp_path / "s.csv"), *flags]
        )

    return run


def test_visits_are_whole_and_follow_the_key_files_order(submit, tmp_path):
    assert submit(KEYS) == 0
    assert (tmp_path / "s.csv").read_text() == "Id,Visits\n00012e45,0\n007,0\nff,3\n"


def test_pages_that_were_not_forecast_get_zero_on_request(submit, tmp_path):
    assert submit([(f"{PAGES[1]}_2017-09-13", "a"), ("Other_2017-09-13", "b")], "--unknown-as-zero") == 0
    assert (tmp_path / "s.csv").read_text() == "Id,Visits\na,7\nb,0\n"


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (("Other_2017-09-13", "a"), "such as 'Other'"),
        ((f"{PAGES[0]}_2017-09-15", "a"), "--gap and --horizon"),
        (("short", "a"), "Line 5 "),
        ((f"{PAGES[0]}_2017-09-13", None), "needs an Id"),
    ],
)
def test_a_key_without_a_forecast_stops_the_submission(submit, tmp_path, capsys, key, words):
    assert submit([*KEYS, key]) == 1
    assert words in capsys.readouterr().err
    assert not (tmp_path / "s.csv").exists()


def test_wrong_files_are_refused(submit, tmp_path, capsys):
    assert submit(KEYS, columns=("Id", "Visits")) == 1
    assert submit(KEYS, "--out", str(tmp_path / "key[2].csv")) == 1
    errors = capsys.readouterr().err
    assert "needs the columns Page and Id" in errors
    assert "would overwrite" in errors
