"""One night, with Prefect's blocks to tell people of it. Its steps are in tasks/nightly/night.py."""

from functools import partial
from typing import Any

from prefect import flow

from nightcast.data_contracts.settings.config import OF_NIGHT
from nightcast.data_contracts.settings.loading import job_config
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.notices import notify
from nightcast.flows.parameters import NightOverrides
from nightcast.flows.runs import attended, due_time, run_name, show_results
from nightcast.tasks.nightly import clock, report
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.events import Event
from nightcast.tasks.nightly.ledger import Night
from nightcast.tasks.nightly.night import Request
from nightcast.tasks.nightly.operations import run_night
from nightcast.tasks.nightly.ownership import claimant
from nightcast.tasks.nightly.release import ALERTS
from nightcast.tasks.report.run_folder import FORECAST, REPORT


def crashed(flow: Any, run: Any, state: Any) -> None:
    """The worker calls this for a night whose process died."""
    config = job_config(run.parameters["config"], run.parameters.get("settings"), OF_NIGHT, "one night")
    notify(config, Event.FAILURE, f"The night's process died: {state.message}")


@flow(name="nightly", flow_run_name=run_name, persist_result=False, on_crashed=[crashed])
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
    with attended():
        chosen = job_config(config, settings, OF_NIGHT, "one night")
        request = Request(None if as_of is None else clock.parse(as_of), due_time(), accept, again)
        execute = PrefectExecutor(chosen.dask, chosen.model_names)
        ledger, tracked = run_night(execute, chosen, claimant(config, settings), request, partial(notify, chosen))
        current = root_of(chosen.name) / "current"
        files = {"Forecast": current / FORECAST, "Report": current / REPORT, "Alerts": current / ALERTS}
        show_results("nightly", report.summary(ledger) if ledger else "Nothing was new.", files, tracked)
        return ledger.nights[-1] if ledger else None
