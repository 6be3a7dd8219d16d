"""`nightcast up`, as a user starts it."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime

import httpx
import psutil
import pytest
from conftest import eventually
from nights import START, Site, counts, write_counts

from nightcast.services import free_port


class Up:
    """A home of its own, with a config whose data runs up to today."""

    def __init__(self, folder, **settings):
        self.folder, self.home = folder, folder / "home"
        self.site = Site(folder, models=["seasonal-naive"], name="mine", **settings)
        values = counts(4, (datetime.now(UTC).date() - START.item()).days + 2)
        values[:, :-60] = float("nan")
        write_counts(self.site.data, values)
        self.prefect, self.mlflow = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith(("PREFECT_", "MLFLOW_"))}
        self.environment["NIGHTCAST_HOME"] = str(self.home)
        self.web = httpx.Client(trust_env=False, timeout=60)

    @contextmanager
    def running(self):
        ports = ["--prefect-port", self.prefect.rpartition(":")[2], "--mlflow-port", self.mlflow.rpartition(":")[2]]
        command = [sys.executable, "-m", "nightcast", "up", "config.yaml", *ports]
        with subprocess.Popen(command, env=self.environment, cwd=self.folder, stdout=subprocess.PIPE, text=True) as up:
            try:
                self.printed = ""
                while "Ready" not in self.printed:
                    self.printed += next(up.stdout)
                self.secret = (self.home / "secret").read_text()
                yield up
            finally:
                up.send_signal(signal.SIGINT)
                assert up.wait(90) in (0, -signal.SIGKILL)
        eventually(lambda: not self.processes(), seconds=30)

    def shell(self, line):
        """In another terminal."""
        line = re.sub(r"^(prefect|nightcast)", rf"{shlex.quote(sys.executable)} -m \1", line, flags=re.MULTILINE)
        environment = self.environment | {"PREFECT_HOME": str(self.folder / "client")}
        return subprocess.run(["sh", "-c", line], env=environment, cwd=self.folder, capture_output=True, text=True)

    def processes(self):
        marked = (process for process in psutil.process_iter(["environ", "cmdline"]) if process.info["environ"])
        return [process for process in marked if process.info["environ"].get("NIGHTCAST_HOME") == str(self.home)]

    def ask(self, path, body=None, **headers):
        headers = {"Authorization": f"Basic {b64encode(self.secret.encode()).decode()}"} | headers
        return self.web.post(f"{self.prefect}/api/{path}", json=body or {}, headers=headers)

    def states(self):
        """Of the runs that have begun."""
        begun = {"flow_runs": {"state": {"type": {"not_any_": ["SCHEDULED"]}}}, "sort": "START_TIME_ASC"}
        return [run["state_type"] for run in self.ask("flow_runs/filter", begun).json()]

    @property
    def pages(self):
        return re.search(r"Forecasts +(\S+)", self.printed)[1]


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    up = Up(tmp_path_factory.mktemp("up"))
    with up.running():
        yield up


def test_all_servers_are_on_loopback_and_need_the_secret(up):
    def listening():
        found = {c.laddr for process in up.processes() for c in process.net_connections() if c.status == "LISTEN"}
        return {f"http://{ip}:{port}" for ip, port in found}

    assert eventually(lambda: up.pages in listening()) and listening() == {up.prefect, up.mlflow, up.pages}
    assert up.web.get(up.pages).status_code == 401 and 'href="mine/"' in up.web.get(up.pages, auth=("", up.secret)).text
    assert (up.home / "secret").stat().st_mode & 0o077 == 0
    shown = [up.printed, *(log.read_text() for log in up.home.glob("logs/*"))]
    assert up.secret not in "".join(shown + [" ".join(process.info["cmdline"]) for process in up.processes()])

    assert up.ask("flows/filter", Origin=up.prefect).status_code == 200
    assert up.web.post(f"{up.prefect}/api/flows/filter", json={}).status_code == 401
    assert up.ask("flows/filter", Authorization="Basic d3Jvbmc=").status_code == 401
    assert up.ask("flows/filter", Host="example.org").status_code == 400
    assert up.ask("flows/filter", Origin="http://example.org").status_code == 403

    def search(**options):
        return up.web.post(f"{up.mlflow}/api/2.0/mlflow/experiments/search", json={"max_results": 1}, **options)

    assert search(auth=("anyone", up.secret)).is_success
    assert search(headers={"Authorization": f"Bearer {up.secret}"}).is_success
    assert {search().status_code, search(auth=("anyone", "wrong")).status_code, up.web.get(up.mlflow).status_code} == {
        401
    }
    assert search(auth=("anyone", up.secret), headers={"Origin": "http://localhost:3000"}).status_code == 403


def test_what_it_prints_is_enough_and_its_own_commands_need_nothing(up):
    assert "train/train, forecast/forecast, nightly/mine\n" in up.printed
    exports = "\n".join(re.findall("export .*", up.printed))
    failed = up.shell(f"{exports}\nprefect deployment run train/train --watch -p config=data.csv")
    (run,) = up.ask("flow_runs/filter", {"flow_runs": {"state": {"type": {"any_": ["FAILED"]}}}}).json()
    assert failed.returncode == 1 and "as in `horizon: 14`" in run["state"]["message"]

    night = up.shell(
        f"export PREFECT_API_URL={up.prefect}/api MLFLOW_TRACKING_URI={up.mlflow}\nnightcast nightly config.yaml"
    )
    assert night.returncode == 0, night.stderr
    assert json.loads(up.shell("nightcast status config.yaml --json").stdout)["trouble"] == []
    alias = up.web.get(
        f"{up.mlflow}/api/2.0/mlflow/registered-models/alias?name=mine&alias=champion", auth=("", up.secret)
    )
    assert alias.json()["model_version"]["version"] == "1"
    assert up.web.get(f"{up.pages}/mine/api/forecast?series_id=s00", auth=("", up.secret)).json()["forecast"]


@pytest.mark.slow
def test_a_run_from_prefects_form_links_to_its_report_and_to_mlflow_and_back(up, browser):
    context = browser.new_context(http_credentials={"username": "me", "password": up.secret, "origin": up.mlflow})
    context.set_default_timeout(60_000)
    page, deployment = context.new_page(), up.ask("deployments/filter", {"deployments": {"name": {"any_": ["train"]}}})
    page.goto(f"{up.prefect}/deployments/deployment/{deployment.json()[0]['id']}/run")
    page.locator("input[type=password]").fill(up.secret)
    page.keyboard.press("Enter")
    page.get_by_text("Steps to forecast, up to 10,000.").wait_for()
    page.get_by_label("config (Optional)").fill("data.csv")
    page.get_by_label("horizon (Optional)").fill("5")
    page.get_by_label("Select preset").click()
    page.get_by_role("option", name="instant").click()
    with page.expect_response("**/create_flow_run") as created:
        page.get_by_role("button", name="Submit").click()
    run = created.value.json()["id"]

    def ended():
        (found,) = up.ask("flow_runs/filter", {"flow_runs": {"id": {"any_": [run]}}}).json()
        return found["end_time"] and found

    found = eventually(ended)
    assert found["state_type"] == "COMPLETED"
    assert re.fullmatch(r"data \d{4}-\d\d-\d\d \d\d:\d\d", found["name"])

    def follow(link):
        page.goto(link.get_attribute("href"))

    for words in ("Open the report", "Open the run in MLflow"):
        page.goto(f"{up.prefect}/runs/flow-run/{run}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Results").first.click()
        follow(page.get_by_role("link", name=words))
        if "report" in words:
            report = page.frame_locator("iframe").first
            report.get_by_text("4 daily series of 'y', forecast 5 steps ahead").wait_for()
            report.locator(".plot canvas").wait_for()
            assert report.get_by_role("link", name="The run in Prefect").get_attribute("href").endswith(run)
    follow(page.get_by_role("link", name="Open the run in Prefect"))
    page.get_by_text(found["name"]).first.wait_for()
    context.close()


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_night_that_a_restart_ends_shows_as_crashed_and_runs_again(tmp_path, stop):
    minute = (datetime.now(UTC).minute + 1 + (datetime.now(UTC).second > 20)) % 60
    up = Up(tmp_path, schedule=f"{minute} * * * *")
    good = up.site.data.rename(tmp_path / "good.csv")
    os.mkfifo(up.site.data)  # The night waits on it.
    with up.running() as process:
        eventually(lambda: (up.home / "nightly" / "mine" / "failure.txt").exists())
        process.send_signal(stop)
        process.wait()
    assert up.shell("nightcast status config.yaml").returncode == 1
    good.replace(up.site.data)
    with up.running():
        eventually(lambda: "COMPLETED" in up.states(), seconds=120)
        assert up.states() == ["CRASHED", "COMPLETED"]
        assert up.shell("nightcast status config.yaml").returncode == 0
