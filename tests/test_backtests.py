"""A backtest's rows, the user's own cutoffs, and whether a gain is more than chance."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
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
