"""A night on a real two-worker cluster on loopback."""

import os
import shutil
import signal
from pathlib import Path

import polars as pl
import pytest
from nights import Site
from samples import long_frame, weekly_counts

from nightcast import NightcastError
from nightcast.flows.cluster import run_all
from nightcast.flows.executor import PrefectExecutor
from nightcast.tasks.storage.home import cache_folder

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

    after("nightcast.models.training.neural:Neural.fit", die)


@pytest.fixture(scope="module")
def cluster(prefect_api):
    from distributed import Client

    from nightcast.flows.cluster import _local_cluster

    with Client(_local_cluster(2), set_as_default=False) as client:
        yield client
    _local_cluster(2).close()
    _local_cluster.cache_clear()


@pytest.mark.slow
def test_the_forecasts_match_a_local_run_though_a_worker_is_killed(tmp_path_factory, cluster, monkeypatch):
    monkeypatch.setattr("nightcast.tasks.ensemble.forecasting.CHUNK_ROWS", 70)
    local, remote = (Site(tmp_path_factory.mktemp("dask"), models=MODELS, dask=dask) for dask in (None, 2))
    mark = remote.data.with_name("killed")
    cluster.run(kill_the_first_worker_to_fit, str(mark))
    for as_of in (100, 101):
        here = local.run(as_of)
        shutil.rmtree(cache_folder())  # Or the workers would find their work done.
        there = remote.run(as_of)
        assert (there.gate, there.decision, remote.facts()["trouble"]) == (here.gate, here.decision, [])
        assert remote.forecast().equals(local.forecast())
    assert mark.exists()
    assert all(address.startswith("tls://127.0.0.1:") for address in cluster.scheduler_info()["workers"])


def test_a_failed_call_gives_its_exception(cluster):
    good, bad = PrefectExecutor(2).attempt_each(invert, [(2,), (0,)])
    assert good == 0.5 and isinstance(bad, ZeroDivisionError)


def test_a_worker_with_another_home_is_refused(tmp_path, cluster, monkeypatch):
    monkeypatch.setenv("NIGHTCAST_HOME", str(tmp_path))
    with pytest.raises(NightcastError, match="does not share"):
        PrefectExecutor(2).each(invert, [(1,)])


def test_a_folder_is_read_checked_and_forecast_in_parts_alike_by_one_worker_and_by_two(tmp_path, cluster, monkeypatch):
    from nightcast.flows.cluster import _local_cluster
    from nightcast.flows.train import train

    monkeypatch.setattr("nightcast.tasks.ingest.parts.PART_BYTES", 1)
    monkeypatch.setattr("nightcast.tasks.validate.stages.PART_CELLS", 1000)
    monkeypatch.setattr("nightcast.tasks.ensemble.forecasting.CHUNK_ROWS", 42)
    (data := tmp_path / "data").mkdir()
    for index, part in enumerate(long_frame(weekly_counts(12, 140)).iter_slices(6 * 140)):
        part.write_parquet(data / f"{index}.parquet")
    sent, forecasts = set(), []

    def noted(dask, submissions):
        sent.add(submissions[0][1]["function"].__name__)
        return run_all(dask, submissions)

    monkeypatch.setattr("nightcast.flows.cluster.run_all", noted)
    for dask in (None, 1, 2):
        shutil.rmtree(cache_folder(), ignore_errors=True)
        folder = train(str(data), settings={"horizon": 7, "models": MODELS, "dask": dask, "out": f"{tmp_path}/{dask}"})
        forecasts.append(pl.read_parquet(folder / "forecast.parquet"))
    _local_cluster(1).close()
    assert sent == {"read_part", "profile_input", "train", "predict"}
    assert forecasts[0].equals(forecasts[1]) and forecasts[0].equals(forecasts[2])
