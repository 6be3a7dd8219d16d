"""Registers the deployments of prefect.yaml, from a checkout or an installed package alike."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, DeploymentFilterTags
from prefect.client.schemas.responses import DeploymentResponse
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.flows import Flow, load_flow_from_entrypoint
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.storage.home import installation

POOL = "nightcast"


@dataclass(frozen=True)
class Deployed:
    """`nights` has the deployment of each config, by the config's name."""

    pool: str
    names: list[str]
    nights: dict[str, UUID]


def declared() -> dict[str, dict[str, Any]]:
    entries = yaml.safe_load(Path(__file__).with_name("prefect.yaml").read_bytes())["deployments"]
    return {entry["name"]: entry for entry in entries}


def planned(configs: Mapping[str, Config]) -> list[dict[str, Any]]:
    """prefect.yaml's deployments, with a `nightly` for each config in place of its own."""
    entries, paths = declared(), dict[str, Path]()
    nightly, nights = entries.pop("nightly"), []
    for given, config in configs.items():
        path = Path(given).expanduser().resolve()
        if paths.setdefault(config.name, path) != path:
            raise NightcastError(f"{paths[config.name]} and {path} are both called {config.name!r}; change one `name`.")
        schedule = {"cron": config.schedule, "timezone": config.timezone or "UTC", "slug": "nightly"}
        parameters = {"config": str(path) if path.exists() else given}
        nights.append(nightly | {"name": config.name, "parameters": parameters, "schedules": [schedule]})
    return [*entries.values(), *nights]


class _Deployer:
    """On a server that others share, an installation has a pool of its own, and leaves their deployments alone."""

    def __init__(self, client: SyncPrefectClient, is_shared: bool) -> None:
        self.client, self.is_shared, self.tag = client, is_shared, f"up-{installation()}"
        self.pool = f"{POOL}-{installation()}" if is_shared else POOL

    def create_pool(self) -> None:
        template = ProcessWorker.get_default_base_job_template()  # Given it, the server does not ask GitHub.
        with suppress(ObjectAlreadyExists):
            self.client.create_work_pool(WorkPoolCreate(name=self.pool, type="process", base_job_template=template))

    def _queue(self, name: str) -> str:
        """It starts a config's nights one at a time, in order. Unlike a deployment's own concurrency limit, it counts
        the runs that are under way, and holds no lease that a restart could lose."""
        with suppress(ObjectAlreadyExists):
            self.client.create_work_queue(f"nights-{name}", concurrency_limit=1, work_pool_name=self.pool)
        return f"nights-{name}"

    def _existing(self, flow: str, name: str) -> DeploymentResponse | None:
        with suppress(ObjectNotFound):
            return self.client.read_deployment_by_name(f"{flow}/{name}")
        return None

    def _is_anothers(self, deployment: DeploymentResponse) -> bool:
        if not self.is_shared or self.tag in deployment.tags:
            return False
        return bool(deployment.tags) or deployment.job_variables.get("working_dir") != str(Path.cwd())

    def register(self, entry: Mapping[str, Any]) -> tuple[str, UUID]:
        """Its runs start in the current folder, so relative paths mean what they did. One that is paused stays so."""
        flow: Flow[..., Any] = load_flow_from_entrypoint(entry["entrypoint"])
        name = entry["name"]
        if (before := self._existing(flow.name, name)) and self._is_anothers(before):
            name = f"{name}-{installation()}"
            before = self._existing(flow.name, name)
        is_active = not before or name == "nightly" or all(schedule.active for schedule in before.schedules)
        deployment = RunnerDeployment.from_flow(
            flow,
            name,
            parameters=entry.get("parameters"),
            enforce_parameter_schema=entry.get("enforce_parameter_schema", True),
            tags=[self.tag],
            schedules=[_cron(**schedule, active=is_active) for schedule in entry.get("schedules", [])],
            paused=bool(before and before.paused),
            work_pool_name=self.pool,
            work_queue_name=self._queue(entry["name"]) if "schedules" in entry else None,
            job_variables={"working_dir": str(Path.cwd())},
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        deployment.concurrency_limit = None  # Set outright, so that an earlier limit is removed.
        return deployment.full_name, deployment.apply()  # type: ignore[return-value]

    def remove_others(self, kept: list[UUID]) -> None:
        """Of those that `up` made: all that it tagged, and the paused `nightly` that release 0.1 did not."""
        tagged = DeploymentFilter(tags=DeploymentFilterTags(all_=[self.tag])) if self.is_shared else None
        for one in self.client.read_deployments(deployment_filter=tagged):
            is_bare = one.name == "nightly" and not any(schedule.active for schedule in one.schedules)
            if one.id not in kept and (is_bare or any(tag.startswith("up-") for tag in one.tags)):
                self.client.delete_deployment(one.id)


def _cron(cron: str, **options: Any) -> Any:
    return Cron(cron, **options)


def deploy(configs: Mapping[str, Config], is_shared: bool) -> Deployed:
    """A config that an earlier call scheduled, and this one omits, is unscheduled."""
    entries = planned(configs)
    with get_client(sync_client=True) as client:
        deployer = _Deployer(client, is_shared)
        deployer.create_pool()
        ids = dict(map(deployer.register, entries))
        deployer.remove_others(list(ids.values()))
    nights = {entry["name"]: id for entry, id in zip(entries, ids.values(), strict=True) if "schedules" in entry}
    return Deployed(deployer.pool, list(ids), nights)
