"""A backtest's rows, the user's own cutoffs, and whether a gain is more than chance."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from nights import BASELINE, Site
from samples import QUICK, long_frame, weekly_counts

import nightcast
from nightcast.models.evaluation.significance import p_value

CUTOFFS = ["2024-04-01", date(2024, 4, 4), datetime(2024, 5, 15)]


def test_the_rows_of_the_last_fold_give_the_leaderboard():
    forecaster = nightcast.fit(long_frame(weekly_counts()), 7, models=QUICK, metric="mae")
    rows, board = forecaster.backtest, forecaster.leaderboard.sort("model")
    last = rows.filter(pl.col("cutoff") >= rows.filter(model="ensemble")["cutoff"].min())
    assert last.group_by("model").agg(pl.mean("error")).sort("model")["error"].to_list() == pytest.approx(
        board["error"]
    )
    assert len(rows) > 1.7 * len(last) and last.select(pl.sum_horizontal(pl.all().null_count())).item() == 0
    assert ((rows["time"] - rows["cutoff"]).dt.total_days() == rows["step"]).all()
    own = last.filter(model="ensemble", series_id="s003")
    bias = (own["forecast"] - own["y"]).sum() / own["y"].sum()
    assert forecaster.errors.row(3) == ("s003", pytest.approx(own["error"].mean()), pytest.approx(bias))
    assert board.filter(model="naive")["p_value"].item() < 0.01


def test_nothing_after_a_cutoff_shapes_its_forecast():
    values = weekly_counts()
    changed = np.hstack([values[:, :95], 3 * values[:, 95:]])  # From 5 April.
    rows, other = (nightcast.backtest(long_frame(v), 7, cutoffs=CUTOFFS, models=QUICK) for v in (values, changed))
    assert rows["cutoff"].unique(maintain_order=True).dt.day().to_list() == [1, 4, 15]
    assert rows.filter(model="naive", series_id="s000")["forecast"].to_list() == [
        *[values[0, 91]] * 7 + [values[0, 94]] * 7 + [values[0, 135]] * 4
    ]
    early, columns = pl.col("cutoff") < date(2024, 5, 1), ["model", "forecast", "q10", "q90"]
    assert (
        rows.filter(early)[columns].equals(other.filter(early)[columns]) and "ensemble" in rows.filter(early)["model"]
    )


@pytest.mark.parametrize(
    ("cutoffs", "message"),
    [([], "from 1 to 100"), ("2024-05-19", "runs from 2024-01-01 to 2024-05-19"), ("soon", "cannot be 'soon'")],
)
def test_a_cutoff_that_cannot_be_tested_is_refused(cutoffs, message):
    with pytest.raises(nightcast.NightcastError, match=message):
        nightcast.backtest(long_frame(weekly_counts()), 7, cutoffs=cutoffs, models=["naive"])


@pytest.mark.parametrize("shared", [(50, 1), (1, 24), (50, 24)])
def test_equal_models_seldom_differ_though_errors_go_together_by_series_or_by_time(shared):
    random, rows, origins = np.random.default_rng(0), np.arange(50), np.zeros(50, int)

    def chance(gain):
        ours, theirs = (random.normal(size=shared) + random.normal(size=(50, 24)) for _ in range(2))
        return p_value(ours, theirs + gain, rows, origins, aligned=True)

    assert np.mean([chance(0) < 0.05 for _ in range(200)]) < 0.08 and chance(2) < 0.05


def test_the_users_own_forecast_joins_the_leaderboard_and_no_model_sees_it():
    rows = long_frame(weekly_counts())
    planned = pl.concat([rows, rows[139::140].with_columns(time=date(2024, 5, 20), y=None)]).with_columns(
        plan=pl.col("y").fill_null(9) + 50
    )
    alone, beside = (
        nightcast.fit(rows, 7, models=QUICK, metric="mae"),
        nightcast.fit(planned, 7, models=QUICK, metric="mae", compare="Plan"),
    )
    assert beside.predict().equals(alone.predict()) and beside.predict(rows).equals(alone.predict())
    assert beside.leaderboard.filter(model="your forecast")["error", "status"].rows() == [(50, "ok")]
    assert "less than your present one" in repr(beside) and "against 50.00. That is larger than chance" in repr(beside)
    partly = planned.with_columns(plan=pl.when(pl.col("series_id") < "s003").then("plan"))
    assert "on 25% of the points" in repr(nightcast.fit(partly, 7, models=["naive"], compare="plan"))


def weighted_rows(days=140):
    return long_frame(weekly_counts(days=days)).with_columns(worth=pl.col("series_id").str.slice(1).cast(int) ** 2)


def wape(rows):
    misses = (rows["forecast"] - rows["y"]).abs()
    return pytest.approx(100 * (rows["worth"] * misses).sum() / (rows["worth"] * rows["y"]).sum(), rel=1e-5)


def test_wape_and_weights_are_what_the_rows_give():
    data = weighted_rows()
    forecaster = nightcast.fit(data, 7, models=QUICK, metric="WAPE", weight="worth")
    rows, found = (
        forecaster.backtest.join(data["series_id", "worth"].unique(), on="series_id"),
        forecaster.training.evaluation,
    )
    last = rows.filter(pl.col("cutoff") >= rows.filter(model="ensemble")["cutoff"].min())
    for model, error in forecaster.leaderboard["model", "error"].iter_rows():
        assert error == wape(last.filter(model=model))
    own = last.filter(model="ensemble")
    assert found.by_step["ensemble"][2] == wape(own.filter(step=3))
    assert forecaster.errors[4, "error"] == wape(own.filter(series_id="s004"))
    assert found.by_segment[4]["ensemble"] == wape(own.filter(series_id="s004"))
    assert (
        len(forecaster.predict(data.drop("worth"))) == 84 and "weighted by &#39;worth&#39;" in forecaster.report().html
    )
    with pytest.raises(nightcast.NightcastError, match="The weight of the series 's000' is '-1'"):
        nightcast.fit(data.with_columns(pl.col("worth") - 1), 7, weight="worth")


def test_weights_choose_the_ensemble():
    """Half of the series have a season, and half wander."""
    random = np.random.default_rng(0)
    values = np.vstack([weekly_counts(30), 500 + random.normal(0, 5, (30, 140)).cumsum(axis=1)])
    for half, best in ((pl.col("series_id") < "s030", "seasonal-naive"), (pl.col("series_id") >= "s030", "naive")):
        rows = long_frame(values).with_columns(worth=half.cast(int))
        weights = nightcast.fit(rows, 7, models=["naive", "seasonal-naive"], weight="worth").ensemble.weights
        assert weights[best] > 0.7


def test_pinball_ranks_the_models_by_their_deciles():
    deciles = [k / 10 for k in range(1, 10)]
    forecaster = nightcast.fit(
        long_frame(weekly_counts()), 7, models=QUICK, metric="pinball", quantiles=deciles, totals="total"
    )
    board = forecaster.leaderboard
    assert board["error"].equals(board["pinball"], check_names=False) and board["error"].is_sorted()
    assert (board["validation_error"] < 1.5 * board["error"]).all() and "Pinball" in repr(forecaster).splitlines()[1]


def test_nights_gate_and_score_by_weighted_wape(tmp_path, prefect_api):
    site, data = Site(tmp_path, metric="wape", weight="worth", models=BASELINE), weighted_rows(102)
    data.write_csv(site.data)
    site.run(100)
    issued = site.forecast().with_columns(pl.col("time").cast(pl.Date)).join(data, on=["series_id", "time"])
    night = site.run(102)
    assert site.facts()["accuracy"]["overall"]["error"] == wape(issued) and 3 < night.gate.challenger < 20
