from pathlib import Path
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.settings.config import READING, Config
from nightcast.data_contracts.settings.loading import overridden, settings_of


@click.command()
@click.argument("source", metavar="DATA")
@click.option("--to", metavar="FILE", type=Path, help="Write series_id, time and y as .csv, .parquet or .xlsx.")
@setting_flags(READING)
def command(source: str, to: Path | None, **flags: Any) -> None:
    """DATA is a file or a folder of data, a YAML config, or a built-in config's name."""
    from nightcast.tasks import ingest
    from nightcast.tasks.ingest.export import long_table
    from nightcast.tasks.storage.tables import check_destination, write_table
    from nightcast.tasks.validate.profiles import profile_input
    from nightcast.tasks.validate.stages import judge_input
    from nightcast.tasks.validate.summary import describe
    from nightcast.tasks.validate.verdicts import enforce

    config = Config.parse({"horizon": 1} | overridden(settings_of(source), given(flags)))
    if to:
        check_destination(to, config.locations)
    reading = ingest.read(config)
    profile = profile_input(reading)
    verdicts = judge_input(reading, profile, config)
    print(describe(reading, profile, verdicts), flush=True)
    enforce(verdicts)
    if to:
        write_table(long_table(reading.panel), to)
        print(f"Wrote {to}")
