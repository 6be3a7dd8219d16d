"""Local servers. They listen on loopback, and end when the process that started them does, however it ends."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock, Timeout

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.environment import configure, home, tracking_uri
from nightcast.tasks.tracking import tracker

HOST = "127.0.0.1"
START_SECONDS = 180
STOP_SECONDS = 15
# Runs a command, and ends its whole process group once the parent's end of the pipe closes.
GUARD = f'exec 3<&0; (trap "" TERM; read _ <&3; kill 0; sleep {STOP_SECONDS}; kill -9 0) & exec "$@" </dev/null 3<&-'


@dataclass(frozen=True)
class Service:
    name: str
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        if self.process.poll() is not None:
            raise NightcastError(f"The {self.name} has stopped; its log is {self.log}.")

    def wait_for(self, url: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, verify=False, timeout=1) as client:  # Plain HTTP needs no certificates.
            while time.monotonic() < deadline:
                self.check()
                with suppress(httpx.TransportError):
                    if client.get(url).is_success:
                        return
                time.sleep(0.05)
        raise NightcastError(f"The {self.name} did not start in {START_SECONDS} s; its log is {self.log}.")


@contextmanager
def service(name: str, arguments: Sequence[str], env: Mapping[str, str] | None = None) -> Iterator[Service]:
    """Run `python -m ARGUMENTS` for the length of the block."""
    log = home() / "logs" / f"{name.lower().replace(' ', '-')}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as file:
        process = subprocess.Popen(
            ["sh", "-c", GUARD, "sh", sys.executable, "-P", "-m", *arguments],
            stdin=subprocess.PIPE,
            stdout=file,
            stderr=file,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    with process:
        try:
            yield Service(name, process, log)
        finally:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def free_port(wanted: int = 0) -> int:
    """That port if it is free; with 0, any free port."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        raise NightcastError(
            f"Port {wanted} is not free. Stop what uses it, or choose another with --prefect-port or --mlflow-port."
        ) from None


def address_file() -> Path:
    """Holds the API address of `nightcast up`, which keeps its lock for as long as it runs."""
    home().mkdir(parents=True, exist_ok=True)
    return home() / "up.address"


def _running_server() -> str | None:
    try:
        with FileLock(f"{address_file()}.lock", timeout=0):
            return None
    except Timeout:
        return address_file().read_text() if address_file().exists() else None


@contextmanager
def start_prefect(port: int, full: bool) -> Iterator[Service]:
    """Start a server, and point Prefect at it. Only a `full` one has the UI and fires schedules."""
    os.environ["PREFECT_API_URL"] = f"http://{HOST}:{port}/api"
    env = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
    }
    try:
        with service("Prefect server", ["nightcast.server", str(port), "full" if full else "brief"], env) as server:
            yield server
    finally:
        del os.environ["PREFECT_API_URL"]


def start_mlflow(port: int) -> AbstractContextManager[Service]:
    tracker.client()  # Creates the database, before the UI and a flow race to.
    env = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ARTIFACTS_DESTINATION": str(home() / "mlflow" / "artifacts"),
    }
    return service("MLflow UI", ["mlflow", "ui", "--host", HOST, "--port", str(port), "--workers", "1"], env)


def _flush_prefect() -> None:
    """Send the task states and logs that are still queued, while there is a server to take them."""
    if "prefect.flow_engine" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=STOP_SECONDS)
        APILogWorker.drain_all(timeout=STOP_SECONDS)


@contextmanager
def prefect_server() -> Iterator[Callable[[], None]]:
    """A server for a command's flow: PREFECT_API_URL, or that of `nightcast up`, or one of its own.

    Enter it before importing Prefect. It yields at once, with a function that waits until the server answers,
    so that the server starts while the command imports its flow.
    """
    configure()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # The command speaks for itself.
    if url := os.environ.get("PREFECT_API_URL") or _running_server():
        os.environ["PREFECT_API_URL"] = url
        yield lambda: _check_reachable(url)
        return
    with start_prefect(free_port(), full=False) as server:
        try:
            yield lambda: server.wait_for(f"{os.environ['PREFECT_API_URL']}/health")
        finally:
            _flush_prefect()


def _check_reachable(url: str) -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise NightcastError(f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL.")
