"""Both executors retry the same faults."""

import pytest
from readings import long, saved

from nightcast import NightcastError
from nightcast.data_contracts.errors import TransientError
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks import stage as stages
from nightcast.tasks.ingest import stage as ingesting
from nightcast.tasks.stage import Executor, stage
from nightcast.tasks.tracking.tracker import Tracker


@pytest.fixture(params=["in memory", "as tasks"])
def execute(request, prefect_api, monkeypatch):
    from nightcast.flows import executor

    for module in (stages, executor):
        monkeypatch.setattr(module, "RETRY_SECONDS", [0.01, 0.01])
    return Executor() if request.param == "in memory" else executor.PrefectExecutor()


@pytest.mark.parametrize(
    ("faults", "tries", "succeeds"),
    [([TransientError] * 2, 3, True), ([TransientError] * 3, 3, False), ([NightcastError], 1, False)],
)
def test_only_a_passing_fault_is_retried(execute, faults, tries, succeeds):
    calls = []

    @stage(retry_on=(TransientError,))
    def fetch():
        calls.append(1)
        if len(calls) <= len(faults):
            raise faults[len(calls) - 1]("no answer")
        return "data"

    assert (execute.attempt(fetch) == "data", len(calls)) == (succeeds, tries)


def test_a_file_that_changes_while_it_is_read_is_read_again(execute, tmp_path, monkeypatch):
    path, read = saved(tmp_path, long(a=[1, 2, 3]).write_csv()), ingesting.read

    def read_and_change(source, frame, by):
        reading = read(source, frame)
        if reading.panel.lengths[0] == 3:
            long(a=[7, 8, 9, 10]).write_csv(path)
        return reading

    monkeypatch.setattr(ingesting, "read", read_and_change)
    assert execute(ingesting.ingest, Source(data=path)).panel.values.tolist() == [7, 8, 9, 10]


def test_a_retry_doubles_no_run_in_mlflow():
    for batch in ("first", "second", "second"):
        tracker = Tracker("retried", batch)
        tracker.log(batch, {}, {"error": 1.0})
    assert sorted(run.info.run_name for run in tracker.client.search_runs([tracker.experiment])) == ["first", "second"]
