"""Starts the home's servers on loopback, or finds the Prefect server that a command is to use."""

import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module

import httpx

from nightcast.data_contracts.errors import NightcastError
from nightcast.processes import STOP_SECONDS, Service
from nightcast.tasks.storage.consoles import HOST, PREFECT_PORT, Ports, address, secret
from nightcast.tasks.storage.environment import configure
from nightcast.tasks.storage.home import home
from nightcast.tasks.tracking import database


def _open_mlflow() -> None:
    with suppress(Exception):  # The stage that needs it will say what is wrong.
        database.client()


# What every flow comes to need, and would otherwise wait for.
HEAD_START: list[Callable[[], object]] = [
    partial(import_module, "torch"),
    _open_mlflow,
    lambda: import_module("nightcast.tasks.validate.gx").library(),
    partial(import_module, "scipy.special"),
]


def free_port(wanted: int = 0, flag: str = "--prefect-port or --mlflow-port") -> int:
    """That port if it is free; with 0, any free port."""
    try:
        with socket.create_server((HOST, wanted)) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError):
        raise NightcastError(f"Port {wanted} is not free. Stop what uses it, or choose another with {flag}.") from None


@contextmanager
def _pointed_at(port: int, console_port: int) -> Iterator[None]:
    """Prefect's client, at one of the home's servers. Links to its runs lead to `console_port`."""
    settings = {
        "PREFECT_API_URL": f"{address(port)}/api",
        "PREFECT_API_AUTH_STRING": secret(),
        "PREFECT_UI_URL": address(console_port),
    }
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)


@contextmanager
def start_prefect(port: int, full: bool) -> Iterator[Service]:
    """Start a server, and point Prefect at it. Only a `full` one has the UI and fires schedules."""
    env = {
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home() / "prefect" / "ui"),
    }
    if not full:  # Only the UI lists the kinds of block, and registering them takes a second.
        env |= {
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        }
    with (
        _pointed_at(port, port if full else Ports.last_used().prefect or PREFECT_PORT),
        Service("Prefect server", ["nightcast.server", str(port), "full" if full else "brief"], env) as server,
    ):
        yield server


def mlflow_service(port: int) -> Service:
    env = {
        "MLFLOW_BACKEND_STORE_URI": database.tracking_uri(),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ARTIFACTS_DESTINATION": str(database.artifacts_folder()),
    }
    arguments = ["--app-name", "nightcast", "--host", HOST, "--port", str(port), "--workers", "1"]
    return Service("MLflow UI", ["mlflow", "server", *arguments], env)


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
    so that the server starts while the command imports its flow and its libraries.
    """
    configure()
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")  # The command speaks for itself.
    if os.environ.get("PREFECT_API_URL"):
        yield check_prefect
    elif port := Ports.in_use().prefect:
        with _pointed_at(port, port):
            yield check_prefect
    else:
        with start_prefect(free_port(), full=False) as server:
            try:
                yield lambda: server.wait_for(f"{os.environ['PREFECT_API_URL']}/health", HEAD_START)
            finally:
                _flush_prefect()


def check_prefect() -> None:
    """That the server at PREFECT_API_URL answers, and lets us in."""
    from prefect import get_client

    url = os.environ["PREFECT_API_URL"]
    with get_client(sync_client=True) as client:
        try:
            client.hello()
        except httpx.HTTPError as error:
            if isinstance(error, httpx.HTTPStatusError) and error.response.status_code in (401, 403):
                raise NightcastError(
                    f"The Prefect server at {url} refused to let us in. Set PREFECT_API_AUTH_STRING, or for Prefect "
                    "Cloud PREFECT_API_KEY, in the environment or in your Prefect profile."
                ) from None
            raise NightcastError(
                f"No Prefect server answers at {url} ({error}). Start it, or unset PREFECT_API_URL."
            ) from None
