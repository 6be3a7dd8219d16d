from datetime import UTC, datetime
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.locations import hidden
from nightcast.data_contracts.settings.config import OF_NIGHT
from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import prefect_server
from nightcast.tasks.nightly import clock
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger


@click.command()
@click.argument("source", metavar="CONFIG.yaml", type=hidden)
@click.option("--as-of", metavar="TIME", help="Use only data from before this time. Default: now.")
@click.option("--catch-up", is_flag=True, help="First run each night missed since the last, in order.")
@click.option("--accept", is_flag=True, help="Store data that was refused as looking broken.")
@click.option("--again", is_flag=True, help="Run even if nothing is new.")
@setting_flags(OF_NIGHT, out="A folder for copies of the published files")
def command(source: str, as_of: str | None, catch_up: bool, accept: bool, again: bool, **flags: Any) -> None:
    config, moment = load_config(source, **given(flags)), None if as_of is None else clock.parse(as_of)
    last, missed = Ledger.load(root_of(config.name)).last, []
    with prefect_server() as wait:
        from nightcast.flows.nightly import nightly
        from nightcast.tasks.nightly.intake import store_of
        from nightcast.tasks.report.run_folder import FORECAST, REPORT

        if catch_up and last:
            grid = store_of(config).version(last.version).grid
            missed = clock.nights_between(grid, last.cutoff, clock.cutoff_of(grid, moment, datetime.now(UTC)))
        wait()
        for time in (*missed, as_of):
            nightly(source, time, accept, again, given(flags))
    current = root_of(config.name) / "current"
    print(f"Forecast  {current / FORECAST}\nReport    {current / REPORT}")
