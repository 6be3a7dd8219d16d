"""MLflow's store, through deletions, upgrades, and moves of the home."""

import json
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path
from unittest import mock

import mlflow
import pytest
from nights import BASELINE, Site

from nightcast import NightcastError
from nightcast.cli import main
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.tracking.database import client, tracking_uri

pytestmark = pytest.mark.usefixtures("prefect_api")


@pytest.fixture
def use_home(tmp_path, monkeypatch):
    def use(name):
        monkeypatch.setenv("NIGHTCAST_HOME", str(tmp_path / name))
        monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)  # MLflow sets it for the rest of a process.
        return tmp_path / name

    return use


def champion(site):
    version = client().get_model_version_by_alias(site.name, "champion")
    return version, client().get_logged_model(version.source.removeprefix("models:/"))


def assert_champion_opens(site):
    mlflow.set_tracking_uri(tracking_uri())
    with mock.patch.object(sys, "path", sys.path.copy()):  # MLflow adds the model's code.
        assert mlflow.pyfunc.load_model(f"models:/{site.name}@champion").metadata.signature


def test_a_night_shows_its_report_and_error_and_outlasts_any_deletion(tmp_path):
    site = Site(tmp_path, models=BASELINE, keep_nights=1, keep_champions=1)
    night = site.run(100)
    version, model = champion(site)
    run = client().get_run(version.run_id)
    assert (
        run.info.run_name == f"{site.name} night {night.as_of}"
        and night.run_link in run.data.tags["mlflow.note.content"]
    )
    assert (run.data.metrics["error"], "naive_error" in run.data.metrics) == (night.backtest, True)
    assert "report.html" in [file.path for file in client().list_artifacts(run.info.run_id)]
    assert json.loads(model.tags["mlflow.modelVersions"]) == [{"name": site.name, "version": version.version}]
    runs = client().search_runs([run.info.experiment_id])
    assert len({one.info.run_name for one in runs}) == len(runs)
    assert "None" not in {value for one in runs for value in one.data.params.values()}

    deletions = [
        lambda version, model: client().delete_logged_model(model.model_id),
        lambda version, model: (
            client().delete_run(version.run_id),
            client().delete_model_version(site.name, version.version),
        ),
        lambda version, model: client().delete_registered_model(site.name),
        lambda version, model: client().delete_experiment(model.experiment_id),
    ]
    for delete in deletions:
        delete(*champion(site))
        assert site.run(100) is None and site.facts()["trouble"] == []
        assert_champion_opens(site)
    client().delete_logged_model(champion(site)[1].model_id)
    site.run(101), site.run(102)
    assert (site.facts()["trouble"], site.aliases()["champion"]) == ([], 3)
    assert len(client().search_model_versions(f"name = '{site.name}'")) == 2


def test_a_home_can_be_copied_backed_up_and_restored(tmp_path, use_home):
    first = use_home("first")
    site = Site(tmp_path, models=BASELINE, keep_nights=1, keep_champions=1)
    site.run(100)
    forecast, backup = site.forecast(), tmp_path / "backup.tar"
    assert main(["backup", str(site.data)]) == main(["backup", str(first / "inside.tar")]) == 1
    assert main(["backup", str(backup)]) == main(["backup", str(backup)]) == 0
    assert backup.stat().st_mode & 0o077 == 0 and main(["restore", str(backup)]) == 1

    files = sorted(first.rglob("*"))
    shutil.copytree(first, use_home("a copy"), symlinks=True)
    site.run(101), site.run(102)
    assert sorted(first.rglob("*")) == files and site.facts()["trouble"] == []
    assert len(list((tmp_path / "a copy").glob("mlflow/artifacts/models/*/artifacts/MLmodel"))) == 2

    shutil.rmtree(first)
    restored = use_home("restored")
    (cut := tmp_path / "cut.tar").write_bytes(backup.read_bytes()[: backup.stat().st_size // 1024 * 512])
    assert main(["restore", str(cut)]) == 1 and not list(restored.iterdir())
    assert main(["restore", str(backup)]) == 0
    assert root_of(site.name).is_relative_to(restored) and site.forecast().equals(forecast)
    assert site.name in Path(client().download_artifacts(champion(site)[0].run_id, "report.html", tmp_path)).read_text()
    assert_champion_opens(site)
    assert site.run(101).training == "warm" and not first.exists()


def test_an_older_database_is_migrated_and_a_newer_one_is_left_whole(use_home):
    older = (
        "import sys, sqlalchemy; from alembic import command; from mlflow.store.db import utils;"
        "from mlflow.store.tracking.dbmodels.initial_models import Base;"
        "Base.metadata.create_all(sqlalchemy.create_engine(sys.argv[1]));"
        "command.upgrade(utils._get_alembic_config(sys.argv[1]), utils._get_latest_schema_revision() + '-1')"
    )
    (folder := use_home("older") / "mlflow").mkdir(parents=True)
    subprocess.run([sys.executable, "-c", older, tracking_uri()], check=True, capture_output=True)
    with sqlite3.connect(folder / "mlflow.db") as database:
        database.execute(
            "insert into experiments (name, artifact_location, lifecycle_stage) values ('a', '', 'active')"
        )
    assert client().get_experiment_by_name("a") and len(list(folder.glob("mlflow-before-*.db"))) == 1

    (newer := use_home("newer") / "mlflow").mkdir(parents=True)
    shutil.copy(folder / "mlflow.db", newer)
    with sqlite3.connect(newer / "mlflow.db") as database:
        database.execute("update alembic_version set version_num = 'of_the_future'")
    with pytest.raises(NightcastError, match="If a newer MLflow wrote it"):
        client()
    assert sqlite3.connect(newer / "mlflow.db").execute("select name from experiments").fetchall()[-1] == ("a",)


def test_a_backup_holds_what_lies_on_another_disk(tmp_path, use_home):
    first, backup = use_home("first"), tmp_path / "backup.tar"
    first.mkdir(exist_ok=True), (tmp_path / "disk").mkdir()
    (first / "nightly").symlink_to(tmp_path / "disk")
    site = Site(tmp_path, models=BASELINE)
    site.run(100)
    forecast = site.forecast()
    assert main(["backup", str(backup)]) == 0
    shutil.rmtree(tmp_path / "disk")
    use_home("restored")
    assert main(["restore", str(backup)]) == 0 and site.forecast().equals(forecast)
