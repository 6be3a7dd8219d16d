import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import settings

from nightcast.tasks.storage.environment import configure

ROOT = Path(__file__).resolve().parent.parent

# Set before any test imports Prefect or torch. Two test processes share the machine, so each gets one thread.
HOME = tempfile.mkdtemp(prefix="nightcast-test-")
os.environ.update(NIGHTCAST_HOME=HOME, OMP_NUM_THREADS="1")
for name in ("PREFECT_API_URL", "PREFECT_HOME", "MLFLOW_TRACKING_URI"):
    os.environ.pop(name, None)
if os.environ.get("NIGHTCAST_DATA"):
    os.environ["NIGHTCAST_DATA"] = str(Path(os.environ["NIGHTCAST_DATA"]).resolve())

configure()

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

PASSWORD = "open-sesame@/?"


def pytest_unconfigure():
    shutil.rmtree(HOME, ignore_errors=True)


def require(found, what):
    """Skip a test that lacks something optional. In CI nothing may be lacking."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
    return found


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(1)
    return found


@pytest.fixture(scope="session")
def real_data():
    """The folder of real public data."""
    folder = Path(require(os.environ.get("NIGHTCAST_DATA"), "NIGHTCAST_DATA"))
    require((folder / "wikipedia").is_dir(), "the public data sets under NIGHTCAST_DATA")
    return folder


@pytest.fixture(scope="module")  # While it lives, Playwright keeps an event loop running, which Prefect would notice.
def browser():
    from playwright.sync_api import sync_playwright

    path = require(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def prefect_api():
    """A real Prefect server. Flows that this process calls, and commands that it starts, report to it."""
    from nightcast.services import prefect_server

    with prefect_server() as wait:
        wait()
        url = os.environ["PREFECT_API_URL"]
        from prefect.settings import PREFECT_API_URL, temporary_settings

        with temporary_settings({PREFECT_API_URL: url}):
            yield url


@pytest.fixture
def notices(prefect_api):
    """What the block custom-webhook/ops is sent."""
    from nights import serving
    from prefect.blocks.notifications import CustomWebhookNotificationBlock

    sent = []
    with serving(lambda request: sent.append(json.loads(request.body)) or (200, {}, b"")) as url:
        payload = {"subject": "{{subject}}", "body": "{{body}}"}
        block = CustomWebhookNotificationBlock(name="ops", url=url, json_data=payload)
        block.save("ops", overwrite=True, _sync=True)  # The browser's event loop may be running.
        yield sent


@pytest.fixture
def postgres():
    """The address of a new server. PostgreSQL refuses to run as root."""
    from nightcast.services import free_port

    programs = require(sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), "PostgreSQL")[-1].parent
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory(prefix="nightcast-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            subprocess.run([programs / program, *arguments], user=user, cwd=folder, check=True, capture_output=True)

        Path(folder, "password").write_text(PASSWORD)
        run(
            "initdb",
            "-D",
            "data",
            "-U",
            "nightcast",
            "--auth-local",
            "trust",
            "--auth-host",
            "scram-sha-256",
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "--no-sync",
        )
        options = f"-h 127.0.0.1 -p {port} -k {folder} -c fsync=off"
        run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options)
        try:
            for name in ("prefect", "mlflow"):
                run("createdb", "-h", folder, "-p", str(port), "-U", "nightcast", name)
            yield f"nightcast:{quote(PASSWORD, safe='')}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-D", "data", "-m", "immediate")
