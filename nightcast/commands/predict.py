from typing import Any

import click

from nightcast.commands.flags import given, setting_flags
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.locations import hidden
from nightcast.data_contracts.settings.config import OF_PREDICT_TO_FILE


@click.command()
@click.argument("folder", metavar="DIR")
@click.argument("source", metavar="DATA")
@click.option(
    "--out",
    metavar="PLACE",
    required=True,
    type=hidden,
    help="A .parquet, .csv or .xlsx file, s3:// address or database.",
)
@click.option("--by", metavar="A,B", multiple=True, help="Sum the series that share these columns; total sums all.")
@click.option("--over", metavar="STEPS", help="Sum so many steps, or each whole day, week, month, quarter or year.")
@click.option("--paths", metavar="COUNT", help="Write so many joint sample paths instead.")
@click.option("--daily", is_flag=True, help="Write each day's mean and its chances instead.")
@click.option("--models", metavar="A,B", default="", help="The custom models that the run uses, as in blend:Blend.")
@setting_flags(
    OF_PREDICT_TO_FILE, quantiles="Quantiles in place of the run's", thresholds="Thresholds in place of the run's"
)
def command(
    folder: str,
    source: str,
    out: str,
    by: tuple[str, ...],
    over: str | None,
    paths: str | None,
    daily: bool,
    models: str,
    **flags: Any,
) -> None:
    """DIR is the run's folder. DATA is the history to forecast from, which is read as the run's own was."""
    from nightcast.tasks.ensemble.saving import load_model
    from nightcast.tasks.prediction import Request, predict_to_file
    from nightcast.tasks.stage import Executor

    request, predictor = (
        Request.of(",".join(by) or None, over, paths, days=daily),
        load_model(folder, models.split(",")),
    )
    rows, series = predict_to_file(Executor(), predictor, source, out, given(flags), request)
    print(f"Wrote {counted(rows, 'row')} for {series:,} series to {out}")
