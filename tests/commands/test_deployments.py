"""Deployments on a Prefect server that others share."""

import os
import subprocess
import sys

import pytest
from nights import Site, day
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolUpdate

from nightcast import NightcastError
from nightcast.deployments import deploy, planned
from nightcast.flows.runs import in_a_forms_words
from nightcast.flows.train import train


def test_each_config_gets_its_own_schedule(tmp_path_factory):
    one, other = (Site(tmp_path_factory.mktemp("up"), timezone="Asia/Seoul", schedule="30 1 * * *") for _ in range(2))
    _, _, *scheduled = planned({one.path: one.config, other.path: other.config})
    assert [entry["parameters"]["config"] for entry in scheduled] == [one.path, other.path]
    assert scheduled[0]["schedules"] == [{"cron": "30 1 * * *", "timezone": "Asia/Seoul", "slug": "nightly"}]
    with pytest.raises(NightcastError, match="both called"):
        planned({one.path: one.config, other.path: one.config})
    for line in ("daily", "0 0 31 2 *"):
        with pytest.raises(NightcastError, match="cron line"):
            one.config.changed(schedule=line)


def test_two_installations_each_keep_their_own(tmp_path, prefect_api, monkeypatch):
    site = Site(tmp_path)
    with get_client(sync_client=True) as client:
        for earlier in client.read_deployments():
            client.delete_deployment(earlier.id)

    def start(home, *sites):
        monkeypatch.setenv("NIGHTCAST_HOME", str(tmp_path / home))
        return deploy({one.path: one.config for one in sites}, is_shared=True)

    first, second = start("first", site), start("second", site)
    assert first.pool != second.pool and not set(first.names) & set(second.names) and "train/train" in first.names
    with get_client(sync_client=True) as client:
        night = first.nights[site.name]
        client.update_work_pool(first.pool, WorkPoolUpdate(concurrency_limit=3))
        client.pause_deployment(night)
        client.request(
            "PATCH", "/deployments/{id}", path_params={"id": night}, json={"concurrency_limit": 1}
        )  # As in 0.1.
        assert (start("first", site), start("second", site)) == (first, second)
        start("second")
        kept = client.read_deployment(night)
        assert (kept.work_pool_name, kept.paused, kept.global_concurrency_limit) == (first.pool, True, None)
        assert client.read_work_pool(first.pool).concurrency_limit == 3
        assert second.nights[site.name] not in [one.id for one in client.read_deployments()]


def test_credentials_come_from_the_users_profile_or_are_asked_for(tmp_path, prefect_api):
    site = Site(tmp_path, models=["naive"])
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    environment |= {"HOME": str(tmp_path), "PREFECT_API_URL": prefect_api}
    command = [sys.executable, "-m", "nightcast", "nightly", site.path, "--as-of", day(100)]
    refused = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "PREFECT_API_AUTH_STRING" in refused.stderr and "Traceback" not in refused.stderr

    (tmp_path / ".prefect").mkdir(exist_ok=True)
    profile = f'active = "team"\n[profiles.team]\nPREFECT_API_AUTH_STRING = "{os.environ["PREFECT_API_AUTH_STRING"]}"'
    (tmp_path / ".prefect" / "profiles.toml").write_text(profile)
    assert subprocess.run(command, env=environment, capture_output=True).returncode == 0


def test_the_form_has_a_typed_and_described_box_for_each_common_setting():
    boxes = train.parameters.properties
    assert (boxes["horizon"]["type"], boxes["target"]["items"]) == ("integer", {"type": "string"})
    assert "fast" in boxes["preset"]["enum"] and all(box["description"] for box in boxes.values())


@pytest.mark.parametrize(
    ("flags", "fields"),
    [
        ("as in --frequency daily --aggregate sum, or", "as in `frequency: daily` `aggregate: sum`, or"),
        ("with --day-first or --no-day-first.", "with `day_first` or `day_first: false`."),
        ("give --out another folder.", "give `out` another folder."),
        (
            "as in --missing=-200. The id '--horizon' and --other stay",
            "as in `missing: -200`. The id '--horizon' and --other stay",
        ),
    ],
)
def test_a_deployments_messages_speak_of_fields(flags, fields):
    assert in_a_forms_words(flags) == fields
