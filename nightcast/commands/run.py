from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.locations import hidden
from nightcast.data_contracts.settings.config import OF_RUN
from nightcast.data_contracts.settings.loading import load_config
from nightcast.services import prefect_server


@click.command()
@click.argument("source", metavar="DATA", type=hidden)
@setting_flags(OF_RUN)
def command(source: str, **flags: Any) -> None:
    """DATA is a file or a folder of data, a YAML config, or a built-in config's name."""
    config = load_config(source, **given(flags))  # A mistake shows before any server starts.
    with prefect_server() as wait:
        from nightcast.flows.train import train
        from nightcast.tasks.ensemble.saving import load_model
        from nightcast.tasks.report.run_folder import FORECAST, REPORT, TOTALS
        from nightcast.tasks.report.verdict import leaderboard_text

        wait()
        folder = train(source, settings=given(flags))
    print(leaderboard_text(load_model(folder, config.model_names)))
    totals = f"Totals    {folder / TOTALS}\n" if config.totals else ""
    print(f"\nForecast  {folder / FORECAST}\n{totals}Report    {folder / REPORT}")
