from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from samples import long_frame, weekly_counts
from shops import LOCAL, means_by, shop_rows

import nightcast
from nightcast import NightcastError
from nightcast.cli import main
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.tasks import ingest
from nightcast.tasks.totals.history import sum_history

TOTALS = [[], ["region"], ["store"], ["item"]]
SETTINGS = {"horizon": 14, "id": ["store", "item"], "models": LOCAL}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """The history ends on a Wednesday."""
    folder, rows = tmp_path_factory.mktemp("totals"), shop_rows(weekly_counts(12, 143))
    rows.write_csv(folder / "sales.csv")
    return folder, rows, nightcast.fit(rows, totals=TOTALS, out=folder / "run", **SETTINGS)


def test_a_run_writes_totals_whose_means_add_up(run):
    folder, _, forecaster = run
    forecast, totals = (pl.read_parquet(folder / "run" / f"{name}.parquet") for name in ("forecast", "totals"))
    assert totals["series_id"].unique(maintain_order=True)[:4].to_list() == [
        *("total", "region=north", "region=south", "store=1")
    ]
    assert totals.schema["store"] == pl.Int16 and totals.filter(level="item")["store"].is_null().all()
    for by in ([], ["store"], ["item"]):
        own = totals.filter(level=", ".join(by) or "total")
        assert own["mean"].to_numpy() == pytest.approx(means_by(forecast, *by), rel=1e-12)
        assert_frame_equal(forecaster.predict(by=by), own.select(*by, "time", "forecast", "q10", "q90", "mean"))
    assert "Every total&#39;s mean is the sum" in (folder / "run/report.html").read_text()
    assert (folder / "run/data_docs/forecast/totals.json").exists()
    board = pl.read_csv(folder / "run/leaderboard_totals.csv")
    assert board.filter(model="reconciled")["level"].to_list() == ["total", "region", "store", "item"]
    assert (board.filter(model="naive")["error"] > board.filter(model="reconciled")["error"]).all()


def test_totals_move_only_the_means_of_the_parts(run):
    _, rows, forecaster = run
    alone, together = nightcast.fit(rows, **SETTINGS).predict(), forecaster.predict()
    assert_frame_equal(alone.drop("mean"), together.drop("mean"))
    assert 0 < (together["mean"] / alone["mean"] - 1).abs().max() < 0.2


def test_under_rmse_the_forecasts_add_up_too(run):
    forecaster = nightcast.fit(run[1], totals="total", metric="rmse", **SETTINGS)
    parts = forecaster.predict().with_columns(mean="forecast")
    assert forecaster.predict(by=[])["forecast"].to_numpy() == pytest.approx(means_by(parts))


def test_paths_add_up_to_the_published_totals(run):
    _, _, forecaster = run
    paths, stores = forecaster.sample(paths=400), forecaster.predict(by="store", over=7)
    assert paths.columns == ["series_id", "path", "time", "y", "store", "item"] and len(paths) == 12 * 400 * 14
    assert (paths["y"] == paths["y"].round()).all() and paths["y"].min() >= 0
    week = ((pl.col("time") - pl.min("time")).dt.total_days() // 7).alias("week")
    sums = (
        paths.group_by("store", week, "path").agg(pl.sum("y")).group_by("store", "week").agg("y").sort("store", "week")
    )
    found = np.quantile(sums["y"].to_list(), [0.1, 0.9], axis=1).T
    assert np.abs(found - stores["q10", "q90"].to_numpy()).max() < 0.15 * (stores["q90"] - stores["q10"]).max()
    assert forecaster.sample(paths=3).equals(forecaster.sample(paths=3))
    assert not forecaster.sample(paths=3).equals(forecaster.sample(paths=3, seed=1))


def test_only_whole_periods_are_summed(run):
    _, _, forecaster = run
    daily = forecaster.predict()
    weeks, fours = forecaster.predict(over="Week"), forecaster.predict(over=4, thresholds=[0, 1e6])
    assert weeks["time"].unique().to_list() == [datetime(2024, 5, 27)]
    inside = daily.filter(pl.col("time").is_between(date(2024, 5, 27), date(2024, 6, 2)))
    assert weeks["mean"].to_numpy() == pytest.approx(inside["mean"].to_numpy().reshape(-1, 7).sum(axis=1))
    assert fours["time"][:4].dt.day().to_list() == [23, 27, 31, 23]
    assert fours["p_above_0"].min() > 0.99 and fours["p_above_1000000"].max() < 0.01


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"by": "stor"}, "no column 'stor' by which to group.*Did you mean 'store'"),
        ({"by": "date"}, "'date' changes with time"),
        ({"by": 3}, "`by` cannot be 3"),
        ({"over": 15}, "holds no whole period of 15 steps"),
        ({"over": "month"}, "from 2024-05-23 to 2024-06-05 holds no whole month"),
        ({"over": 0}, "`over` cannot be 0"),
        ({"over": "fortnight"}, "one of day, week, month"),
    ],
)
def test_a_sum_that_cannot_be_made_is_refused(run, keywords, message):
    with pytest.raises(NightcastError, match=message):
        run[2].predict(run[1], **keywords)


def test_groups_that_cannot_be_summed_are_refused_before_training(run):
    rows = run[1]
    moved = rows.with_columns(
        region=pl.when(pl.col("date") > date(2024, 3, 1)).then(pl.lit("west")).otherwise("region")
    )
    with pytest.raises(NightcastError, match="'region' is both 'north' and 'west' for the series '1/item 000'"):
        nightcast.fit(moved, totals="region", **SETTINGS)
    with pytest.raises(NightcastError, match="no column 'state'"):
        nightcast.fit(rows, totals="state", **SETTINGS)
    with pytest.raises(NightcastError, match="only if they end together"):
        nightcast.fit(rows[:-9], totals="total", ends="own", **SETTINGS)
    with pytest.raises(NightcastError, match="the limit is 100,000,000"):
        nightcast.fit(shop_rows(weekly_counts(750, 30)), **SETTINGS).sample(paths=10_000)


def test_the_command_line_sums_with_a_saved_model(run, monkeypatch, capsys):
    folder, _, forecaster = run
    monkeypatch.chdir(folder)
    command = ["predict", "run", "sales.csv", "--out", "sums.parquet"]
    assert main([*command, "--by", "Region", "--by", "item", "--over", "7", "--quantiles", "0.95"]) == 0
    assert_frame_equal(pl.read_parquet("sums.parquet"), forecaster.predict(by="region,item", over=7, quantiles=0.95))
    assert main([*command, "--by", "total"]) == 0 and len(pl.read_parquet("sums.parquet")) == 14
    assert main([*command, "--paths", "2"]) == 0 and "336 rows for 12 series" in capsys.readouterr().out


def test_groups_come_from_joined_files_and_from_page_names(tmp_path):
    names = [f"Page_{n}_{site}.wikipedia.org_all-access_spider" for n, site in enumerate(["en", "fr", "en", "en"])]
    pl.DataFrame({"series_id": names[:3], "topic": ["art", "art", "=war"]}).write_csv(tmp_path / "topics.csv")
    settings = {"join": tmp_path / "topics.csv", "totals": ["language", "topic", "site,agent"], "models": LOCAL}
    forecaster = nightcast.fit(long_frame(weekly_counts(4), names), 1, **settings)
    assert forecaster.predict(by="language")["language"].to_list() == ["en", "fr"]
    assert forecaster.predict(by="topic")["topic"].to_list() == [None, "=war", "art"]


def history_of(values):
    config = Config(horizon=1, totals=[[]])
    panel = ingest.read(config, long_frame(np.array(values, float))).panel
    totals = sum_history(panel, config.totals, Goal(1))
    return totals.exact_window(slice(None), totals.starts, len(values[0]))[0]


def test_a_gap_makes_no_dip_and_a_series_counts_only_while_it_runs():
    nan = np.nan
    found = history_of([[10, 11, 12, nan, 14, nan], [nan, nan, 1, 2, nan, nan]])
    np.testing.assert_array_equal(found, [10, 11, 13, nan, 16, nan])
    assert history_of([[10] * 30, [1] * 5 + [nan] * 25]).tolist() == [11] * 21 + [10] * 9
    assert history_of([[123_456_789, 123_456_790], [1, 2]]).tolist() == [123_456_790, 123_456_792]


def test_odd_series_keep_their_place_in_a_total():
    values = weekly_counts(6, 140)
    values[0], values[1, 60:], values[2], values[3, 6::7] = np.nan, np.nan, 5, np.nan
    forecaster = nightcast.fit(shop_rows(values), totals=[[], "store"], maximum=500, gap=2, **SETTINGS)
    parts, stores = forecaster.predict(), forecaster.predict(by="store")
    empty, silent, constant, closed = parts["mean"].to_numpy().reshape(6, -1)[:4]
    assert np.isnan(empty).all() and (silent == 0).all() and (constant == 5).all() and (closed[4::7] == 0).all()
    assert stores["mean"].to_numpy() == pytest.approx(means_by(parts, "store"))
    assert stores.filter(store=1)["q90"].max() == 0 and stores.filter(store=2)[4, "q90"] == 5
    assert forecaster.predict(over=14)["q90"].to_list()[::2][:2] == [None, 70]
    assert forecaster.sample(paths=50)["y"].max() <= 500


def test_signed_totals_may_be_negative():
    forecaster = nightcast.fit(shop_rows(weekly_counts() / 7 - 100), totals=[[]], **SETTINGS)
    total = forecaster.predict(by=[])
    assert total["q90"].max() < 0 and total["mean"].to_numpy() == pytest.approx(means_by(forecaster.predict()))


def test_the_scored_totals_learn_nothing_from_the_last_fold():
    """Were a trust or a path to see those steps, a forecast of them would move when they do."""
    values, errors = weekly_counts(24, 100) + 0.5, []
    for shift in (1e4, 2e4):
        later = np.hstack([values[:, :-14], values[:, -14:] + shift])
        board = nightcast.fit(shop_rows(later), totals=[[]], metric="mae", **SETTINGS).totals_leaderboard
        errors.append(board["error"].to_numpy())
    assert errors[1] - errors[0] == pytest.approx(24e4, abs=0.1)


def test_a_sampled_backtest_still_chooses_a_trust_or_says_nothing_of_the_parts():
    rows = shop_rows(weekly_counts(150, 70))
    many, few = (nightcast.fit(rows, totals="store", backtest_series=n, **SETTINGS) for n in (100, 10))
    errors = dict(many.totals_leaderboard["model", "error"].iter_rows())
    assert errors["reconciled"] < errors["naive"] and many.totals.trusts != few.totals.trusts
    assert few.totals_leaderboard["model"][0] == "own forecast"


def test_hours_add_up_to_local_days_and_months_to_quarters():
    hours = pl.datetime_range(
        datetime(2024, 3, 1), datetime(2024, 3, 29, 12), "1h", time_zone="Europe/Berlin", eager=True
    )
    forecaster = nightcast.fit(pl.DataFrame({"time": hours, "y": 1.0}), 60, models=["naive"])
    assert forecaster.predict(over="day")["mean"].to_list() == [24, 23]
    months = pl.date_range(date(2020, 1, 1), date(2024, 1, 1), "1mo", eager=True)
    forecaster = nightcast.fit(pl.DataFrame({"time": months, "y": 2.0}), 7, models=["naive"])
    assert forecaster.predict(over="quarter")["time", "forecast"].rows() == [(datetime(2024, 4, 1), 6)]
    with pytest.raises(NightcastError, match="Monthly steps do not add up to a week"):
        forecaster.predict(over="week")


def test_series_with_their_own_ends_have_their_own_periods():
    rows = long_frame(weekly_counts(3)).filter((pl.col("series_id") != "s001") | (pl.col("time") < date(2024, 4, 1)))
    found = nightcast.fit(rows, 4, models=LOCAL, ends="own").predict(over=2)
    starts = [datetime(2024, 5, 20), datetime(2024, 4, 1), datetime(2024, 5, 20)]
    assert found["time"].to_list() == [start + timedelta(days) for start in starts for days in (0, 2)]
