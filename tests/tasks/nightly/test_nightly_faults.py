"""Nights that are killed, run out of disk, lose MLflow or collide. Each runs in a process of its own."""

import multiprocessing
import signal
import socket
from pathlib import Path

import pytest
from nights import Site, day, faulty_night

from nightcast.tasks.nightly.disk import numbers_in
from nightcast.tasks.nightly.intake import store_of

# The functions at whose ends a night is killed, in the order of the night.
BEFORE_PUBLISHING = [
    "nightcast.tasks.nightly.additions:_write",
    "nightcast.tasks.nightly.monitoring:_tallies",
    "nightcast.tasks.nightly.drift:_shift",
    "nightcast.tasks.pipeline:backtest",
    "nightcast.tasks.ensemble.trained:leaderboard",
    "nightcast.tasks.nightly.gate:ruling",
    "nightcast.tasks.ensemble.forecasting:Numbers.table",
    "nightcast.tasks.nightly.monitoring:sample_of",
    "nightcast.tasks.nightly.report:page",
    "pathlib:Path.symlink_to",
]
AFTER_PUBLISHING = ["nightcast.tasks.nightly.release:_switch", "nightcast.tasks.tracking.champions:log_model"]


@pytest.fixture(scope="module")
def start(prefect_api):
    """Start a night. The processes are forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["nightcast.flows.nightly", "great_expectations", "mlflow.store.tracking.sqlalchemy_store"]
    )

    def start(site, as_of, **fault):
        process = context.Process(target=faulty_night, args=(site.path, day(as_of)), kwargs=fault)
        process.start()
        return process

    return start


@pytest.fixture(scope="module")
def site(tmp_path_factory, start):
    site = Site(tmp_path_factory.mktemp("faults"), models=["nlinear-exact"], full_every=1)
    assert ended(start(site, 100)) == 0
    return site


def ended(process):
    process.join(300)
    process.kill()
    return process.exitcode


def fits(site):
    """How often a network has been fitted since the last look."""
    log = Path(site.path).with_name("fits")
    log.touch()
    count = len(log.read_text())
    log.unlink()
    return count


def assert_whole(site, published):
    assert site.results("current/") == published
    store = store_of(site.config)
    assert store.rebuild(store.latest().number).lengths.sum() == store.latest().values


def test_a_kill_at_any_stage_loses_nothing(site, start):
    published, whole_training = site.results("current/"), fits(site)
    for stage in BEFORE_PUBLISHING:
        assert ended(start(site, 101, kill_after=stage)) == -signal.SIGKILL, stage
        assert_whole(site, published)
        assert "interrupted" in site.facts()["trouble"][0]
    for stage in AFTER_PUBLISHING:
        assert ended(start(site, 101, kill_after=stage)) == -signal.SIGKILL, stage
        assert site.facts()["as_of"] == day(101) and site.forecast().height == 24 * 7
    assert ended(start(site, 101)) == 0
    facts = site.facts()
    assert (fits(site), len(facts["nights"]), facts["trouble"]) == (whole_training, 2, [])
    assert facts["nights"][1]["counts"]["new"] == 24
    assert site.aliases() == {"champion": facts["champion"], "challenger": 2}
    assert not list(site.root.rglob(".draft-*")) and numbers_in(site.root / "store") == [1, 2]


def test_writes_that_fail_lose_nothing(site, start):
    site.set(full_every=14)
    published = site.results("current/")
    fits(site)
    for stage in ("nightcast.tasks.nightly.store:Store.fill", "nightcast.tasks.nightly.monitoring:sample_of"):
        assert ended(start(site, 102, full_after=stage)) == 1
        assert_whole(site, published)
        assert "The last run failed" in site.facts()["trouble"][0]
    assert ended(start(site, 102)) == 0
    assert (site.facts()["as_of"], fits(site)) == (day(102), 1)


def test_mlflow_catches_up_after_an_outage(site, start):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        assert ended(start(site, 103, environment=down | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"})) == 0
    facts = site.facts()
    assert facts["as_of"] == day(103) and "MLflow" in facts["trouble"][0]
    fits(site)
    assert ended(start(site, 103)) == 0
    assert site.aliases() == {"champion": facts["champion"], "challenger": len(facts["nights"])}
    assert (fits(site), site.facts()["trouble"]) == (0, [])


def test_two_nights_at_once_do_the_work_once(site, start):
    site.set(full_every=14)
    before, _ = len(site.facts()["nights"]), fits(site)
    assert list(map(ended, [start(site, 104), start(site, 104)])) == [0, 0]
    assert (len(site.facts()["nights"]), fits(site)) == (before + 1, 1)
