"""Actuals that fell far outside their own forecast's interval. The series are simulated."""

import numpy as np
import polars as pl
import pytest
from nights import BASELINE, Site, counts, day, write_counts

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.tasks.nightly import alerts


def test_a_night_lists_them_by_size_in_a_table_its_page_and_a_notice(tmp_path, prefect_api, notices, browser):
    names = ["=spike()", "<b>dip</b>", "zero", "late", *(f"s{row}" for row in range(20))]
    site = Site(tmp_path, models=BASELINE, notify="custom-webhook/ops", out="out", backtest_series=5)
    values = counts()
    values[:4] = counts(4, seed=1) + np.array([[2000], [900], [50], [300]])
    values[:4, 100] = 90_000, 60, 0, np.nan
    write_counts(site.data, values, names)
    site.run(100)
    issued = site.forecast().group_by("series_id").first()
    notices.clear()
    night = site.run(101)

    table = pl.read_csv(tmp_path / "out" / "alerts.csv")
    assert table.select("series_id", "time", "kind", "actual").rows() == [
        ("'=spike()", day(100), "high", 90_000),
        ("<b>dip</b>", day(100), "low", 60),
        ("zero", day(100), "zero", 0),
    ]
    assert table.row(2)[4:7] == issued.filter(series_id="zero").select("forecast", "q10", "q90").row(0)
    assert (night.counts["alerts"], night.counts["judged"]) == (3, 23)
    assert "3 of 23" in (body := next(one["body"] for one in notices if one["subject"].endswith("alerts")))
    assert f"'=spike()' on {day(100)}: 90,000" in body
    page = browser.new_page()
    page.goto((site.root / "current" / "report.html").as_uri())
    assert page.locator("#alerts td:first-child").all_inner_texts() == names[:3]
    page.close()

    values[0, 100], values[3, 100] = 91_000, 20_000  # One is revised, and the other comes late.
    write_counts(site.data, values, names)
    assert [(alert.series_id, alert.time) for alert in site.run(102).alerts] == [("late", day(100))]


@pytest.mark.parametrize(
    ("history", "low", "high", "actual", "kinds"),
    [
        ([0, 0, 1, 0], 0, 0, 3, []),  # A rare sale.
        ([0, 0, 1, 0], 0, 0, 500, ["high"]),
        ([9, 0, 12, 8], 5, 14, 0, []),
        ([900, 800, 900, 850, 870, 0, 0], 800, 950, 0, ["zero"]),  # A shop that is shut only at weekends.
        ([9, 7, 12, 8], 5, 14, 0, ["zero"]),
        ([-2.5, 1, 3, 2], -1, 4, -3, []),
        ([-2.5, 1, 3, 2], -1, 4, -30, ["low"]),
        ([7.5] * 4, 7.5, 7.5, 7.5, []),
    ],
)
def test_what_counts_as_far(history, low, high, actual, kinds):
    panel = Panel.from_matrix(Grid("day"), ["a"], np.array([history * 7], float)[:, :28])
    forecast = pl.LazyFrame({"series_id": "a", "time": 0, "forecast": (low + high) / 2, "q10": low, "q90": high})
    rows = alerts.with_interval(forecast).collect().with_columns(row=0, position=28, actual=float(actual))
    assert alerts.judge(rows, panel, 5)["kind"].to_list() == kinds


def test_a_lone_quantile_makes_an_interval_with_the_forecast():
    forecast = pl.LazyFrame({"series_id": "a", "time": 0, "forecast": 5.0, "q95": 9.0, "q50": 5.0})
    assert alerts.with_interval(forecast.drop("q50")).collect().select("low", "high").row(0) == (5, 9)
    assert alerts.with_interval(forecast.drop("q95")) is None
