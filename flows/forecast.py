"""Forecasts newer data with a finished run's model, without training."""

from pathlib import Path

from prefect import flow

from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.parameters import COMMON_READING, ReadingOverrides, with_fields
from nightcast.flows.runs import attended, run_name, show_results
from nightcast.tasks.ensemble.saving import load_model
from nightcast.tasks.prediction import predict_to_file
from nightcast.tasks.storage import cache
from nightcast.tasks.validate.data_docs import data_docs_if_broken


@flow(name="forecast", flow_run_name=run_name, persist_result=False)
@with_fields(("until", *COMMON_READING))
def forecast(model: str, data: str, out: str, settings: ReadingOverrides | None = None, models: str = "") -> Path:
    """Forecast newer data with a finished run's model.

    Args:
        model: The run's folder.
        data: The file or folder of history to forecast from.
        out: The .parquet or .csv file to write.
        settings: How to read the data, where that differs from the run's own.
        models: The custom models that the run uses, as in blend:Blend, with commas between them.
    """
    with attended(), data_docs_if_broken():
        predictor, path = load_model(model, models.split(",")), Path(out).expanduser().resolve()
        predict_to_file(PrefectExecutor(), predictor, data, path, settings or {})
        show_results("forecast", "", {"Forecast": path}, None)
    cache.prune()
    return path
