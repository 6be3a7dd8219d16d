"""Registers the deployments of prefect.yaml, from a checkout or an installed package alike."""

import hashlib
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.flows import load_flow_from_entrypoint
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.storage.environment import home

POOL = "nightcast"


def declared() -> dict[str, dict[str, Any]]:
    entries = yaml.safe_load(Path(__file__).with_name("prefect.yaml").read_bytes())["deployments"]
    return {entry["name"]: entry for entry in entries}


def planned(configs: Mapping[str, Config]) -> list[dict[str, Any]]:
    """prefect.yaml's deployments, and a scheduled `nightly` for each config. The bare `nightly` is left paused."""
    entries, paths = declared(), dict[str, Path]()
    nightly = entries["nightly"]
    entries["nightly"] = nightly | {"schedules": [nightly["schedules"][0] | {"active": False}]}
    for given, config in configs.items():
        path = Path(given).expanduser().resolve()
        if paths.setdefault(config.name, path) != path:
            raise NightcastError(f"{paths[config.name]} and {path} are both called {config.name!r}; change one `name`.")
        schedule = {"cron": config.schedule, "timezone": config.timezone or "UTC", "slug": "nightly"}
        try:
            _cron(**schedule)
        except ValueError:
            raise NightcastError(
                f"The `schedule` in {path} cannot be {config.schedule!r}: give a cron line, such as '0 4 * * *'."
            ) from None
        parameters = {"config": str(path) if path.exists() else given}
        entry = nightly | {"name": config.name, "parameters": parameters, "schedules": [schedule], "tags": [_tag()]}
        entries["nightly" if config.name == "nightly" else f"nightly/{config.name}"] = entry
    return list(entries.values())


def register(entry: Mapping[str, Any]) -> str:
    """Create or update one deployment. Its runs start in the current folder, so relative paths mean what they did."""
    limit = entry.get("concurrency_limit")
    deployment = RunnerDeployment.from_flow(
        load_flow_from_entrypoint(entry["entrypoint"]),
        entry["name"],
        parameters=entry.get("parameters"),
        tags=entry.get("tags"),
        schedules=[_cron(**schedule) for schedule in entry.get("schedules", [])],
        concurrency_limit=ConcurrencyLimitConfig(**limit) if limit else None,
        work_pool_name=POOL,
        job_variables={"working_dir": str(Path.cwd())},
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.apply()
    return deployment.full_name


def _cron(cron: str, **options: Any) -> Any:
    return Cron(cron, **options)


def _tag() -> str:
    """Marks this installation's schedules on a server that others may share."""
    return "up-" + hashlib.sha256(f"{socket.gethostname()}:{home()}".encode()).hexdigest()[:8]


def deploy(configs: Mapping[str, Config]) -> list[str]:
    """Return the deployments' names. A config that an earlier call scheduled, and this one omits, is unscheduled."""
    # Given its template, the server does not ask GitHub for the pool's.
    pool = WorkPoolCreate(name=POOL, type="process", base_job_template=ProcessWorker.get_default_base_job_template())
    entries, names = planned(configs), {config.name for config in configs.values()}
    with get_client(sync_client=True) as client:
        client.create_work_pool(pool, overwrite=True)
        ours = DeploymentFilter(tags=DeploymentFilterTags(all_=[_tag()]))
        for earlier in client.read_deployments(deployment_filter=ours):
            if earlier.name not in names:
                client.delete_deployment(earlier.id)
    return [register(entry) for entry in entries]
