"""The stages as Prefect tasks, and the runs of them that several flows share."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from nightcast.data_contracts.config import Config
from nightcast.flows.runners import spread
from nightcast.tasks import stages
from nightcast.tasks.forecaster import Forecaster, chunks, model_folder
from nightcast.tasks.plan import Plan
from nightcast.tasks.train import failure

P = ParamSpec("P")
R = TypeVar("R")


def step(function: Callable[P, R], run_name: str | None = None) -> Task[P, R]:
    """Prefect's own cache misses edits to files and helpers, so stages keep theirs; see tasks/cache.py."""
    name = function.__name__.replace("_", "-")
    return Task(function, name=name, task_run_name=run_name or name, cache_policy=NO_CACHE, persist_result=False)


ingest = step(stages.ingest)
validate = step(stages.validate)
plan = step(stages.plan)
featurize = step(stages.featurize)
featurize_fold = step(stages.featurize_fold, "featurize-fold-{index}")
train = step(stages.train, "train-{job.key}")
ensemble = step(stages.ensemble)
predict = step(stages.predict, "predict-from-{rows[0]}")
gather = step(stages.gather, "validate-forecast")


@dataclass(frozen=True)
class Trained:
    plan: Plan
    jobs: list[Path | str]  # Each job's folder, or the error that stopped it.
    ensemble: Path


def train_ensemble(config: Config, data: Path, checked: Path) -> Trained:
    """Featurize at each cutoff, train every model and seed, and combine those that succeed."""
    planned = plan(config, data, wait_for=[checked])
    features = [featurize_fold(data, planned, index) for index in range(len(planned.folds))]
    features.append(featurize(data, planned.goal.seasons, planned.neighbours))
    calls = [{"job": job, "data": data, "plan": planned, "features": features} for job in planned.jobs]
    results = zip(planned.jobs, spread(config, train, calls), strict=True)
    jobs = [result if isinstance(result, Path) else failure(job, result) for job, result in results]
    return Trained(planned, jobs, ensemble(config, data, planned, jobs))


def forecast(config: Config, model: Path, data: Path) -> Path:
    """Predict in chunks with the model in a folder, and hold the whole to the forecast contract."""
    folder, forecaster, count = model_folder(model), Forecaster.load(model), len(stages.panel_in(data))
    features = featurize(data, forecaster.goal.seasons, forecaster.neighbours, wait_for=[model])
    ranges = [(part.start, part.stop) for part in chunks(count, forecaster.goal.horizon)]
    parts = spread(config, predict, [{"model": folder, "data": data, "features": features, "rows": r} for r in ranges])
    for part in parts:
        if isinstance(part, BaseException):
            raise part
    return gather(config, parts)
