"""Registers the deployments of prefect.yaml, from a checkout or an installed package alike."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from prefect import get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.objects import ConcurrencyLimitConfig
from prefect.deployments.runner import RunnerDeployment
from prefect.flows import load_flow_from_entrypoint
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from nightcast.data_contracts.config import Config

POOL = "nightcast"


def declared() -> list[dict[str, Any]]:
    return list(yaml.safe_load(Path(__file__).with_name("prefect.yaml").read_bytes())["deployments"])


def register(entry: Mapping[str, Any]) -> str:
    """Create or update one deployment. Its runs start in the current folder, so relative paths mean what they did."""
    limit = entry.get("concurrency_limit")
    deployment = RunnerDeployment.from_flow(
        load_flow_from_entrypoint(entry["entrypoint"]),
        entry["name"],
        parameters=entry.get("parameters"),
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


def deploy(configs: Mapping[str, Config]) -> list[str]:
    """Return the deployments' names. Given its template, the server does not ask GitHub for the pool's."""
    pool = WorkPoolCreate(name=POOL, type="process", base_job_template=ProcessWorker.get_default_base_job_template())
    with get_client(sync_client=True) as client:
        client.create_work_pool(pool, overwrite=True)
    return [register(entry) for entry in declared()]
