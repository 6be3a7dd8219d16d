"""Forecasts newer data with a finished run's model, without training."""

from pathlib import Path

from prefect import flow

from nightcast.data_contracts.locations import hidden, is_address
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.parameters import COMMON_READING, PredictOverrides, with_fields
from nightcast.flows.runs import attended, run_name, show_results
from nightcast.tasks.ensemble.saving import load_model
from nightcast.tasks.prediction import Request, predict_to_file
from nightcast.tasks.storage import cache
from nightcast.tasks.validate.data_docs import data_docs_if_broken


@flow(name="forecast", flow_run_name=run_name, persist_result=False)
@with_fields(("until", "quantiles", *COMMON_READING))
def forecast(
    model: str,
    data: str,
    out: str,
    settings: PredictOverrides | None = None,
    models: str = "",
    by: list[str] | str | None = None,
    over: int | str | None = None,
) -> Path | str:
    """Forecast newer data with a finished run's model.

    Args:
        model: The run's folder.
        data: The file or folder of history to forecast from.
        out: The .parquet, .csv or .xlsx file, s3:// address or database to write.
        settings: Thresholds, and how to read the data, where they differ from the run's own.
        models: The custom models that the run uses, as in blend:Blend, with commas between them.
        by: Sum the series that share these columns, as in state,store; total sums all of them.
        over: Sum so many steps, or each whole day, week, month, quarter or year.
    """
    with attended(), data_docs_if_broken():
        predictor, place = load_model(model, models.split(",")), hidden(out)
        path = place if is_address(place) else Path(place).expanduser().resolve()
        predict_to_file(
            PrefectExecutor(),
            predictor,
            data,
            str(path),
            settings or {},
            Request.of(None if by == "" else by, over or None),
        )
        show_results("forecast", "", {"Forecast": path}, None)
    cache.prune()
    return path
