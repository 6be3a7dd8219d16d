import numpy as np
import polars as pl
import pytest
from pages import KOREAN, LONG, find, open_page
from samples import long_frame, weekly_counts

import nightcast
from nightcast.cli import main
from nightcast.tasks.report import explorer

NAMES = [KOREAN, LONG, "Empty", *(f"Page_{n}_en.wikipedia.org_all-access_spider" for n in range(809))]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, values = tmp_path_factory.mktemp("explorer") / "run", weekly_counts(812, 70)
    values[2] = np.nan
    rows = long_frame(values, NAMES).rename({"y": "views"})
    return folder, nightcast.fit(rows, 7, models=["seasonal-naive"], totals=[[], "language"], out=folder), values


@pytest.mark.parametrize("width", [1280, 390])
def test_any_of_812_series_is_found_with_its_numbers(run, browser, width):
    folder, forecaster, values = run
    page, forecast = open_page(browser, (folder / "report.html").as_uri(), width), forecaster.predict()
    assert page.inner_text(".count") == "816 found" and "daily series of 'views'" in page.inner_text("header")
    for words, name in (("very LONG", LONG), ("page_407 spider", NAMES[410]), ("종로구", KOREAN)):
        header, *rows = find(page, words, name)
        own = forecast.filter(series_id=name)
        assert header == ["time", "forecast", "q10", "q90", "mean"] and rows[0][0] == "2024-03-11"
        assert [[float(cell) for cell in row[1:4]] for row in rows] == own[header[1:4]].to_numpy().tolist()

    plot = page.locator(".plot .u-over")
    (plot.tap if width < 500 else plot.hover)(position={"x": 100, "y": 50})
    time = page.locator(".plot .u-value").get_by_text("2024-02").inner_text()
    assert page.locator(".plot .u-value").nth(1).inner_text() == f"{values[0, 30 + int(time[-2:])]:.0f}"
    assert len(find(page, "language=ko", "language=ko")) == 8


def test_the_table_sorts_and_names_the_series_with_a_fallback(run, browser):
    page = open_page(browser, (run[0] / "report.html").as_uri(), 1280)
    errors = run[1].errors.sort("error")["series_id"]
    for column, first in (("error", errors[-1]), ("error", errors[0]), ("fallback", "Empty")):
        page.click(f"[data-sort={column}]")
        page.locator(".found tr:first-child").get_by_text(first, exact=True).click()
    page.get_by_text("Fallback for no observations: no forecast").wait_for()
    assert not page.errors


def test_a_file_that_cannot_hold_all_keeps_the_largest_and_says_how_to_reach_the_rest(
    run, browser, monkeypatch, tmp_path
):
    monkeypatch.setattr(explorer, "MAX_BYTES", 40_000)
    monkeypatch.setattr(explorer, "BLOCK", 100)
    run[1].report(tmp_path / "report.html")
    page = open_page(browser, (tmp_path / "report.html").as_uri(), 1280)
    assert "of 816 series" in page.inner_text(".in-file") and "nightcast serve" in page.inner_text(".in-file")
    assert page.locator(".found button").first.inner_text() == "total" and page.locator("main a").count() == 0
    page.get_by_role("button", name="Worst").click()
    page.locator(".name").get_by_text(run[1].errors.sort("error")[-1, "series_id"], exact=True).wait_for()


def test_show_prints_one_series(run, capsys):
    assert main(["show", str(run[0]), "종로구"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith(KOREAN) and f"Last value  {run[2][0, -1]:.0f}, at 2024-03-10" in printed
    assert printed.splitlines()[-1].split()[:2] == ["2024-03-17", f"{run[2][0, -1]:.0f}"]
    assert main(["show", str(run[0]), "Empty"]) == 0 and "no observations" in capsys.readouterr().out
    assert main(["show", str(run[0]), "page_40"]) == 1 and "There is no series 'page_40'" in capsys.readouterr().err


def test_a_notebook_shows_a_plot_and_a_summary(run, browser):
    forecaster, page = run[1], browser.new_page()
    page.set_content(forecaster.plot("종로")._repr_html_())
    page.frame_locator("iframe").locator("canvas").wait_for()
    assert page.frame_locator("iframe").locator(".name").inner_text() == KOREAN
    assert (
        repr(forecaster).startswith("A forecaster of 7 daily steps.\nIn the backtest") and len(repr(forecaster)) < 999
    )
    with pytest.raises(nightcast.NightcastError, match=r"no setting 'h'\. Did you mean 'horizon'"):
        nightcast.fit(long_frame(weekly_counts()), h=7)
    with pytest.raises(nightcast.NightcastError, match="A loaded model keeps no `report`"):
        nightcast.load(run[0]).report()


def test_the_report_owns_up_to_a_short_backtest_and_a_narrow_interval(browser, tmp_path):
    """A trend turns sharply in the last fold. The naive forecast is the better baseline."""
    values = np.r_[100 + np.arange(18.0), 118 - 9 * np.arange(6.0)] + np.random.default_rng(0).normal(0, 0.1, 24)
    forecaster = nightcast.fit(long_frame(values[None]), 12, preset="instant", quantiles=[0.025, 0.975])
    forecaster.report(tmp_path / "report.html")
    page = open_page(browser, (tmp_path / "report.html").as_uri(), 390)
    assert "too short to tell that from chance. Only 6 of the 12 steps" in page.inner_text("#evidence")
    assert "The 95% interval held" in page.inner_text(".warning")
    rival = "season" if "seasonal naive" in page.inner_text("h1") else "value"
    assert f"of repeating the last {rival}" in page.inner_text(".tiles")


def test_segments_count_each_series_once_and_cover_numbers_and_many_levels():
    number = pl.col("series_id").str.slice(1).cast(int)
    rows = long_frame(weekly_counts(60, 300)).with_columns(area=number * 1.5, town=pl.format("t{}", number // 2))
    found = nightcast.fit(rows, 3, models=["naive"], static=["area", "town"]).training.evaluation.by_segment
    sizes = pl.DataFrame(found).group_by("by").agg(pl.sum("series"), pl.len()).sort("by")
    assert sizes.rows() == [("area", 60, 4), ("size", 60, 4), ("town", 60, 25)]
