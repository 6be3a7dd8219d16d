from pathlib import Path

import polars as pl
import pytest
from guides import follow

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def folder(real_data, prefect_api, tmp_path, monkeypatch):
    for name in ("tiny_m5.csv.gz", "rossmann_days.derived.csv.gz"):
        (tmp_path / name).symlink_to((real_data / "retail" / name).resolve())
    monkeypatch.chdir(tmp_path)


def test_from_item_sales_to_store_totals_and_order_quantities(capsys):
    made = follow("docs/totals.md", capsys)
    stores, orders = pl.read_csv("stores.csv"), pl.read_csv("orders.csv")
    assert len(stores) == 10 * 4 and stores["mean"].sum() == pytest.approx(orders["mean"].sum())
    assert made["departments"]["mean"].sum() == pytest.approx(stores["mean"].sum())
    assert 1.2 < orders["q95"].sum() / orders["mean"].sum() < 2
    assert 0.25 < made["busy_weekends"] / stores.filter(store_id="CA_1")["mean"].sum() < 0.45


def test_a_planner_looks_up_a_store_and_tries_a_promotion(capsys):
    made = follow("docs/planner.md", capsys)
    assert len(pl.read_excel("plan.xlsx")) == 1115 * 28 and Path("why.html").exists()
    why, parts = made["why"], ["level", "trend", "weekly season", "yearly season", "Open", "Promo", "other"]
    assert why.columns == ["time", *parts, "forecast"] and why["Promo"].max() > 500
    assert 1.005 < made["promoted"] / made["planned"] < 1.2


def test_a_data_scientist_tests_it_their_way(capsys):
    made = follow("docs/backtests.md", capsys)
    assert len(made["by_step"]) == 12 and len(made["worst"]) == 300 and Path("report.html").exists()
    errors = dict(made["own"].group_by("model").agg(pl.mean("error")).iter_rows())
    assert made["own"]["cutoff"].n_unique() == 2 and errors["ensemble"] < errors["seasonal-naive"]
