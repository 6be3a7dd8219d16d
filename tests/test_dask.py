"""A night on a real two-worker cluster on loopback."""

import os
import signal
from pathlib import Path

import pytest
from nights import Site

from nightcast import NightcastError
from nightcast.flows.runners import spread
from nightcast.flows.steps import step

pytestmark = pytest.mark.usefixtures("prefect_api")
MODELS = ["seasonal-naive", {"name": "mlp", "seeds": 2, "options": {"steps": 10, "batch_size": 32}}]


def invert(number):
    return 1 / number


def kill_the_first_worker_to_fit(mark):
    """Runs on each worker."""
    from nights import after

    def die():
        try:
            Path(mark).touch(exist_ok=False)
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)

    after("nightcast.models.neural:Neural.fit", die)


@pytest.fixture(scope="module")
def cluster(prefect_api):
    from distributed import Client

    from nightcast.flows.runners import _local_cluster

    with Client(_local_cluster(2), set_as_default=False) as client:
        yield client
    _local_cluster(2).close()
    _local_cluster.cache_clear()


def test_the_forecasts_match_a_local_run_though_a_worker_is_killed(tmp_path_factory, cluster, monkeypatch):
    monkeypatch.setattr("nightcast.tasks.forecaster.CHUNK_ROWS", 70)
    local, remote = (Site(tmp_path_factory.mktemp("dask"), models=MODELS, dask=dask) for dask in (None, 2))
    mark = remote.data.with_name("killed")
    cluster.run(kill_the_first_worker_to_fit, str(mark))
    for as_of in (100, 101):
        here, there = local.run(as_of), remote.run(as_of)
        assert (there.gate, there.decision, remote.facts()["trouble"]) == (here.gate, here.decision, [])
        assert remote.forecast().equals(local.forecast())
    assert mark.exists()
    assert all(address.startswith("tcp://127.0.0.1:") for address in cluster.scheduler_info()["workers"])


def test_a_failed_call_gives_its_exception(tmp_path, cluster):
    config = Site(tmp_path, dask=cluster.scheduler.address).config
    good, bad = spread(config, step(invert), [{"number": 2}, {"number": 0}])
    assert good == 0.5 and isinstance(bad, ZeroDivisionError)


def test_a_worker_with_another_home_is_refused(tmp_path, cluster, monkeypatch):
    config = Site(tmp_path, dask=cluster.scheduler.address).config
    monkeypatch.setenv("NIGHTCAST_HOME", str(tmp_path))
    with pytest.raises(NightcastError, match="does not share"):
        spread(config, step(invert), [{"number": 1}])
