import numpy as np
import polars as pl
import pytest

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import seasons
from nightcast.models.statistics import find_season, history_features
from nightcast.tasks.datasets.page_names import page_features
from nightcast.tasks.featurize.features import NEIGHBOURS, featurize


def panel_of(values, unit="day"):
    return Panel.from_matrix(Grid(unit), [f"s{row}" for row in range(len(values))], np.asarray(values, float))


@pytest.mark.parametrize(
    ("page", "parts"),
    [
        ("A_b.c:_d_en.wikipedia.org_desktop_all-agents", ("desktop_all-agents", "en", "wikipedia.org")),
        ("x_fr.wikipedia.org_y_zh.wikipedia.org_all-access_spider", ("all-access_spider", "zh", "wikipedia.org")),
        (
            "File:X_commons.wikimedia.org_mobile-web_all-agents",
            ("mobile-web_all-agents", None, "commons.wikimedia.org"),
        ),
        ("Help_www.mediawiki.org_all-access_all-agents", ("all-access_all-agents", None, "www.mediawiki.org")),
    ],
)
def test_page_names_are_read_from_the_right(page, parts):
    assert page_features(np.array([page, "shop 7"], object)).rows() == [parts, (None, None, None)]


def test_every_real_page_name_is_understood(real_data):
    pages = pl.read_csv(real_data / "wikipedia/page_names_10000.csv.gz")["Page"].to_numpy()
    found = page_features(pages)
    assert (found["agent"].null_count(), found["agent"].n_unique(), found["site"].n_unique()) == (0, 4, 3)
    assert found["language"].drop_nulls().n_unique() == 7


def test_history_features_match_a_direct_calculation():
    days = np.arange(800)
    views = np.exp(4 + np.sin(2 * np.pi * days / 365) + np.random.default_rng(0).normal(0, 0.3, 800))
    found, x = history_features(panel_of([views, np.where(days < 400, np.nan, views)]), (7, 364)), np.log1p(views)
    for name, lag in (("long_autocorrelation", 365), ("quarter_autocorrelation", 91)):
        near = [np.corrcoef(x[k:], x[:-k])[0, 1] for k in (lag - 1, lag, lag + 1)]
        assert found[name][0] == pytest.approx(np.dot(near, [0.25, 0.5, 0.25]), abs=1e-4)
    assert found["median_popularity"][0] == pytest.approx(np.median(x))
    assert found["long_autocorrelation"][1] == 0  # Too short to tell.


def test_daily_lags_are_calendar_months_and_others_follow_their_seasons():
    day = np.array(["2024-05-31"], "datetime64[D]")
    lagged = day - seasons.lag_distances(Grid("day"), day.astype(int), (7, 364))[0]
    assert lagged.astype(str).tolist() == ["2024-02-29", "2023-11-30", "2023-08-31", "2023-05-31"]
    assert seasons.quarter_lags((12,)).tolist() == [3, 6, 9, 12]
    assert seasons.quarter_lags((24, 168)).tolist() == [24, 72, 120, 168]


def test_a_season_is_found_in_series_without_a_calendar():
    noise = np.random.default_rng(0).normal(size=(5, 400))
    assert find_season(panel_of(50 + 10 * np.sin(2 * np.pi * np.arange(400) / 24) + noise, "integer")) == 24
    assert find_season(panel_of(100 + noise.cumsum(axis=1), "integer")) == 1


def test_only_series_that_move_together_are_neighbours():
    random = np.random.default_rng(0)
    shared = random.normal(size=500)
    values = np.exp(3 + np.stack([shared, shared, 0 * shared]) + random.normal(0, 0.3, (3, 500)))
    values[1, -1] *= 20
    panel = panel_of(values)
    ready = featurize(panel, (7,), neighbour_count=2).attach(panel)
    gap = ready.window(slice(None), ready.ends - 1, 1, NEIGHBOURS)[:, 0]
    assert gap[0] > 2 > -2 > gap[1]
    assert np.isnan(gap[2])
