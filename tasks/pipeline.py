"""The order of the stages, written once: ingest, validate, featurize, train, ensemble, report.

`execute` decides how each stage runs: in memory for `fit`, or as a Prefect task for the flows.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nightcast.data_contracts.buffers import return_freed_memory
from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.evaluation.backtest import Scoring, Split
from nightcast.models.local import analogues
from nightcast.models.rebasing import rebased
from nightcast.tasks.ensemble.evaluation import evaluate
from nightcast.tasks.ensemble.forecasting import chunk_rows, predict
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.ensemble.trained import Trained, ensemble
from nightcast.tasks.featurize.features import featurize
from nightcast.tasks.ingest.stage import ingest
from nightcast.tasks.ingest.weights import with_weights
from nightcast.tasks.report.page import Findings
from nightcast.tasks.report.run_folder import destination, report
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage import delivery
from nightcast.tasks.storage.cache import CacheError
from nightcast.tasks.totals import joint
from nightcast.tasks.totals.backtest import reconcile
from nightcast.tasks.totals.forecasting import Sampling, join_parts, settings_of_totals, sum_up
from nightcast.tasks.totals.groups import Hierarchy
from nightcast.tasks.totals.history import sum_history
from nightcast.tasks.train.jobs import Failure, Job, Outcome, train
from nightcast.tasks.train.plan import Plan, for_training, make_plan, plan_totals
from nightcast.tasks.validate.future import check_future
from nightcast.tasks.validate.stages import profile_on_workers, validate, validate_forecast
from nightcast.tasks.validate.verdicts import Verdict

logger = logging.getLogger(__name__)


def run(execute: Executor, config: Config, frame: Any = None) -> tuple[Findings, Path]:
    """Every stage, from the data to the run's folder."""
    reading, verdicts = read(execute, config, frame)
    folder = destination(config, reading.panel.grid)
    if config.write:
        delivery.check(config.write, config.locations, bool(config.totals))
    trained = fit(execute, config, reading)
    tables = forecast(execute, trained.predictor, reading.panel, config, trained.predictor.forecasts_days)
    findings = Findings(verdicts, trained, execute(evaluate, trained), tables, execute.link)
    return_freed_memory()
    execute(report, config, findings, folder)
    if config.write:
        totals = tables.totals.table.lazy() if tables.totals else None
        execute(delivery.deliver, config.write, config.write_table, tables.table, totals)
    return findings, folder.path


def read(execute: Executor, config: Config, frame: Any = None, by: Sequence[str] = ()) -> tuple[Reading, list[Verdict]]:
    """Ingest a frame or else the config's own data, and hold it to the input contract."""
    reading = execute(ingest, config, frame, by, execute)
    return_freed_memory()
    return reading, execute(validate, reading, config, profile_on_workers(execute, reading))


def fit(execute: Executor, config: Config, reading: Reading) -> Trained:
    """Train on the series, then on their totals, and choose how to reconcile the two."""
    reading = replace(reading, panel=(panel := with_weights(reading.panel, config.weight, config.decimal)))
    check_future(panel, config.gap + config.horizon)
    Hierarchy.of(panel, config.totals)  # A wrong column is refused before any training.
    plan = execute(make_plan, panel, config)
    parts = _fit(execute, config, reading, plan)
    if not config.totals:
        return parts
    history, settings = execute(sum_history, panel, config.totals, plan.goal), settings_of_totals(config, plan.goal)
    logger.info("Training on %s", counted(len(history), "total"))
    totals = _fit(execute, settings, Reading(history, "totals"), execute(plan_totals, history, settings, plan))
    return execute(reconcile, parts, totals)


def _fit(execute: Executor, config: Config, reading: Reading, plan: Plan) -> Trained:
    """Featurize at each cutoff, train every model and seed, and combine those that succeed."""
    panel = reading.panel
    splits = featurize_folds(execute, panel, plan)
    final = featurized(execute, rebased(for_training(panel, plan.backtest_series)), plan.goal, plan.neighbours)
    outcomes = backtest(execute, plan.jobs, plan.goal, splits, Scoring((plan.goal.metric,)), final)
    del splits, final
    return_freed_memory()
    return execute(ensemble, config, reading, plan, outcomes)


def featurized(execute: Executor, panel: Panel, goal: Goal, neighbours: int) -> Panel:
    """The panel with the features of its whole history."""
    return execute(featurize, panel, goal.seasons, neighbours).attach(panel)


def featurize_folds(execute: Executor, panel: Panel, plan: Plan) -> list[Split]:
    """Each fold of the plan, with the features of what came before its cutoff."""
    sample, splits = plan.sample(panel), []
    for fold in plan.folds:
        features = execute(featurize, fold.history(sample), plan.goal.seasons, plan.neighbours)
        splits.append(Split(features.attach(sample), fold))
    return splits


def backtest(
    execute: Executor,
    jobs: Sequence[Job],
    goal: Goal,
    splits: Sequence[Split],
    scoring: Scoring,
    final: Panel | None = None,
) -> list[Outcome]:
    """Take each job through the folds, and on to `final`. Whatever one model does, the others go on."""
    # Without a final fit, the caller may be timing each model on the processor, which would count the others too.
    thread_safe = [final is not None and job.model(goal).is_thread_safe for job in jobs]
    results = execute.attempt_each(train, [(job, goal, splits, scoring, final) for job in jobs], thread_safe)
    outcomes: list[Outcome] = []
    for job, result in zip(jobs, results, strict=True):
        if isinstance(result, CacheError):
            raise result
        if isinstance(result, Exception):
            logger.warning("%s failed: %s", job.key, result)
            outcomes.append(Failure(job, result))
        else:
            outcomes.append(result)
    return outcomes


def forecast(
    execute: Executor, predictor: Predictor, panel: Panel, config: Config, days: bool = False
) -> ForecastTables:
    """Forecast the series and their totals, and hold both to their contracts. With `days`, also each day's chances.

    `config` is the one with which the panel was read. Its limits hold, whatever those of training were.
    """
    predictor = predictor.with_settings(config, "minimum", "maximum")
    if not predictor.totals:
        return _predict(execute, predictor, panel, days)
    sampling = Sampling.of(predictor, panel)
    tables, parts, history = forecast_jointly(execute, predictor, panel, sampling, days)
    assert history
    return execute(sum_up, predictor, tables, parts, sampling.totals, history)


def forecast_jointly(
    execute: Executor, predictor: Predictor, panel: Panel, sampling: Sampling, days: bool = False
) -> tuple[ForecastTables, joint.Parts, Panel | None]:
    """The forecast, all that is needed to draw its paths, and the totals' history."""
    history, own = None, None
    tables = _predict(execute, predictor, panel, days, sampling.kept)
    if predictor.totals:
        history = execute(sum_history, panel, predictor.config.totals, predictor.goal)
        own = _predict(execute, predictor.totals.predictor, history, drawn=np.ones(len(history), bool))
    return *execute(join_parts, predictor, panel, tables, sampling, own), history


def _predict(
    execute: Executor, predictor: Predictor, panel: Panel, days: bool = False, drawn: np.ndarray | None = None
) -> ForecastTables:
    """In chunks. `drawn` marks the series whose paths will be drawn."""
    predictor.check_fits(panel)
    shared = predictor.with_shared_features(panel)
    if predictor.calibration and (predictor.config.static or predictor.config.future):
        placed = analogues.place(
            panel, predictor.goal, lambda rows: predictor.marginals(predictor.with_own_features(shared.take(rows)))
        )
        predictor = replace(predictor, placed=placed)
    alone = replace(predictor, totals=None)
    calls = [
        (alone, shared.take(rows), rows.start, days, None if drawn is None else drawn[rows])
        for rows in chunk_rows(len(panel), predictor.goal.horizon)
    ]
    return_freed_memory()
    chunks = execute.each(predict, calls)
    return_freed_memory()
    verdicts = execute(validate_forecast, [chunk.profile for chunk in chunks], predictor.config)
    return ForecastTables(panel, predictor.config, chunks, verdicts)
