"""The main job: ingest, validate, featurize, train, ensemble and report."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from nightcast.data_contracts.config import Config, load_config
from nightcast.flows import steps
from nightcast.tasks import cache, record, stages
from nightcast.tasks.publish import destination, publish
from nightcast.tasks.report import report
from nightcast.tasks.tracking import Tracker

logger = logging.getLogger(__name__)


def track(config: Config, data: Path, trained: steps.Trained, folder: Path) -> None:
    tracker = Tracker(config.name)
    run = record.log_training(tracker, config, data, trained.plan, trained.jobs, trained.ensemble)
    for name in ("report.html", "leaderboard.csv", "config.yaml"):
        tracker.client.log_artifact(run, str(folder / name))
    logger.info("Logged to MLflow as %s", record.log_model(run, trained.ensemble / "model"))


def warm_up(config: Config) -> None:
    """Do what needs no server while one starts. The flow finds it done, and a mistake shows before the wait."""
    destination(config)
    data = stages.ingest(config)
    stages.validate(config, data)
    stages.plan(config, data)


@flow(name="train", persist_result=False)
def train(config: str = "tourism-monthly", settings: dict[str, Any] | None = None) -> Path:
    """Backtest, train and combine many models, then forecast and report.

    Args:
        config: A built-in config's name, or the path of a YAML config or of data.
        settings: Settings that override the config's, such as {"horizon": 14, "out": "runs/mine"}.
    """
    chosen = load_config(config, **settings or {})
    folder = destination(chosen)
    data = steps.ingest(chosen)
    checked = steps.validate(chosen, data)
    trained = steps.train_ensemble(chosen, data, checked)
    forecast = steps.forecast(chosen, trained.ensemble, data)
    written = steps.step(report)(data, checked, trained.ensemble, forecast)
    folder = steps.step(publish)(chosen, folder, checked, trained.ensemble, forecast, written)
    create_markdown_artifact((written / "summary.md").read_text(encoding="utf-8"), "report", "The report's summary")
    tracked = steps.step(track)(chosen, data, trained, folder, return_state=True)
    if tracked.is_failed():
        logger.warning("The forecast is written, but MLflow did not take the run: %s", tracked.message)
    logger.info("Wrote %s", folder)
    cache.prune()
    return folder
