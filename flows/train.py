"""The main job: ingest, validate, featurize, train, ensemble and report."""

import logging
import uuid
from pathlib import Path

from prefect import flow

from nightcast.data_contracts.settings.config import OF_RUN
from nightcast.data_contracts.settings.loading import job_config
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.parameters import COMMON, RunOverrides, with_fields
from nightcast.flows.runs import attended, run_name, show_results
from nightcast.tasks import pipeline
from nightcast.tasks.report.run_folder import FORECAST, REPORT
from nightcast.tasks.storage import cache
from nightcast.tasks.tracking.training import track_training
from nightcast.tasks.validate.data_docs import data_docs_if_broken

logger = logging.getLogger(__name__)


@flow(name="train", flow_run_name=run_name, persist_result=False)
@with_fields(COMMON)
def train(config: str = "tourism-monthly", settings: RunOverrides | None = None) -> Path:
    """Backtest, train and combine many models, then forecast and report.

    Args:
        config: The path of a YAML config or of data, or a built-in config's name. The fields below override it.
        settings: All other settings.
    """
    with attended():
        chosen = job_config(config, settings, OF_RUN, "a single run")
        execute, tracked = PrefectExecutor(chosen.dask, chosen.model_names), None
        with data_docs_if_broken():
            findings, folder = pipeline.run(execute, chosen)
        logger.info("Wrote %s", folder)
        try:
            batch = uuid.uuid4().hex
            tracked = execute(
                track_training, chosen, findings.trained, findings.evaluation, batch, folder, execute.link
            )
        except Exception as error:
            logger.warning("The forecast is written, but MLflow did not take the run: %s", error)
        show_results("report", findings.summary(), {"Forecast": folder / FORECAST, "Report": folder / REPORT}, tracked)
        cache.prune()
        return folder
