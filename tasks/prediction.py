"""Forecasts newer data with a saved model, for every interface that does."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import READING, Config, refuse_unused
from nightcast.data_contracts.settings.loading import overridden
from nightcast.tasks import pipeline
from nightcast.tasks.ensemble.forecasting import ForecastTables
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage.tables import check_destination, write_table


def reading_config(predictor: Predictor, settings: Mapping[str, Any], path: object = None) -> Config:
    """The settings with which the training data was read, under those given now. Without a path, there is no `data`."""
    refuse_unused(settings, READING, "a trained model, which takes only the settings that say how to read data")
    kept = predictor.config.model_dump(exclude_unset=True, exclude={"data"})
    return Config.parse(overridden(kept, {**settings, "data": path}))


def check_days(predictor: Predictor) -> None:
    if not predictor.forecasts_days:
        raise NightcastError("Daily chances need data finer than a day, and a model trained with `thresholds`.")


def predict_to_file(
    execute: Executor, predictor: Predictor, data: str, out: Path, settings: Mapping[str, Any], days: bool = False
) -> ForecastTables:
    """Write the forecast, or with `days`, each day's chances. No file that is or was an input is overwritten."""
    config = reading_config(predictor, settings, data)
    check_destination(out, [*config.locations, *predictor.config.locations])
    if days:
        check_days(predictor)
    reading, _ = pipeline.read(execute, config)
    tables = pipeline.forecast(execute, predictor, reading.panel, config, days)
    execute(write, tables, out.expanduser())
    return tables


def write(tables: ForecastTables, out: Path) -> None:
    if (days := tables.days) is None:
        tables.write(out)
    else:
        write_table(days, out)
