from pathlib import Path
from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.settings.config import READING


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("source", metavar="DATA")
@click.option("--out", metavar="FILE", required=True, type=Path, help="The .parquet or .csv file to write.")
@click.option("--daily", is_flag=True, help="Write each day's mean and its chances instead.")
@click.option("--models", metavar="A,B", default="", help="The custom models that the run uses, as in blend:Blend.")
@setting_flags(READING)
def command(folder: str, source: str, out: Path, daily: bool, models: str, **flags: Any) -> None:
    """DIR is the run's folder. DATA is the history to forecast from, which is read as the run's own was."""
    from nightcast.tasks.ensemble.saving import load_model
    from nightcast.tasks.prediction import predict_to_file
    from nightcast.tasks.stage import Executor

    predictor = load_model(folder, models.split(","))
    tables = predict_to_file(Executor(), predictor, source, out, given(flags), daily)
    series, days = sum(len(chunk.profile) for chunk in tables.chunks), tables.days
    rows = series * predictor.config.horizon if days is None else len(days)
    print(f"Wrote {counted(rows, 'row')} for {series:,} series to {out}")
