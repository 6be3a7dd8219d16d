"""The Dask cluster that the setting `dask` stands for: so many local workers, or a scheduler's address."""

import atexit
import logging
import os
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from prefect import Task

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.stage import with_progress
from nightcast.tasks.storage.cache import code_version
from nightcast.tasks.storage.home import home

LOOPBACK = "127.0.0.1"
WORKER_SECONDS = 120


def run_all(dask: int | str, submissions: Sequence[tuple[Task[..., Any], dict[str, Any]]]) -> list[Any]:
    """Run each task with its arguments. One that fails gives its exception in place of a result."""
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise NightcastError(
            "The setting `dask` needs an extra: in Nightcast's folder, pip install '.[dask]'."
        ) from None
    address, options = dask, {}
    if isinstance(dask, int):
        address, options = _local_cluster(dask).scheduler_address, {"security": _local_cluster(dask).security}
    with DaskTaskRunner(address=str(address), client_kwargs=options) as runner:
        try:
            client = runner.client
        except OSError as error:
            raise NightcastError(
                f"No Dask scheduler answers at {address} ({error}). Start it, or unset `dask`."
            ) from None
        _await_worker(client)
        _check_workers(client)
        futures = [runner.submit(task, arguments) for task, arguments in submissions]
        return [_result(client, future) for future in with_progress(futures, submissions[0][0].name)]


@cache
def _local_cluster(workers: int) -> Any:
    """It lasts as long as this process, so that its workers import PyTorch once."""
    from distributed import LocalCluster

    threads = os.environ.get("OMP_NUM_THREADS") or str(max((os.cpu_count() or 1) // workers, 1))
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,
        security=True,  # With keys of its own. Otherwise any local user could have its workers run code.
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        memory_limit=0,  # Dask would count the mapped panel against each worker, and kill it.
        silence_logs=logging.ERROR,
        env={"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads},
    )
    atexit.register(_local_cluster.cache_clear)  # These run in reverse order.
    atexit.register(cluster.close)
    return cluster


def _await_worker(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except TimeoutError:
        raise NightcastError(f"The Dask cluster has had no worker for {WORKER_SECONDS} s; start some.") from None


def _mismatch(probe: str, version: str) -> str | None:
    if not (home() / Path(probe).name).exists() or str(home() / Path(probe).name) != probe:
        return f"does not share {Path(probe).parent} as its NIGHTCAST_HOME"
    return None if code_version() == version else "runs another version of Nightcast"


def _check_workers(client: Any) -> None:
    """Values travel through the home, so a worker with other files or other code would give wrong results or none."""
    home().mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=home(), prefix=".probe-") as probe:
        answers = client.run(_mismatch, probe.name, code_version(), on_error="return")
    for worker, problem in answers.items():
        if problem and not isinstance(problem, OSError):  # The scheduler will drop one that has just died.
            reason = problem if isinstance(problem, str) else f"cannot run Nightcast ({problem!r})"
            raise NightcastError(f"The Dask worker {worker} {reason}. Mend that, and restart it.")


def _result(client: Any, future: Any) -> Any:
    """Dask gives a dead worker's task to another, and gives up on one that has killed several."""
    while not future.wrapped_future.done():
        _await_worker(client)
        future.wait(timeout=5)
    try:
        return future.result(raise_on_failure=False)
    except Exception as error:
        return error
