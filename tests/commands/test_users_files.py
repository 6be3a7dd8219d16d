"""No command harms a user's file, gives a stale result, or runs code that a folder names."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from conftest import eventually
from nights import Site
from samples import long_frame, weekly_counts

import nightcast
from nightcast import NightcastError
from nightcast.cli import main

QUICK = ["--horizon", "7", "--models", "seasonal-naive"]
BASE = """
from torch import nn
from nightcast.models.network import Network

class Base(Network):
    def __init__(self, options, shape):
        super().__init__(options, shape)
        self.unused = nn.Parameter(nn.Linear(1, 1).bias.detach())

    def forward(self, batch):
        return batch.last().expand(-1, self.shape.horizon) + 0 * self.unused + {shift}
"""


@pytest.fixture(autouse=True)
def sales(tmp_path, monkeypatch, prefect_api):
    monkeypatch.chdir(tmp_path)
    frame = long_frame(weekly_counts(2))
    frame.write_csv("sales.csv")
    return frame


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_rerun_keeps_its_input_and_the_users_notes(sales, capsys):
    assert main(["run", "sales.csv", *QUICK, "--out", "r"]) == 0
    sales.write_csv("r/daily.csv")
    Path("r/model/notes.txt").write_text("mine")
    Path("r/data_docs/notes.txt").write_text("mine")
    mine = {name: Path(name).read_bytes() for name in ("r/daily.csv", "r/model/notes.txt", "r/data_docs/notes.txt")}
    assert main(["run", "r/daily.csv", *QUICK, "--out", "r"]) == 0
    assert mine.items() <= contents("r").items()

    before = contents()
    assert main(["run", "r/backtest.parquet", "--target", "y", *QUICK, "--out", "r"]) == 1
    assert "which is their input" in capsys.readouterr().err
    assert contents() == before
    Path("r/config.yaml").write_text("edited: true")
    assert main(["run", "sales.csv", *QUICK, "--out", "r"]) == 1
    assert Path("r/config.yaml").read_text() == "edited: true"


def test_a_saved_model_does_not_make_a_folder_a_runs(sales):
    nightcast.fit(sales, 7, models="naive").save("model")
    Path("config.yaml").write_text("{data: sales.csv, horizon: 7, models: naive, out: .}")
    before = contents()
    assert main(["run", "config.yaml"]) == 1
    assert contents() == before


def test_a_night_beside_its_own_data_leaves_it_alone(tmp_path):
    site = Site(tmp_path, models=["seasonal-naive"], out=".")
    Path("sales.csv").unlink()
    site.data.rename("daily.csv")
    site.set(data=".")
    before = contents()
    for night in (100, 101):
        assert site.run(night).counts["series"] == 24
    assert before.items() <= contents().items()
    assert pl.read_parquet("forecast.parquet").equals(site.forecast())


def test_predict_overwrites_no_input_and_no_part_of_a_run(sales, capsys):
    from nightcast.flows.forecast import forecast

    for name in ("rain.csv", "newer_rain.csv"):
        sales.select("series_id", "time", rain=1.0).write_csv(name)
    sales.write_csv("newer.csv")
    os.link("newer.csv", "linked.csv")
    assert main(["run", "sales.csv", *QUICK, "--join", "rain.csv", "--past", "rain", "--out", "r"]) == 0
    before = contents()
    for out in ("sales.csv", "newer.csv", "linked.csv", "rain.csv", "newer_rain.csv", "r/forecast.parquet"):
        assert main(["predict", "r", "newer.csv", "--join", "newer_rain.csv", "--out", out]) == 1, out
        with pytest.raises(NightcastError, match=r"would overwrite|must stay whole"):
            forecast("r", "newer.csv", out, settings={"join": "newer_rain.csv"})
    assert main(["inspect", "sales.csv", "--join", "rain.csv", "--past", "rain", "--to", "rain.csv"]) == 1
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["search", "sales.csv", "--horizon", "7", "--model", "linear"], "best.yaml"),
        (["benchmark", "tourism-nbeats"], "results.csv"),
    ],
)
def test_a_search_and_a_benchmark_overwrite_nothing(command, name, capsys):
    Path(name).write_text("mine")
    assert main([*command, "--out", "."]) == 1
    assert "would overwrite" in capsys.readouterr().err and Path(name).read_text() == "mine"


def test_a_renamed_partition_gives_a_new_result(sales):
    for store, part in zip((7, 8), sales.partition_by("series_id"), strict=True):
        Path(f"stores/store={store}").mkdir(parents=True)
        part.drop("series_id").write_parquet(f"stores/store={store}/part.parquet")
    assert main(["run", "stores", *QUICK, "--out", "r"]) == 0
    Path("stores/store=8").rename("stores/store=9")
    assert main(["run", "stores", *QUICK, "--out", "r"]) == 0
    assert set(pl.read_parquet("r/forecast.parquet")["series_id"]) == {"7", "9"}


def test_an_edit_to_a_custom_models_base_gives_a_new_result(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("edited_model.py").write_text("from edited_base import Base\nclass Model(Base): pass")
    models, totals = "{name: 'edited_model:Model', options: {steps: 2}}", []
    for shift in (0, 1):
        Path("edited_base.py").write_text(BASE.format(shift=shift))
        assert main(["run", "sales.csv", "--horizon", "7", "--models", models, "--out", "r"]) == 0
        totals.append(pl.read_parquet("r/forecast.parquet")["forecast"].sum())
        del sys.modules["edited_base"], sys.modules["edited_model"]
    assert totals[1] > totals[0]

    predict = ["predict", "r", "sales.csv", "--out", "again.parquet"]
    assert main(predict) == 1 and "edited_model" not in sys.modules
    assert main([*predict, "--models", "edited_model:Model"]) == 0
    assert pl.read_parquet("again.parquet")["forecast"].sum() == totals[1]


def test_a_folder_never_chooses_what_is_imported(sales):
    nightcast.fit(sales, 7, models="naive").save("gift")
    Path("gift/extra.py").write_text("open('ran', 'w')\nclass X: pass")
    recipe = Path("gift/member-0-0/recipe.json")
    recipe.write_text(json.dumps(json.loads(recipe.read_text()) | {"name": "gift.extra:X"}))
    done = subprocess.run([sys.executable, "-c", "import nightcast; nightcast.load('gift')"], capture_output=True)
    assert b"name it under `models`" in done.stderr and not Path("ran").exists()


def test_a_broken_contract_is_a_failed_run_with_its_data_docs(capsys):
    from prefect import get_client

    assert main(["run", "sales.csv", *QUICK, "--minimum", "98765"]) == 1
    docs = Path(capsys.readouterr().err.rpartition("Data Docs: ")[2].strip())
    assert "No value is below 98765" in docs.read_text()
    with get_client(sync_client=True) as client:
        (run,) = eventually(lambda: [run for run in client.read_flow_runs() if "98765" in (run.state.message or "")])
    assert run.state.is_failed()


def test_a_name_that_the_terminal_cannot_show(tmp_path):
    (tmp_path / "data.csv").write_text("date,Köln\n2024-01-01,1\n2024-01-02,2\n", encoding="utf-8")
    command = [sys.executable, "-m", "nightcast", "inspect", tmp_path / "data.csv"]
    assert rb"K\xf6ln" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
