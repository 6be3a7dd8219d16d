"""`nightcast run` and `predict`, on a real Prefect server and a real MLflow store, and the report in a browser."""

import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
import yaml
from conftest import eventually
from polars.testing import assert_frame_equal
from samples import QUICK, long_frame, weekly_counts

from nightcast.cli import main
from nightcast.tasks.tracking import database

IDS = ["<img src=x onerror=alert(1)>", "=1+1", "</svg><script>document.title='run'</script>", "007"]


def write_config(folder, values=None, **settings):
    long_frame(weekly_counts(4) if values is None else values, IDS).write_csv(folder / "views.csv")
    settings = {"data": "views.csv", "horizon": 7, "out": "out", "models": ["seasonal-naive"]} | settings
    (folder / "views.yaml").write_text(yaml.safe_dump(settings))
    return str(folder / "views.yaml")


@pytest.fixture(scope="module")
def run(prefect_api, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    models = [*QUICK[:2], QUICK[2] | {"seeds": 2}, "broken_models:Broken"]
    assert main(["run", write_config(folder, name="whole", models=models, thresholds=[100])]) == 0
    return folder / "out"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_holds_the_forecast_leaderboard_and_config(run):
    forecast, board = pl.read_parquet(run / "forecast.parquet"), pl.read_csv(run / "leaderboard.csv")
    assert forecast.columns == ["series_id", "time", "forecast", "q10", "q90", "p_above_100", "fallback", "mean"]
    assert (len(forecast), set(forecast["series_id"])) == (28, set(IDS))
    assert set(board["model"]) == {"ensemble", "naive", "seasonal-naive", "nlinear-exact", "mlp", "broken"}
    scored = pl.read_parquet(run / "backtest.parquet")["error"].mean()
    assert board.filter(model="ensemble")["error"].item() == pytest.approx(scored)
    assert yaml.safe_load((run / "config.yaml").read_text())["metric"] == "smape"


def test_prefect_shows_a_task_per_model_and_seed_and_the_summary(run):
    from prefect import get_client
    from prefect.artifacts import Artifact
    from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter

    def named(name):
        return TaskRunFilter(name={"any_": [name]})

    with get_client(sync_client=True) as client:
        (broken,) = eventually(lambda: client.read_task_runs(task_run_filter=named("train-broken-seed-0")))
        ours = FlowRunFilter(id={"any_": [broken.flow_run_id]})
        eventually(lambda: client.read_task_runs(flow_run_filter=ours, task_run_filter=named("track")))
        tasks = {task.name: task for task in client.read_task_runs(flow_run_filter=ours)}
    assert {"ingest", "validate", "featurize", "train-mlp-seed-0", "train-mlp-seed-1", "report"} <= tasks.keys()
    assert tasks["train-broken-seed-0"].state.is_failed()
    assert tasks["train-mlp-seed-1"].id in {one.id for one in tasks["ensemble"].task_inputs["outcomes"]}
    assert "seasonal naive" in Artifact.get("report").data


def test_mlflow_has_a_parent_and_children_named_alike(run):
    client = database.client()
    runs = {
        one.info.run_name: one for one in client.search_runs([client.get_experiment_by_name("whole").experiment_id])
    }
    parent, child = runs.pop(next(name for name in runs if name.startswith("whole 20"))), runs["mlp-seed-1"]
    assert len(runs) == 6
    assert {one.data.tags["mlflow.parentRunId"] for one in runs.values()} == {parent.info.run_id}
    assert runs.pop("broken-seed-0").info.status == "FAILED"
    for one in (parent, *runs.values()):
        assert {"error", "validation_error", "seconds", "seasonal_naive_error"} <= one.data.metrics.keys()
        assert one.data.params["data_digest"] == parent.data.params["data_digest"]
    assert len(client.get_metric_history(child.info.run_id, "train_loss")) >= 10


def test_the_pyfunc_predicts_where_nightcast_is_not_installed(run, tmp_path):
    import mlflow

    client = database.client()
    (model,) = client.search_logged_models([client.get_experiment_by_name("whole").experiment_id])
    folder = mlflow.artifacts.download_artifacts(model.artifact_location, dst_path=str(tmp_path))
    assert not list(Path(folder).rglob("*.pkl"))
    assert "nightcast" not in Path(folder, "requirements.txt").read_text()
    code = f"""
import sys
sys.meta_path = [finder for finder in sys.meta_path if "nightcast" not in getattr(finder, "__module__", "")]
import mlflow, pandas
history = pandas.read_csv({str(run.parent / "views.csv")!r}, dtype={{"series_id": str}})
mlflow.pyfunc.load_model({folder!r}).predict(history).to_parquet("out.parquet")
assert sys.modules["nightcast.tasks.ensemble.predictor"].__file__.startswith({folder!r})
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)
    assert pl.read_parquet(tmp_path / "out.parquet")["forecast"].equals(
        pl.read_parquet(run / "forecast.parquet")["forecast"]
    )


def test_the_report_draws_everything_fetches_nothing_and_keeps_ids_as_text(run, browser):
    page, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run / "report.html").as_uri())
    assert len(requests) == 1
    assert "less than the seasonal naive" in page.inner_text("h1")
    assert page.locator("img").count() == 0 and page.title() != "run"
    assert all(name in page.inner_text("#segments") for name in IDS)
    assert "<b>out of order</b>" in page.inner_text("#leaderboard")
    assert "above 100" in page.inner_text("#exceedance")
    page.locator(".found button").nth(len(IDS) - 1).wait_for()
    assert sorted(page.locator(".found button").all_inner_texts()) == sorted(IDS)
    charts = page.locator("[data-chart] canvas").all()
    assert len(charts) >= 4 and all(chart.bounding_box()["width"] > 300 for chart in charts)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.click("text=Data Docs")
    assert page.url.endswith("data_docs/input/index.html") and "whole, from views.csv" in page.inner_text("body")
    page.click("text=Back to the report")
    assert page.url.endswith("/out/report.html")


def test_predict_and_its_flow_repeat_the_run(run, tmp_path):
    from nightcast.flows.forecast import forecast

    data = str(run.parent / "views.csv")
    assert main(["predict", str(run), data, "--out", str(tmp_path / "command.parquet")]) == 0
    forecast(str(run), data, str(tmp_path / "flow.parquet"))
    for name in ("command", "flow"):
        assert_frame_equal(pl.read_parquet(tmp_path / f"{name}.parquet"), pl.read_parquet(run / "forecast.parquet"))
    assert main(["predict", str(run), data, "--out", data]) == 1


def test_a_broken_contract_names_the_series_and_leaves_the_earlier_run(run, tmp_path, capsys):
    before, values = contents(run), weekly_counts(4)
    values[3, 50] = -7
    assert main(["run", write_config(tmp_path, values, minimum=0), "--out", str(run)]) == 1
    message = capsys.readouterr().err.splitlines()
    assert any("007" in line and "-7" in line for line in message)
    assert contents(run) == before


def test_a_second_run_reuses_finished_training_and_keeps_other_files(prefect_api, tmp_path, capsys):
    config = write_config(tmp_path, weekly_counts(4, seed=1))
    assert main(["run", config]) == 0
    (tmp_path / "out" / "notes.txt").write_text("mine")
    capsys.readouterr()
    assert main(["run", config, "--models", "seasonal-naive,nlinear-exact"]) == 0
    trained = [line.split()[2] for line in capsys.readouterr().err.splitlines() if " Trained " in line]
    assert trained == ["nlinear-exact-seed-0"]
    assert "nlinear-exact" in (tmp_path / "out" / "leaderboard.csv").read_text()
    assert (tmp_path / "out" / "notes.txt").read_text() == "mine"


def test_results_inside_a_data_folder_are_not_read_as_data(run, tmp_path):
    assert main(["inspect", str(run.parent), "--to", str(tmp_path / "read.parquet")]) == 0
    assert len(pl.read_parquet(tmp_path / "read.parquet")) == 4 * 140
    assert main(["inspect", str(run.parent), "--to", str(run.parent / "read.parquet")]) == 1


def test_a_run_refuses_to_overwrite_files_that_are_not_a_runs(prefect_api, tmp_path, capsys):
    (tmp_path / "config.yaml").write_text("mine")
    assert main(["run", write_config(tmp_path), "--out", str(tmp_path)]) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert (tmp_path / "config.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "absent.csv", "--horizon", "3"], f"no file or folder '{Path.cwd()}/absent.csv'"),
        (["run", "tourism-montly"], "Did you mean 'tourism-monthly'"),
        (["run", "tourism-monthly", "--metric", "mape"], "'metric' cannot be 'mape'"),
        (["predict", ".", "absent.csv", "--out", "x.csv"], f"no model in '{Path.cwd()}'"),
    ],
)
def test_a_mistake_gets_one_sentence(arguments, message, capsys):
    assert main(arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_help_imports_nothing_heavy():
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([sys.executable, "-m", "nightcast", "--help"], capture_output=True, text=True, env=env)
    assert "predict" in done.stdout
    assert not {line.split()[-1] for line in done.stderr.splitlines()} & {"numpy", "polars", "prefect", "pydantic"}
