"""A search from start to end: Optuna's study, each trial's record in MLflow, and the folder of results."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import optuna
import polars as pl
from filelock import FileLock, Timeout
from optuna.trial import FrozenTrial, TrialState

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks import pipeline
from nightcast.tasks.ingest.stage import input_files
from nightcast.tasks.ingest.weights import with_weights
from nightcast.tasks.report.text import text_table
from nightcast.tasks.search.space import with_options
from nightcast.tasks.search.trials import Search, SplitKind, error_of, prepare
from nightcast.tasks.stage import Executor, stage, with_progress
from nightcast.tasks.storage.owned import OwnedFolder
from nightcast.tasks.storage.tables import write_table
from nightcast.tasks.tracking.tracker import MLFLOW_ERRORS, Tracker
from nightcast.tasks.train.jobs import Failure

MAX_TRIALS = 10_000
STUDY, TRIALS, BEST, SUMMARY = "study.db", "trials.csv", "best.yaml", "summary.txt"
BASELINE = ModelSpec(name="seasonal-naive")

logger = logging.getLogger(__name__)


def run_search(execute: Executor, config: Config, trials: int, vary: Mapping[str, str], kind: SplitKind) -> Path:
    if not 1 <= trials <= MAX_TRIALS:
        raise NightcastError(f"The number of trials must be from 1 to {MAX_TRIALS:,}, not {trials}.")
    folder = results_folder(Path(config.out or f"runs/{config.name}-search").expanduser().resolve())
    folder.check([TRIALS, BEST, SUMMARY], input_files(config))
    reading, _ = pipeline.read(execute, config)
    search = prepare(execute, config, with_weights(reading.panel, config.weight, config.decimal), vary, kind)
    with open_study(search, folder.path) as study:
        for number in with_progress(range(len(finished(study)), trials), "trials"):
            run_trial(execute, search, study, number)
            if error := execute.attempt(track_trial, search, finished(study)[number], number):
                logger.warning("Trial %d is kept, but MLflow did not take it: %s", number, error)
        conclude(execute, search, study, folder)
    return folder.path


def results_folder(path: Path) -> OwnedFolder:
    whole = all((path / name).is_file() for name in (STUDY, TRIALS, BEST, SUMMARY))
    return OwnedFolder(path, "search", [TRIALS, BEST, SUMMARY] if whole else [])


@contextmanager
def open_study(search: Search, folder: Path) -> Iterator[optuna.Study]:
    """The study in a folder, with any trial that a stopped search left unfinished queued again."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".study.lock", timeout=0).acquire()
    except Timeout:
        raise NightcastError(f"Another search is running in {folder}; wait for it, or give another --out.") from None
    with lock:
        storage = f"sqlite:///{quote(str(folder / STUDY))}"
        study = optuna.create_study(storage=storage, study_name=search.name, load_if_exists=True)
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(trial.number, state=TrialState.FAIL)
            study.enqueue_trial(trial.params)
        yield study


def finished(study: optuna.Study) -> list[FrozenTrial]:
    return [trial for trial in study.trials if trial.state.is_finished() and "seconds" in trial.user_attrs]


def run_trial(execute: Executor, search: Search, study: optuna.Study, number: int) -> None:
    """Some options diverge, or do not go together. Their trial fails, and the search goes on."""
    study.sampler = optuna.samplers.TPESampler(seed=search.config.seed + number, n_startup_trials=6)
    trial, started = study.ask(search.space), time.monotonic()
    spec = with_options(search.spec, trial.params).model_copy(update={"label": f"trial-{number}"})
    result: float | Failure | NightcastError
    try:
        result = error_of(execute, search, spec, search.tuning)
    except NightcastError as error:
        result = error
    trial.set_user_attr("seconds", time.monotonic() - started)
    if isinstance(result, float):
        trial.set_user_attr("failure", None)
        study.tell(trial, result)
        logger.info("Trial %d: %s %.4g with %s", number, LABELS[search.goal.metric], result, trial.params)
    else:
        trial.set_user_attr("failure", str(result))
        study.tell(trial, state=TrialState.FAIL)
        logger.info("Trial %d: %s with %s", number, result, trial.params)


@stage("track-trial-{number}", retry_on=MLFLOW_ERRORS)
def track_trial(search: Search, trial: FrozenTrial, number: int) -> None:
    params = {"model": search.spec.name, "split": search.kind, **search.spec.options, **trial.params}
    metrics, tags, facts = {search.goal.metric: trial.value}, {"search": search.name}, trial.user_attrs
    tracker = Tracker(f"{search.config.name}-search", batch=f"{search.name}-{number}")
    tracker.log(f"trial-{number}", params, metrics, tags=tags, seconds=facts["seconds"], error=facts["failure"])


def conclude(execute: Executor, search: Search, study: optuna.Study, folder: OwnedFolder) -> None:
    """Write every trial, the config with the best options, and how they fare on the fold that no trial saw."""
    trials, metric = finished(study), search.goal.metric
    rows = [{"trial": k, "error": trial.value, **trial.params, **trial.user_attrs} for k, trial in enumerate(trials)]
    table = pl.DataFrame(rows, infer_schema_length=None).sort("error", nulls_last=True)
    if all(trial.value is None for trial in trials):
        with folder.replacing() as draft:
            write_table(table, draft / TRIALS)
        raise NightcastError(f"Every trial failed, the last with {trials[-1].user_attrs['failure']}")

    def error(spec: ModelSpec, last: bool) -> float:
        result = error_of(execute, search, spec, search.last if last else search.tuning)
        return float("inf") if isinstance(result, Failure) else result

    found = with_options(search.spec, study.best_params)
    errors = {"best trial": (study.best_value, error(found, last=True))}
    for title, spec in {"untuned": search.spec, "seasonal-naive": BASELINE}.items():
        errors[title] = (error(spec, last=False), error(spec, last=True))
    if errors["best trial"][0] < errors["untuned"][0]:
        best, verdict = found, f"Best of {len(trials)} trials: {study.best_params}"
    else:
        best, verdict = search.spec, "No trial beat the untuned model."
    lines = [[title, f"{searched:.4g}", f"{unseen:.4g}"] for title, (searched, unseen) in errors.items()]
    summary = text_table([LABELS[metric], search.kind, "last fold"], lines, "lrr")
    config = search.config.changed(models=[best.model_dump()], extra_models=[], metric=metric, out=None)
    with folder.replacing() as draft:
        write_table(table, draft / TRIALS)
        (draft / BEST).write_text(config.to_yaml(), encoding="utf-8")
        (draft / SUMMARY).write_text(f"{summary}\n\n{verdict}\n", encoding="utf-8")
