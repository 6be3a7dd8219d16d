"""What a training leaves in MLflow: a parent run, and a child for each model and seed."""

import logging
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.backtest import Backtest
from nightcast.tasks.ensemble.evaluation import Evaluation
from nightcast.tasks.ensemble.leaderboard import METRICS
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.report.run_folder import CONFIG, LEADERBOARD, REPORT, TOTALS_LEADERBOARD
from nightcast.tasks.report.text import plain
from nightcast.tasks.report.verdict import verdict
from nightcast.tasks.stage import stage
from nightcast.tasks.tracking.packaging import log_model
from nightcast.tasks.tracking.tracker import MLFLOW_ERRORS, RunAddress, Tracker, of_level
from nightcast.tasks.train.jobs import Failure, status_of
from nightcast.tasks.train.presets import BASELINES

logger = logging.getLogger(__name__)


@stage("track", retry_on=MLFLOW_ERRORS)
def track_training(
    config: Config,
    trained: Trained,
    evaluation: Evaluation,
    batch: str,
    folder: Path | None,
    prefect_link: str | None,
    night: RunAddress | None = None,
) -> RunAddress:
    """With a run's `folder`, its report and its model are logged too. A night's training goes under its `night`."""
    tracker = Tracker(config.name, batch)
    run = _log_runs(tracker, config, trained, evaluation, night)
    if folder:
        for name in (REPORT, LEADERBOARD, CONFIG, *([TOTALS_LEADERBOARD] if config.totals else [])):
            tracker.client.log_artifact(run, str(folder / name))
        tracker.describe(run, f"{plain(verdict(trained.predictor))} The results are in {plain(folder)}", prefect_link)
        logger.info("Logged to MLflow as %s", log_model(run, trained.predictor, "ensemble"))
    return RunAddress(tracker.experiment, run)


def _curve(backtest: Backtest) -> list[dict[str, float]]:
    return [{key if key == "step" else f"{key}_loss": v for key, v in point.items()} for point in backtest.curve]


def _log_runs(
    tracker: Tracker, config: Config, trained: Trained, evaluation: Evaluation, night: RunAddress | None
) -> str:
    """Return the parent run's id. It and its children name their parameters and metrics alike."""
    goal = trained.plan.goal
    board = {row["model"]: row for row in trained.predictor.leaderboard.iter_rows(named=True)}
    shared = {
        "metric": trained.plan.metric,
        "horizon": config.horizon,
        "season": goal.season,
        "folds": len(trained.plan.folds),
        "preset": "custom" if config.models else config.preset,
        "data": config.data,
        "data_digest": trained.reading.panel.digest(),
    }
    baselines = {f"{name}_error".replace("-", "_"): board[name]["error"] for name in BASELINES}
    scores: dict[str, Any] = {name: board["ensemble"][name] for name in ("error", "validation_error", *METRICS)}
    seconds = board["ensemble"]["seconds"]
    scores |= {
        "seconds": seconds,
        "pinball": board["ensemble"]["pinball"],
        "coverage_80": evaluation.coverage["80%"],
    } | baselines
    for level, _, errors in totals.errors() if (totals := trained.predictor.totals) else ():
        scores[of_level(level, "error")] = errors["published"]
        scores[of_level(level, "seasonal_naive_error")] = errors.get("seasonal-naive")
    curve = [{"step": k, "error_by_step": error} for k, error in enumerate(evaluation.by_step["ensemble"], start=1)]
    params = shared | {"model": "ensemble", "seed": config.seed}
    name = f"{config.name} {'training ' if night else ''}{datetime.now(UTC):%Y-%m-%d %H:%M}"
    parent = tracker.log(name, params, scores, curve, night.run if night else None, seconds=seconds)
    for outcome in trained.outcomes:
        job, tags = outcome.job, {"status": status_of([outcome])}
        # The compare view opens on the first metric, and on the first parameters by name that differ.
        params = shared | {"model": job.title, "seed": job.seed}
        if isinstance(outcome, Failure):
            options = {f"with.{name}": value for name, value in job.options.items()}
            tracker.log(job.key, options | params, baselines, parent=parent, tags=tags, error=str(outcome))
            continue
        backtest = outcome.backtest
        options = {f"with.{name}": value for name, value in asdict(job.model(goal).options).items()}
        scores = {"error": None} | evaluation.by_job[job.key] | baselines
        scores |= {
            "seconds": backtest.seconds,
            "weight": board[job.title]["weight"],
            "pinball": board[job.title]["pinball"],
        }
        if trained.plan.metric == "pinball":  # Its seeds share a distribution.
            scores |= {name: board[job.title][name] for name in ("error", "validation_error")}
        scores["steps"] = sum(history.steps for history in backtest.histories)
        tracker.log(job.key, options | params, scores, _curve(backtest), parent, tags, backtest.seconds)
    return parent
