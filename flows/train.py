"""The main job: ingest, validate, featurize, train, ensemble and report."""

import logging
import uuid
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from nightcast.data_contracts.settings.config import OF_RUN
from nightcast.data_contracts.settings.loading import job_config
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.parameters import RunOverrides
from nightcast.tasks import pipeline
from nightcast.tasks.storage import cache
from nightcast.tasks.tracking.training import track_training
from nightcast.tasks.validate.data_docs import data_docs_if_broken

logger = logging.getLogger(__name__)


@flow(name="train", persist_result=False)
def train(config: str = "tourism-monthly", settings: RunOverrides | None = None) -> Path:
    """Backtest, train and combine many models, then forecast and report.

    Args:
        config: A built-in config's name, or the path of a YAML config or of data.
        settings: Settings that override the config's.
    """
    chosen = job_config(config, settings, OF_RUN, "a single run")
    execute = PrefectExecutor(chosen.dask, chosen.model_names)
    with data_docs_if_broken():
        findings, folder = pipeline.run(execute, chosen)
    create_markdown_artifact(findings.summary(), "report", "The report's summary")
    error = execute.attempt(track_training, chosen, findings.trained, findings.evaluation, uuid.uuid4().hex, folder)
    if error:
        logger.warning("The forecast is written, but MLflow did not take the run: %s", error)
    logger.info("Wrote %s", folder)
    cache.prune()
    return folder
