"""Forecasts newer data with a finished run's model, without training."""

import shutil
from pathlib import Path

import polars as pl
from prefect import flow

from nightcast.flows import steps
from nightcast.tasks.cache import atomic
from nightcast.tasks.forecaster import Forecaster, model_folder
from nightcast.tasks.ingest.export import check_destination, write_table


def write(forecast: Path, out: Path) -> Path:
    if out.suffix.lower() == ".parquet":
        with atomic(out) as draft:
            shutil.copyfile(forecast / "forecast.parquet", draft)
    else:
        write_table(pl.read_parquet(forecast / "forecast.parquet"), out)
    return out


@flow(name="forecast", persist_result=False)
def forecast(model: str, data: str, out: str) -> Path:
    """Forecast newer data with a finished run's model.

    Args:
        model: The run's folder.
        data: The file or folder of history to forecast from.
        out: The .parquet or .csv file to write.
    """
    folder, source, target = model_folder(model), Path(data).expanduser().resolve(), Path(out).expanduser().resolve()
    check_destination(target, data)
    config = Forecaster.load(folder).config.changed(data=str(source))
    read = steps.ingest(config)
    steps.validate(config, read)
    return steps.step(write)(steps.forecast(config, folder, read), target)
