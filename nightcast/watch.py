"""What `nightcast up` does between nights: it marks dead runs, starts lost nights again, and raises the alarm."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.states import Crashed, Scheduled

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.loading import load_config
from nightcast.deployments import Deployed
from nightcast.flows import notices
from nightcast.flows.runs import signs_of_life
from nightcast.tasks.nightly import attendance, copies, problems
from nightcast.tasks.nightly.events import Event
from nightcast.tasks.storage.atomic import is_locked

UNDER_WAY = {"type": {"any_": [StateType.PENDING, StateType.RUNNING, StateType.CANCELLING]}}
# How long a run may show no sign of life: after it has shown one, as it starts or ends, and as its process starts.
GONE, RUNNING, PENDING = (timedelta(seconds=seconds) for seconds in (2, 30, 300))
TRIES = 3
NOTICE_PAUSE = timedelta(minutes=1)  # After a notice that could not be sent.
DIED = "Its process ended without a word: it was killed, or the machine or `nightcast up` stopped."

logger = logging.getLogger(__name__)


class Watch:
    def __init__(self, client: SyncPrefectClient, configs: Mapping[str, Config], deployed: Deployed) -> None:
        self.client, self.configs, self.deployed = client, dict(configs), deployed
        self.silent_since: dict[UUID, datetime] = {}
        self.told: dict[str, datetime] = {}
        self.tried_to_tell: dict[str, datetime] = {}
        self.shown: dict[str, list[str]] = {}
        self.last_errors: dict[str, str] = {}
        for config in configs.values():
            notices.load_blocks(config)

    def look(self, worker_started: datetime) -> None:
        """Whatever befalls one duty, the others are done, and all are tried again next time."""
        duties: dict[str, Callable[[], None]] = {"mark dead runs": partial(self._mark_dead_runs, worker_started)}
        for source, config in self.configs.items():
            duties[f"raise the alarm for {config.name}"] = partial(self._raise_alarm, source)
            duties[f"start a lost night of {config.name}"] = partial(self._start_lost_night, config)
        for name, duty in duties.items():
            try:
                duty()
                self.last_errors.pop(name, None)
            except Exception as error:
                self.silent_since.clear()  # The runs may be unable to reach the server too.
                if self.last_errors.get(name) != type(error).__name__:
                    logger.warning("Could not %s: %s", name, str(error).partition("\n")[0] or type(error).__name__)
                self.last_errors[name] = type(error).__name__

    def _runs_under_way(self) -> dict[UUID, FlowRun]:
        """Those of our pool, and those that a command started."""
        pool = WorkPoolFilter.model_validate({"name": {"any_": [self.deployed.pool]}})
        runs = self.client.read_flow_runs(
            work_pool_filter=pool, flow_run_filter=FlowRunFilter.model_validate({"state": UNDER_WAY})
        )
        if signs := [sign for sign in signs_of_life().glob("*-*") if not is_locked(sign)]:
            named = FlowRunFilter.model_validate({"state": UNDER_WAY, "id": {"any_": [sign.name for sign in signs]}})
            runs += self.client.read_flow_runs(flow_run_filter=named)
        for sign in signs:
            if all(str(run.id) != sign.name for run in runs):
                sign.unlink(missing_ok=True)
        return {run.id: run for run in runs}

    def _mark_dead_runs(self, worker_started: datetime) -> None:
        now = datetime.now(UTC)
        silent = {id: run for id, run in self._runs_under_way().items() if not is_locked(signs_of_life() / str(id))}
        self.silent_since = {id: self.silent_since.get(id, now) for id in silent}
        for id, run in silent.items():
            assert run.state
            if (signs_of_life() / str(id)).exists():
                patience = GONE
            else:
                patience = PENDING if run.state.is_pending() and run.state.timestamp > worker_started else RUNNING
            if now - self.silent_since[id] > patience:
                self.client.set_flow_run_state(id, Crashed(message=DIED), force=True)
                logger.warning("The run %r has died, and is marked as crashed", run.name)
                for config in self.configs.values():
                    if self.deployed.nights[config.name] == run.deployment_id:
                        notices.notify(config, Event.FAILURE, f"The night {run.name!r} crashed. {DIED}")

    def _raise_alarm(self, source: str) -> None:
        now, config = datetime.now(UTC), self.configs[source]
        with suppress(NightcastError, OSError):  # A config that is broken fails its nights, which must be told.
            if (edited := load_config(source)).name == config.name:
                config = self.configs[source] = edited
        name = config.name
        may_try = name not in self.tried_to_tell or now - self.tried_to_tell[name] > NOTICE_PAUSE
        if may_try and (missed := attendance.untold(config, now, self.told.get(name))):
            logger.warning("%s: %s", name, missed)
            if notices.notify(config, Event.MISSED, " ".join(problems.alarms(config)) or missed):
                self.tried_to_tell[name] = now
            else:
                self.told[name] = now
                attendance.mark_told(config, now)
        if (alarms := problems.alarms(config)) != self.shown.get(name) and copies.show_alarms(config):
            self.shown[name] = alarms

    def _start_lost_night(self, config: Config) -> None:
        """The newest night that was due, if it crashed or was never started. One that failed would only fail again."""
        now, plan, upcoming = datetime.now(UTC), attendance.Schedule.of(config.name), attendance.next_night(config)
        if not (plan and upcoming and upcoming[0] <= (due := plan.before(now))):
            return
        id = self.deployed.nights[config.name]
        runs = self.client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [id]}}),
            flow_run_filter=FlowRunFilter.model_validate({"expected_start_time": {"after_": due, "before_": now}}),
        )
        if len(runs) < TRIES and all(run.state_type == StateType.CRASHED for run in runs):
            deployment = self.client.read_deployment(id)
            if not deployment.paused and any(schedule.active for schedule in deployment.schedules):
                self.client.create_flow_run_from_deployment(id, state=Scheduled(scheduled_time=due))
                logger.info("Starting the night of %s that was due at %s UTC", config.name, f"{due:%Y-%m-%d %H:%M}")
