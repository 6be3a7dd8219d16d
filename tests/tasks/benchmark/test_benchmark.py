from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from nightcast.cli import main
from nightcast.models.base import Goal
from nightcast.tasks.benchmark import run
from nightcast.tasks.benchmark.catalogue import BENCHMARKS, create
from nightcast.tasks.benchmark.competitions import Tourism
from nightcast.tasks.stage import Executor
from nightcast.tasks.tracking.tracker import Tracker
from nightcast.tasks.train.jobs import Job


def ours(benchmark, data, horizon, model):
    (entry,) = (e for e in benchmark.contestants() if (e.data, e.horizon, e.model) == (data, horizon, model))
    return run.backtest_of(Executor(), benchmark, *run.fits_of(entry)).folds[0].errors


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", BENCHMARKS)
def test_every_benchmark_names_real_models_and_a_baseline(name, full, real_data):
    benchmark = create(name, full)
    jobs = [job for entry in benchmark.contestants() for job in entry.jobs]
    assert {job.model(Goal(24)).name for job in jobs} & {"naive", "naive2", "median-of-medians"}
    assert ("Reduced size" in benchmark.size) == (not full and name not in ("seoul-pm10", "jena"))


def test_the_full_nbeats_ensemble_is_the_papers():
    generic = next(entry for entry in create("m3-nbeats", full=True).contestants() if entry.model == "nbeats-generic")
    assert len(generic.jobs) == 180
    assert {(job.options["blocks"], job.options["layers"], job.options["width"]) for job in generic.jobs} == {
        (30, 4, 512)
    }


@pytest.mark.parametrize(("group", "horizon"), [("Yearly", 6), ("Weekly", 13), ("Hourly", 48)])
def test_naive2_matches_the_official_workbook(group, horizon, real_data):
    sheet = pl.read_excel(
        real_data / "m4/Evaluation_and_Ranks.xlsx", sheet_name="Point Forecasts-Frequency", has_header=False
    )
    line = next(row for row in sheet.rows() if row[0] == "Naive2")
    smape, mase, _ = (float(figure) for title, figure in zip(sheet.row(1), line, strict=True) if title == group)
    benchmark, data = create("m4-nbeats"), f"m4-{group.lower()}"
    assert ours(benchmark, data, horizon, "naive2") == pytest.approx({"smape": smape, "mase": mase}, abs=6e-4)
    assert benchmark.published(data, "naive2", horizon, "smape") == smape


def test_the_long_horizon_protocol_gives_the_published_error_of_repeating(real_data):
    benchmark = create("ett-linear")
    assert ours(benchmark, "Exchange", 96, "naive")["mse"] == pytest.approx(0.081, abs=5e-4)
    case = benchmark.case("ETTh1", 96)
    assert len(case.fold.points(case.panel, case.goal).rows) == 7 * (2880 - 96 + 1)
    training = case.panel.values.reshape(7, 14_400)[:, :8640]
    np.testing.assert_allclose([training.mean(1), training.std(1) - 1], 0, atol=1e-4)
    assert ours(benchmark, "ETTh1", 96, "nlinear-exact")["mse"] < 0.374


@pytest.mark.parametrize(("name", "error", "variables"), [("seoul-pm10", 5.63, 10), ("jena", 0.185, 14)])
def test_persistence_scores_what_is_known(name, error, variables, real_data):
    assert ours(create(name), name, 1, "persistence")["rmse"] == pytest.approx(error, rel=0.01)
    assert 1 + len(create(name).case(name, 1).panel.past) == variables


def test_the_command_writes_results_tracks_them_and_resumes(prefect_api, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Tourism, "groups", {"tourism-yearly": replace(Tourism.groups["tourism-yearly"], steps=10)})
    monkeypatch.setattr(Tourism, "lookbacks", (2,))
    assert main(["benchmark", "tourism-nbeats", "--out", str(tmp_path)]) == 0
    assert "Reduced size" in capsys.readouterr().out
    table = pl.read_csv(tmp_path / "results.csv")
    assert table.columns == ["data", "model", "horizon", "metric", "ours", "published"]
    assert table.row(0) == ("tourism-yearly", "naive2", 4, "mape", pytest.approx(23.61, abs=0.005), None)
    assert table.filter(data="tourism-yearly", model="nbeats")["published"].item() == 21.36
    tracker = Tracker("benchmark-tourism-nbeats")
    assert len(tracker.client.search_runs([tracker.experiment])) == 1 + 4

    monkeypatch.setattr(Job, "model", lambda *_: pytest.fail("trained again"))
    assert main(["benchmark", "tourism-nbeats", "--out", str(tmp_path / "again")]) == 0
    assert pl.read_csv(tmp_path / "again" / "results.csv").equals(table)


def test_a_wrong_name_is_refused_with_a_suggestion(capsys):
    assert main(["benchmark", "m3-nbeat"]) == 1
    assert "Did you mean 'm3-nbeats'" in capsys.readouterr().err
