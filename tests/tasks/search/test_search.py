import numpy as np
import polars as pl
import pytest

from nightcast.cli import main
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.loading import load_config
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.network import Training
from nightcast.tasks import ingest
from nightcast.tasks.search import run as search
from nightcast.tasks.search.space import make_space
from nightcast.tasks.search.trials import error_of, prepare
from nightcast.tasks.stage import Executor
from nightcast.tasks.tracking.tracker import Tracker

MODEL = {"name": "nlinear", "options": {"steps": 20, "batch_size": 32}}
VARY = {"learning_rate": "0.0001:0.1", "lookback": "7,21"}
GOAL = Goal(7, "mae", (7, 364))


def write_data(path, last_week_factor=1):
    random, days = np.random.default_rng(0), np.arange("2024-01-01", "2024-04-30", dtype="datetime64[D]")
    values = 50 + 10 * np.sin(2 * np.pi * np.arange(len(days)) / 7) + random.normal(size=(10, len(days)))
    values[:, -7:] *= last_week_factor
    pl.DataFrame({"date": days} | {f"s{row}": series for row, series in enumerate(values)}).write_csv(path)
    return path


def prepared(path, split="walk-forward", vary=VARY, model=MODEL):
    config = load_config(path, horizon=7, models=[model])
    return prepare(Executor(), config, ingest.read(config).panel, vary, split)


@pytest.mark.parametrize("split", ["walk-forward", "side-by-side"])
def test_trials_never_see_the_last_fold(tmp_path, split):
    plain, changed = (prepared(write_data(tmp_path / f"{k}.csv", k), split) for k in (1, 100))
    assert plain.name != changed.name
    tuning, last = (
        [error_of(Executor(), one, one.spec, getattr(one, part)) for one in (plain, changed)]
        for part in ("tuning", "last")
    )
    assert tuning[0] == tuning[1]
    assert last[0] < last[1]


def test_a_stopped_search_resumes_with_its_unfinished_trial(tmp_path):
    task, folder = prepared(write_data(tmp_path / "resume.csv")), tmp_path / "what? 100%"
    with search.open_study(task, folder) as study:
        search.run_trial(Executor(), task, study, 0)
        interrupted = study.ask(task.space).params
        with pytest.raises(NightcastError, match="Another search"), search.open_study(task, folder):
            pass
    with search.open_study(task, folder) as study:
        assert len(search.finished(study)) == 1
        search.run_trial(Executor(), task, study, 1)
        assert search.finished(study)[1].params == interrupted
    assert (folder / "study.db").exists()


def test_a_failing_trial_is_recorded_and_the_search_goes_on(tmp_path):
    model = {"name": "winner", "options": {"steps": 2, "attention": "learned"}}
    task = prepared(write_data(tmp_path / "fails.csv"), vary={"lookback": "3,14"}, model=model)
    with search.open_study(task, tmp_path) as study:
        for number, lookback in enumerate((3, 14)):
            study.enqueue_trial({"lookback": lookback})
            search.run_trial(Executor(), task, study, number)
        search.conclude(Executor(), task, study, search.results_folder(tmp_path))
    good, bad = pl.read_csv(tmp_path / "trials.csv").rows(named=True)
    assert (good["lookback"], good["failure"], bad["error"]) == (14, None, None)
    assert "at least the horizon" in bad["failure"]


def test_the_command_tunes_tracks_and_extends(prefect_api, tmp_path, capsys):
    data, out = write_data(tmp_path / "tuned.csv"), tmp_path / "out"
    command = ["search", str(data), "--horizon", "7", "--model", "nlinear", "--out", str(out), "--set", "steps=20"]
    command += ["--set", "learning_rate=1e-6", "--vary", "learning_rate=0.003:0.03"]
    assert main([*command, "--trials", "2"]) == 0
    first = pl.read_csv(out / "trials.csv")
    assert main([*command, "--trials", "3"]) == 0
    trials = pl.read_csv(out / "trials.csv")
    assert trials.filter(pl.col("trial") < 2).equals(first)
    assert "seasonal-naive" in capsys.readouterr().out
    (best,) = load_config(out / "best.yaml").models
    assert best.options == {"steps": 20, "learning_rate": pytest.approx(trials["learning_rate"][0])}
    tracker = Tracker("tuned-search")
    logged = [run.data.metrics["smape"] for run in tracker.client.search_runs([tracker.experiment])]
    assert sorted(logged) == pytest.approx(trials["error"].to_list())


@pytest.mark.parametrize("name", [n for n in registry.names() if issubclass(registry.entry(n).kind.Options, Training)])
def test_every_network_has_a_usual_space_that_spares_what_is_set(name):
    space = make_space(ModelSpec(name=name, options={"scaler": "mean"}), GOAL, {})
    assert "lookback" in space
    assert "scaler" not in space


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"hiden": "1:9"}, "Did you mean 'hidden'"),
        ({"hidden": "9:1"}, "LOW:HIGH"),
        ({"scaler": "best,none"}, "is wrong"),
    ],
)
def test_a_wrong_space_is_refused(vary, words):
    with pytest.raises(NightcastError, match=words):
        make_space(ModelSpec(name="lstm"), GOAL, vary)


@pytest.mark.parametrize("name", ["trees", "pretrained-tuned"])
def test_models_on_the_pretrained_network_vary_their_learning_rate(name):
    usual = make_space(ModelSpec(name=name), GOAL, {})["learning_rate"]
    assert usual.low < registry.create(name, GOAL).options.learning_rate < usual.high
