"""What a released version stored still opens, and means the same. The files in formats/ are never rewritten."""

import json
import shutil
import tarfile
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nightcast
from nightcast.cli import main
from nightcast.tasks.nightly.store import Store

FORMAT_1 = Path(__file__).parent / "formats" / "1"


def test_a_model_of_format_1_forecasts_as_it_did():
    """It was trained on simulated data."""
    forecast = nightcast.load(FORMAT_1 / "model").predict(FORMAT_1 / "history.parquet")
    assert_frame_equal(forecast.drop("mean"), pl.read_parquet(FORMAT_1 / "forecast.parquet"), rel_tol=1e-3)


def test_a_store_of_format_1_rebuilds_each_version():
    store = Store(FORMAT_1 / "store")
    first, second = (store.rebuild(number).window(slice(None), np.zeros(2, int), 4) for number in (1, 2))
    np.testing.assert_array_equal(first, [[1, 2, 3, np.nan], [4, np.nan, 6, np.nan]])
    np.testing.assert_array_equal(second, [[1, 2, 30, 7], [4, np.nan, 6, 8]])


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A run's folder, a home with two nights and the copies of the second, all from three simulated series."""
    with tarfile.open(FORMAT_1 / "shop.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_runs_folder_forecasts_as_it_did_and_gives_way_to_a_new_run(shop, prefect_api):
    before = pl.read_parquet("run/forecast.parquet")
    assert main(["predict", "run", "sales.csv", "--out", "again.parquet"]) == 0
    assert_frame_equal(pl.read_parquet("again.parquet").drop("mean"), before, abs_tol=1)
    assert main(["run", "run/config.yaml", "--data", "sales.csv", "--models", "naive", "--out", "run"]) == 0
    assert list(nightcast.load("run").ensemble.members) == ["naive"]
    assert [path.name for path in Path("run/model").glob("member-*")] == ["member-0-0"]
    assert pl.read_parquet("run/.nightcast-0.1/forecast.parquet").equals(before)


def test_a_saved_model_can_be_saved_over(shop):
    shutil.copytree(FORMAT_1 / "model", "saved")
    nightcast.load("run").save("saved")
    assert nightcast.load("saved").config.name == "shop"


def test_a_nightly_home_goes_on_to_another_night(shop, prefect_api, monkeypatch, capsys):
    monkeypatch.setenv("NIGHTCAST_HOME", str(shop / "home"))
    published = pl.read_parquet("home/nightly/shop/current/forecast.parquet")
    champion = nightcast.load("home/nightly/shop/current")
    assert_frame_equal(champion.predict("sales.csv", until="2024-04-10").drop("mean"), published, abs_tol=1)
    for day in ("2024-04-11", "2024-04-12"):
        assert main(["nightly", "shop.yaml", "--as-of", day]) == 0
    capsys.readouterr()
    assert main(["status", "shop.yaml", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert [night["training"] for night in facts["nights"]] == ["full", "warm", "warm"]
    assert (facts["trouble"], facts["nights"][0]["live"]["points"]) == ([], 6)
    assert pl.read_parquet("copies/forecast.parquet")["time"].min() == datetime(2024, 4, 12)
    assert main(["rollback", "shop.yaml"]) == 0
