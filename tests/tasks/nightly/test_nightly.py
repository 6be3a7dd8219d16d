"""An operator's week, on a real Prefect server and a real MLflow store."""

import json
import runpy
import sys
from datetime import date
from unittest import mock

import numpy as np
import polars as pl
import pytest
from conftest import ROOT
from nights import BASELINE, TINY, Site, counts, day, events, write_counts

import nightcast
from nightcast import NightcastError
from nightcast.cli import main
from nightcast.tasks.nightly.challenger import choose
from nightcast.tasks.nightly.disk import numbers_in, root_of
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.tracking.database import client

pytestmark = pytest.mark.usefixtures("prefect_api")


def test_a_week_of_publishing_scoring_rolling_back_and_pruning(tmp_path, notices, capsys):
    import mlflow

    settings = {"notify": "custom-webhook/ops", "hold_nights": 1, "keep_nights": 1, "keep_champions": 1, "out": "out"}
    site, values = Site(tmp_path, models=BASELINE, **settings), counts()
    assert site.facts()["forecast"] is None
    site.run(100)
    first = site.forecast()
    assert (first.height, first["time"].min().date()) == (24 * 7, date.fromisoformat(day(100)))
    assert (events(notices), site.aliases()) == (["promotion"], {"champion": 1, "challenger": 1})

    before = site.results()
    assert site.run(100) is None
    assert (site.results(), notices) == (before, [])

    night = site.run(102)
    assert (night.training, night.decision, night.gate.first, night.gate.last) == (
        "warm",
        "promoted",
        day(95),
        day(101),
    )
    said, actual = first["forecast"].to_numpy().reshape(24, 7)[:, :2], values[:, 100:102]
    low, high = (first[name].to_numpy().reshape(24, 7)[:, :2] for name in ("q10", "q90"))
    live = site.facts()["accuracy"]
    assert live["overall"]["error"] == pytest.approx(np.mean(200 * abs(said - actual) / (said + actual)))
    assert live["overall"]["naive"] == pytest.approx(
        np.mean(200 * abs(values[:, 99:100] - actual) / (values[:, 99:100] + actual))
    )
    assert live["overall"]["coverage"] == pytest.approx(np.mean((low <= actual) & (actual <= high)))
    assert (list(live["by_step"]), len(live["by_segment"]["series"])) == (["1", "2"], 24)

    second = site.forecast()
    assert site.run(101).decision == "backfilled"
    assert site.forecast().equals(second)
    assert pl.read_parquet(site.facts()["nights"][2]["forecast"])["time"].min().date() == date.fromisoformat(day(101))
    with pytest.raises(NightcastError, match="no model from before it"):
        site.run(90)

    assert main(["rollback", site.path]) == 0
    assert site.forecast().equals(first) and pl.read_parquet(tmp_path / "out" / "forecast.parquet").equals(first)
    assert site.aliases()["champion"] == 1
    assert main(["rollback", site.path]) == 1
    assert site.run(102) is None and site.forecast().equals(first)
    assert main(["nightly", site.path, "--as-of", day(105), "--catch-up"]) == 0
    nights = [(night["as_of"], night["decision"], night["champion"]) for night in site.facts()["nights"][3:]]
    assert nights == [(day(103), "held", 1), (day(104), "promoted", 5), (day(105), "promoted", 6)]
    assert numbers_in(site.root / "models") == numbers_in(site.root / "forecasts") == [5, 6]
    assert len(client().search_model_versions(f"name = '{site.name}'")) == 2
    with mock.patch.object(sys, "path", sys.path.copy()):  # MLflow adds the model's code, which workers would import.
        registered = mlflow.pyfunc.load_model(f"models:/{site.name}@champion")
    history = pl.read_csv(site.data).filter(pl.col("time") < day(105)).to_pandas()
    assert registered.predict(history)["forecast"].tolist() == site.forecast()["forecast"].to_list()

    before, _ = site.results("releases"), events(notices)
    capsys.readouterr()
    assert main(["nightly", site.path, "--as-of", day(150)]) == 1
    assert "stale" in capsys.readouterr().err and "stale" in notices[0]["body"]
    assert (site.results("releases"), events(notices)) == (before, ["failure"])
    assert main(["status", site.path]) == 1
    assert "The last run failed. The data is stale" in capsys.readouterr().out


def test_a_worse_or_failed_challenger_costs_no_forecast(tmp_path, notices, monkeypatch, browser):
    names = [f"<img src=x onerror=alert({row})>@all" for row in range(24)]
    site, values = Site(tmp_path, notify=["custom-webhook/ops", "custom-webhook/absent"]), counts()
    values[:, 103:] *= 5
    values[0, 103] *= 20
    write_counts(site.data, values, names)
    site.run(100)
    assert "custom-webhook/absent" in site.facts()["trouble"][0]
    champion = nightcast.load(site.root / "current")
    assert champion.grid.label(champion.trained_until) == day(93)

    site.set(models=["naive"], notify="custom-webhook/ops")
    night = site.run(101)
    assert (night.training, night.decision, night.champion) == ("full", "rejected", 1)
    assert night.gate.challenger > night.gate.champion
    assert site.aliases() == {"champion": 1, "challenger": 2}
    assert client().get_model_version_by_alias(site.name, "challenger").tags["reason"] == night.reason
    assert site.forecast().equals(champion.predict(site.data, until=day(100)))

    def fail(*_):
        raise MemoryError("<!channel>")

    events(notices)
    with monkeypatch.context() as patch:
        patch.setattr("nightcast.models.training.neural.Neural.fit", fail)
        assert site.run(103).decision == "failed"
    assert site.forecast().equals(champion.predict(site.data, until=day(102)))
    assert "‹!channel>" in notices[0]["body"] and events(notices) == ["training failed"]

    site.set(models=TINY)
    night = site.run(104)
    assert (len(night.drift), night.spikes[0]) == (2, names[0]) and "drift" in events(notices)
    assert site.facts()["trouble"] == []

    page = browser.new_page()
    page.goto((site.root / "current" / "report.html").as_uri())
    assert page.locator("#charts canvas").count() == 4 and page.locator("img").count() == 0
    assert names[0] in page.inner_text("#segments") and "rejected" in page.inner_text("#nights")
    page.fill(".search", names[0])
    page.get_by_text("1 alert tonight").wait_for()
    assert "in the earlier forecast" in page.inner_text(".facts") and page.inner_text(".name") == names[0]
    page.close()

    ledger = site.root / "current" / "ledger.json"
    ledger.write_text(json.dumps(json.loads(ledger.read_text()) | {"format": 3}))
    with pytest.raises(NightcastError, match=r"format 3.*Upgrade"):
        site.run(105)


def test_hourly_data_with_covariates_and_a_new_horizon(tmp_path):
    site, rng = Site(tmp_path, horizon=6, past="rain", future="wind", thresholds=60), np.random.default_rng(0)
    times = np.datetime64("2024-01-01T00", "us") + np.arange(24 * 30).astype("m8[h]")
    rain, wind = rng.random((2, 3 * len(times)))
    columns = {"series_id": np.repeat(list("abc"), len(times)), "time": np.tile(times, 3), "y": 50 + 20 * wind}
    table = pl.DataFrame(columns | {"rain": rain, "wind": wind})
    table.write_csv(site.data)
    site.run(25)
    table.filter((pl.col("series_id") != "c") | (pl.col("time") < times[24 * 25])).write_csv(site.data)
    site.set(horizon=30)
    night = site.run(27)
    assert (night.training, night.decision, night.gate) == ("full", "promoted", None)
    assert site.forecast()["series_id"].value_counts().sort("series_id").rows()[:2] == [("a", 30), ("b", 30)]
    assert (site.root / "current" / "daily.csv").exists()


def test_out_never_overwrites_other_files(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(NightcastError, match="would overwrite"):
        Site(tmp_path, out=".").run(100)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("monthly", [True, False])
def test_monthly_and_integer_time(tmp_path, monthly):
    site = Site(tmp_path, horizon=3, gap=1, models=["nlinear-exact"])
    months = np.datetime64("2019-01") + np.arange(41)
    times = months.astype("M8[D]") if monthly else np.arange(41)
    for steps in (39, 41):
        pl.DataFrame({"series_id": "a", "time": times[:steps], "y": counts()[0, :steps]}).write_csv(site.data)
        night = site.run(f"{months[steps - 1] + 1}-15" if monthly else None)
    assert (night.training, night.counts["new"], night.gate.points > 0) == ("warm", 2, True)
    assert list(site.facts()["accuracy"]["by_step"]) == ["1"]
    assert site.run("2022-06-16" if monthly else None) is None


def test_full_retrains_follow_the_cadence_and_drift(tmp_path):
    config, ledger = Site(tmp_path, full_every=10).config, Ledger()
    for number in range(1, 26):
        facts = dict.fromkeys(("number", "cutoff", "end", "version"), number)
        night = Night(
            **facts, as_of="", training_digest="", output_digest="", counts={}, drift=["x"] * (13 <= number <= 20)
        )
        night.champion = number - 1
        night.training, night.cause = choose(config, ledger, night)
        night.decision, ledger.champions = "promoted", [number]
        ledger.nights.append(night)
    fulls = {night.number: night.cause for night in ledger.nights if night.training == "full"}
    assert fulls == {1: "the first night", 11: "the cadence", 13: "drift", 20: "drift"}


def test_real_nights_with_every_mishap(tmp_path, real_data):
    """A short version of benchmarks/nightly_replay.py."""
    benchmark = runpy.run_path(str(ROOT / "benchmarks" / "nightly_replay.py"))
    table = pl.read_csv(real_data / "wikipedia" / "train_2_slice_812.csv.gz", infer_schema_length=None)[200:600:4]
    models = ["seasonal-naive", "median-of-medians", "nlinear-exact"]
    settings = {"name": "replay", "horizon": 14, "models": models, "retire_after": 3, "full_on_drift": False}
    staged = dict(zip(benchmark["MISHAPS"], (1, 3, 2, 2, 4, 3, 4), strict=True))
    replay = benchmark["Replay"](table, 700, staged, tmp_path, settings)
    for night in range(5):
        replay.run(night)
    assert replay.noticed() == dict.fromkeys(benchmark["MISHAPS"], True)
    assert replay.alert_counts()["share"] < 0.02
    assert [night.training for night in replay.nights.values()] == ["full", *["warm"] * 4]
    live = Ledger.load(root_of("replay")).accuracy.overall
    assert live.error < live.seasonal_naive and 0.65 < live.coverage < 0.95
