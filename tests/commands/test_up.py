"""`nightcast up`, started once, as a user starts it."""

import json
import os
import signal
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import psutil
import pytest
from conftest import eventually
from nights import START, Site, counts, write_counts

from nightcast import NightcastError
from nightcast.services import free_port


def test_up_serves_runs_fires_its_schedule_and_stops(tmp_path):
    site, home = Site(tmp_path, models=["seasonal-naive"], name="mine"), tmp_path / "home"
    today = (datetime.now(UTC).date() - START.item()).days
    values = counts(4, today + 2)
    values[:, :-60] = float("nan")
    write_counts(site.data, values)
    site.set(schedule="* * * * *")
    prefect, mlflow = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    environment = {key: value for key, value in os.environ.items() if key not in ("PREFECT_API_URL", "PREFECT_HOME")}
    environment["NIGHTCAST_HOME"] = str(home)
    ports = ["--prefect-port", prefect.rpartition(":")[2], "--mlflow-port", mlflow.rpartition(":")[2]]

    def python(*arguments, **settings):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, env=environment | settings, cwd=tmp_path, capture_output=True, text=True)

    def ours():
        marked = (process for process in psutil.process_iter(["environ"]) if process.info["environ"])
        return [process for process in marked if process.info["environ"].get("NIGHTCAST_HOME") == str(home)]

    command = [sys.executable, "-m", "nightcast", "up", "config.yaml", *ports]
    with (
        subprocess.Popen(command, env=environment, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as up,
        httpx.Client(trust_env=False, timeout=60) as web,
    ):
        try:
            assert any(line.startswith("Ready") for line in up.stdout)
            assert "Prefect" in web.get(prefect, follow_redirects=True).text and "MLflow" in web.get(mlflow).text
            listening = {c.laddr for process in ours() for c in process.net_connections() if c.status == "LISTEN"}
            assert {f"http://{ip}:{port}" for ip, port in listening} == {prefect, mlflow}

            def ask(path, body=None, **headers):
                return web.post(f"{prefect}/api/{path}/filter", json=body or {}, headers=headers)

            assert ask("flows", Origin=prefect).status_code == 200
            assert ask("flows", Host="example.org").status_code in (400, 403)
            assert ask("flows", Origin="http://example.org").status_code in (400, 403)

            search = f"{mlflow}/api/2.0/mlflow/experiments/search"
            for headers, expected in ({"Origin": mlflow}, True), ({"Origin": "http://example.org"}, False):
                assert web.post(search, json={"max_results": 1}, headers=headers).is_success == expected

            def scheduled_run():
                begun = {
                    "flow_runs": {"state": {"type": {"not_any_": ["SCHEDULED"]}}},
                    "sort": "EXPECTED_START_TIME_ASC",
                }
                return next((run for run in ask("flow_runs", begun).json() if run["auto_scheduled"]), None)

            deployment = eventually(scheduled_run)["deployment_id"]
            web.post(f"{prefect}/api/deployments/{deployment}/pause_deployment").raise_for_status()
            parameters = json.dumps({"config": "config.yaml", "settings": {"out": "trained"}})
            watch = ["prefect", "deployment", "run", "train/train", "--watch", "--params", parameters]
            watched = python(*watch, PREFECT_API_URL=f"{prefect}/api", PREFECT_HOME=str(tmp_path / "client"))
            assert watched.returncode == 0, watched.stdout + watched.stderr
            assert "Leaderboard" in (tmp_path / "trained" / "report.html").read_text()

            eventually(lambda: scheduled_run()["state_type"] not in ("PENDING", "RUNNING"))
            assert scheduled_run()["state_type"] == "COMPLETED"
            facts = json.loads(python("nightcast", "status", "config.yaml", "--json").stdout)
            assert facts["forecast"] == str(home / "nightly" / "mine" / "current" / "forecast.parquet")
            alias = web.get(f"{mlflow}/api/2.0/mlflow/registered-models/alias?name=mine&alias=champion")
            assert alias.json()["model_version"]["version"] == "1"
        finally:
            up.send_signal(signal.SIGINT)
            assert up.wait(90) == 0
    eventually(lambda: not ours(), seconds=5)


def test_each_config_gets_its_own_schedule(tmp_path_factory):
    from nightcast.deployments import planned

    one, other = (Site(tmp_path_factory.mktemp("up"), timezone="Asia/Seoul", schedule="30 1 * * *") for _ in range(2))
    train, _, bare, *scheduled = planned({one.path: one.config, other.path: other.config})
    assert (train["name"], bare["schedules"][0]["active"]) == ("train", False)
    assert [entry["parameters"]["config"] for entry in scheduled] == [one.path, other.path]
    assert scheduled[0]["schedules"] == [{"cron": "30 1 * * *", "timezone": "Asia/Seoul", "slug": "nightly"}]
    with pytest.raises(NightcastError, match="both called"):
        planned({one.path: one.config, other.path: one.config})
    with pytest.raises(NightcastError, match="cron line"):
        planned({one.path: one.config.changed(schedule="daily")})
