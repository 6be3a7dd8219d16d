"""One night, with Prefect's blocks to tell people of it. Its steps are in tasks/nightly/night.py."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from nightcast.data_contracts.settings.config import OF_NIGHT
from nightcast.data_contracts.settings.loading import job_config
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.notices import notify
from nightcast.flows.parameters import NightOverrides
from nightcast.tasks.nightly import clock, report
from nightcast.tasks.nightly.ledger import Night
from nightcast.tasks.nightly.night import Event, Request, run_night


def crashed(flow: Any, run: Any, state: Any) -> None:
    """The worker calls this for a night whose process died."""
    config = job_config(run.parameters["config"], run.parameters.get("settings"), OF_NIGHT, "one night")
    notify(config, Event.FAILURE, f"The night's process died: {state.message}")


@flow(name="nightly", persist_result=False, on_crashed=[crashed])
def nightly(
    config: str,
    as_of: str | None = None,
    accept: bool = False,
    again: bool = False,
    settings: NightOverrides | None = None,
) -> Night | None:
    """Take in new data, score past forecasts, train and gate a challenger, and publish. None if nothing was new.

    Args:
        config: The path of a YAML config.
        as_of: Use only data from before this time. By default, the time for which the run was scheduled.
        accept: Store data that looks broken.
        again: Run even if nothing is new.
        settings: Settings that override the config's.
    """
    chosen = job_config(config, settings, OF_NIGHT, "one night")
    due = min(flow_run.scheduled_start_time, datetime.now(UTC))
    request = Request(None if as_of is None else clock.parse(as_of), due, accept, again)
    ledger = run_night(PrefectExecutor(chosen.dask, chosen.model_names), chosen, request, partial(notify, chosen))
    if ledger is None:
        return None
    with suppress(Exception):  # The forecast is out, whatever has become of Prefect's server.
        create_markdown_artifact(report.summary(ledger), "nightly", "The night's summary")
    return ledger.nights[-1]
