"""`fit`, `predict` and `load`."""

import json
import subprocess
import sys
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from readings import read
from samples import QUICK, long_frame, weekly_counts

import nightcast
from nightcast import NightcastError
from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.models.ensemble import Ensemble
from nightcast.tasks import pipeline
from nightcast.tasks.stage import Executor
from nightcast.tasks.train.plan import make_plan


@pytest.fixture(scope="module")
def forecaster():
    return nightcast.fit(long_frame(weekly_counts()), horizon=7, models=QUICK)


def test_the_forecast_follows_the_data_and_keeps_counts_whole(forecaster):
    table = forecaster.predict()
    assert table.columns == ["series_id", "time", "forecast", "q10", "q90", "fallback", "mean"]
    assert (len(table), table["time"].min(), table["time"].max()) == (84, datetime(2024, 5, 20), datetime(2024, 5, 26))
    assert table.select(((pl.col("forecast", "q10", "q90") % 1) == 0).all()).row(0) == (True, True, True)
    assert table.select(pl.col("forecast").is_between("q10", "q90").all() & (pl.col("q10") >= 0).all()).item()


def test_the_ensemble_beats_both_baselines_on_a_noisy_cycle(forecaster):
    errors = dict(forecaster.leaderboard.select("model", "error").iter_rows())
    assert errors["ensemble"] < 0.9 * errors["seasonal-naive"] < errors["naive"]


def test_nothing_in_the_reported_fold_shapes_its_forecast():
    """Features, training, early stopping, weights and intervals all come from before the last fold's cutoff."""
    config = Config.parse(
        {"horizon": 14, "models": [*QUICK, {"name": "mixer", "options": {"steps": 20}}], "neighbours": 3}
    )

    def held_out(values):
        trained = pipeline.fit(Executor(), config, read(long_frame(values)))
        assert trained.plan.folds[-1].back == 14
        found = trained.combination
        return found.tried.weights, [found.held_out.quantile(level) for level in (0.1, 0.5, 0.9)]

    values = weekly_counts()
    weights, quantiles = held_out(values)
    values[:, -14:] = 1000 * values[::-1, -14:] + 0.5
    later_weights, later_quantiles = held_out(values)
    assert later_weights == weights
    np.testing.assert_array_equal(later_quantiles, quantiles)


def test_every_series_gets_a_forecast_or_a_labelled_fallback(forecaster):
    values = weekly_counts(5)
    values[0], values[1, :-2], values[2, 60:], values[3] = np.nan, np.nan, np.nan, 0
    values[1, -2:] = 10, 20
    first = forecaster.predict(long_frame(values)).group_by("series_id", maintain_order=True).first()
    reasons = [reason and reason.partition(":")[0] for reason in first["fallback"]]
    assert reasons == ["no observations", "too few observations", "no recent observations", "constant history", None]
    assert first["forecast"][1:4].to_list() == [15, np.median(values[2, 53:60]), 0]
    assert first["forecast"][0] is None


def test_negative_values_are_forecast_as_negative():
    values = weekly_counts() / 7 - 100
    forecaster = nightcast.fit(long_frame(values), horizon=7, models=QUICK)
    assert forecaster.goal.metric == "mase"
    assert np.abs(forecaster.predict()["forecast"].to_numpy() - values[:, -7:].ravel()).mean() < 3


@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_the_units_of_the_data_do_not_matter(unit):
    values = weekly_counts() + 0.5
    board = nightcast.fit(long_frame(values * unit), horizon=7, models=QUICK).leaderboard
    errors = dict(board.select("model", "error").iter_rows())
    assert errors["ensemble"] < 0.9 * errors["seasonal-naive"]


def test_a_gap_moves_the_first_forecast_day():
    table = nightcast.fit(long_frame(weekly_counts()), horizon=5, gap=2, models=["seasonal-naive"]).predict()
    assert table["time"].min() == datetime(2024, 5, 22)
    assert table["forecast"].to_list() == weekly_counts()[:, -5:].ravel().tolist()


def test_a_failed_or_slow_model_is_reported_and_the_run_goes_on():
    models = ["broken_models:Broken", {"name": "linear", "options": {"steps": 10**7, "patience": 0}}]
    forecaster = nightcast.fit(long_frame(weekly_counts()), horizon=7, models=models, time_limit=1)
    status = dict(forecaster.leaderboard.select("model", "status").iter_rows())
    assert status["broken"] == "failed: RuntimeError: <b>out of order</b>"
    assert status["linear"] == "ran out of time"
    assert len(forecaster.predict()) == 84


def test_a_large_panel_is_scored_on_a_sample_and_forecast_whole():
    forecaster = nightcast.fit(long_frame(weekly_counts(40)), horizon=7, models=QUICK, backtest_series=10)
    assert forecaster.predict()["series_id"].n_unique() == 40


@pytest.mark.parametrize("preset", ["fast", "standard"])
def test_a_preset_forecasts_one_very_short_series(preset):
    table = nightcast.fit(long_frame(np.array([[3.0, 5, 4, 6, 5, 7]])), horizon=12, preset=preset).predict()
    assert len(table) == 12
    assert table["forecast"].is_between(0, 30).all()


def test_a_saved_model_forecasts_the_same(forecaster, tmp_path):
    forecaster.save(tmp_path / "model")
    newer = long_frame(weekly_counts(days=150))
    assert_frame_equal(nightcast.load(tmp_path / "model").predict(newer), forecaster.predict(newer))
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".json", ".npz", ".parquet"}


def test_a_newer_or_damaged_model_is_refused(forecaster, tmp_path):
    forecaster.save(tmp_path)
    (tmp_path / "intervals.npz").write_bytes(b"cut")
    with pytest.raises(NightcastError, match="damaged"):
        nightcast.load(tmp_path)
    (tmp_path / "forecaster.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(NightcastError, match=r"format 99.*Upgrade"):
        nightcast.load(tmp_path)


def test_saving_never_replaces_other_files(forecaster, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(NightcastError, match="already holds other files"):
        forecaster.save(tmp_path)
    forecaster.save(tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("mine too")
    forecaster.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == "mine too"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "'horizon' is required"),
        ({"horizon": 0}, "'horizon' cannot be 0"),
        ({"horizon": 7, "presets": "fast"}, "Did you mean 'preset'"),
        ({"horizon": 7, "models": "nbeets"}, "Did you mean 'nbeats'"),
        ({"horizon": 7, "models": [{"name": "mlp", "options": {"step": 1}}]}, "Did you mean 'steps'"),
        ({"horizon": 7, "models": [{"name": "mlp", "options": {"steps": "many"}}]}, "'steps' of the model 'mlp'"),
        ({"horizon": 7, "models": "mlp,MLP"}, "`label` of its own"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(NightcastError, match=message):
        nightcast.fit(long_frame(weekly_counts()), **settings)


def test_data_of_another_frequency_is_refused(forecaster):
    with pytest.raises(NightcastError, match=r"daily.*weekly"):
        forecaster.predict(long_frame(weekly_counts()).filter(pl.col("time").dt.weekday() == 1))


@pytest.mark.parametrize(
    ("series", "days", "preset", "models"),
    [
        (1, 60, "standard", ["pretrained"]),
        (12, 140, "standard", ["pretrained", "trees-mlp"]),
        (50, 140, "standard", ["pretrained", "trees-mlp", "pretrained-tuned", "mixer", "mlp"]),
        (50, 140, "fast", ["pretrained", "trees"]),
        (50, 140, "instant", ["pretrained"]),
        (5001, 30, "fast", ["mixer", "mlp"]),
    ],
)
def test_presets_choose_their_models_by_the_size_of_the_data(series, days, preset, models):
    jobs = make_plan(read(long_frame(weekly_counts(series, days))).panel, Config(horizon=7, preset=preset)).jobs
    assert [job.title for job in jobs] == ["naive", "seasonal-naive", *models]
    assert [job.title for job in jobs if job.candidate] == models


def test_the_mean_suits_a_squared_error_and_is_not_rounded():
    sales = long_frame(np.random.default_rng(0).poisson(0.3, (20, 200)).astype(float))
    table = nightcast.fit(sales, horizon=7, metric="rmse", preset="instant").predict()
    assert table["forecast"].equals(table["mean"])
    assert table["mean"].mean() == pytest.approx(0.3, abs=0.05)


def test_a_series_that_every_model_blows_up_gets_a_labelled_fallback(forecaster, monkeypatch):
    def absurd(self, name, panel, traits):
        values = np.where(panel.ids == "s000", 1e20, 100)[None, :, None].astype(np.float32)
        return Forecast.of_quantiles(np.tile(values, (len(LEVELS), 1, 7)))

    monkeypatch.setattr(Ensemble, "forecast_of", absurd)
    labelled = forecaster.predict().drop_nulls("fallback")
    assert labelled["series_id"].unique().to_list() == ["s000"]
    assert labelled["fallback"][0].startswith("no model gave a plausible forecast")
    assert labelled["q90"].max() < 2 * weekly_counts()[0].max()


def test_networks_import_with_only_torch_and_numpy():
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['polars', 'pyarrow', 'pydantic', 'pandas', 'yaml']));"
        "import nightcast.models.evaluation.backtest; from nightcast.models import registry; print(*registry.names())"
    )
    assert "mlp" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()


def test_pytorchs_threads_leave_their_cores_to_other_runs_as_they_wait(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    shown = subprocess.run([sys.executable, "-c", "import nightcast, torch"], capture_output=True, text=True).stderr
    assert "GOMP_SPINCOUNT = '0'" in shown


def test_a_target_can_be_named_beside_a_path(tmp_path):
    long_frame(weekly_counts(2)).rename({"y": "sold"}).with_columns(other=1).write_csv(tmp_path / "sales.csv")
    forecaster = nightcast.fit(tmp_path / "sales.csv", horizon=7, target="sold", models="seasonal-naive")
    assert forecaster.predict()["forecast"].to_list() == weekly_counts(2)[:, -7:].ravel().tolist()


def test_models_can_be_added_to_a_preset():
    panel = read(long_frame(weekly_counts())).panel

    def titles(source, **settings):
        return {job.title for job in make_plan(panel, load_config(source, **settings)).jobs}

    of_preset = titles("simulated-wikipedia", horizon=7)
    assert titles("simulated-wikipedia", horizon=7, extra_models="gru") == of_preset | {"gru"}
    for name in ("wikipedia", "air-quality", "tourism-monthly"):
        assert titles(name, horizon=7) == of_preset | {"lstm", "nbeats", "dlinear"}
        assert titles(name, horizon=7, models="gru") == {"gru", "naive", "seasonal-naive"}


@pytest.mark.parametrize(
    ("with_data", "keywords", "message"),
    [
        (False, {"horizon": 3}, "'horizon' does not apply to a trained model"),
        (True, {"horizon": 3}, "'horizon' does not apply to a trained model"),
        (True, {"metric": "mae"}, "'metric' does not apply"),
        (False, {"frequency": "weekly"}, "pass predict the data as well"),
        (True, {"frequency": "weekly"}, "weekly"),
        (True, {"minimum": 1000}, "No value is below 1000"),
        (False, {"banana": 1}, "no setting 'banana'"),
    ],
)
def test_predict_ignores_no_keyword(forecaster, with_data, keywords, message):
    with pytest.raises(NightcastError, match=message):
        forecaster.predict(long_frame(weekly_counts()) if with_data else None, **keywords)


def test_only_the_keyword_out_makes_fit_write_files(tmp_path):
    long_frame(weekly_counts(2)).write_csv(tmp_path / "sales.csv")
    (tmp_path / "sales.yaml").write_text("{data: sales.csv, horizon: 7, models: naive, out: published, keep_nights: 2}")
    nightcast.fit(tmp_path / "sales.yaml")
    assert not (tmp_path / "published").exists()
    forecaster = nightcast.fit(tmp_path / "sales.yaml", out=tmp_path / "run")
    assert_frame_equal(pl.read_parquet(tmp_path / "run" / "forecast.parquet"), forecaster.predict())


def test_the_limits_that_newer_data_is_read_with_hold_for_its_forecast():
    values = np.minimum(weekly_counts(3), 50)
    forecaster = nightcast.fit(long_frame(values), horizon=7, preset="instant", maximum=50)
    assert forecaster.predict(long_frame(2 * values), maximum=100)["q90"].max() == 100
