import json
import os
import shutil
import tempfile
import time
from pathlib import Path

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
