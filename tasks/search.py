"""Searches one model's options with Optuna. Trials never see the last fold, which a run reports and the end checks."""

import hashlib
import inspect
import json
import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from urllib.parse import quote

import numpy as np
import optuna
import polars as pl
from filelock import FileLock, Timeout
from optuna.trial import TrialState

from nightcast.data_contracts.config import Config, ModelSpec
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.backtest import Fold, run_fold
from nightcast.models.base import Fitted, Model
from nightcast.models.metrics import LABELS, score
from nightcast.models.traits import mase_scale
from nightcast.tasks import featurize
from nightcast.tasks.cache import atomic, cached, file_digest
from nightcast.tasks.ingest.export import write_table
from nightcast.tasks.plan import Plan, checked_options, make_plan
from nightcast.tasks.search_space import Space, chosen_model, make_space, with_options
from nightcast.tasks.stages import panel_in
from nightcast.tasks.tracking import Tracker
from nightcast.tasks.train import FOLD_EFFORT

Split = Literal["walk-forward", "side-by-side"]
HELD_OUT_SHARE = 5  # Side by side, one series in this many is scored.
BASELINE = ModelSpec(name="seasonal-naive")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Search:
    config: Config
    data: Path
    split: Split
    space: Space
    whole: Plan  # Of all the data.
    tuning: Plan  # Of what precedes its last fold.
    name: str  # Tells apart the searches in one folder: a changed setting starts a new one.

    @property
    def spec(self) -> ModelSpec:
        return self.config.models[0]


def prepare(config: Config, data: Path, vary: Mapping[str, str], split: Split) -> Search:
    spec = chosen_model(config, None, {})
    panel = panel_in(data)
    whole = make_plan(panel, config)
    visible = whole.folds[-1].history(whole.sample(panel))
    if split == "side-by-side" and len(visible) < HELD_OUT_SHARE:
        raise NightcastError(f"A side-by-side split needs at least {HELD_OUT_SHARE} series; use walk-forward.")
    tuning = replace(make_plan(visible, config), goal=whole.goal)
    space = make_space(spec, whole.goal, vary)
    settings = config.model_dump(mode="json", exclude={"out"})
    key = json.dumps([settings, split, space, file_digest(sorted(data.rglob("*.npy")))], sort_keys=True, default=str)
    return Search(config, data, split, space, whole, tuning, hashlib.sha256(key.encode()).hexdigest()[:16])


def _featurized(panel: Panel, plan: Plan, fold: Fold) -> Panel:
    return featurize.attach(panel, featurize.learn(fold.history(panel), plan.goal.seasons, plan.neighbours))


def walk_forward(model: Model, panel: Panel, plan: Plan, time_limit: float | None) -> float:
    """The mean error over the folds, with the weights carried from each cutoff to the next."""
    efforts, errors = [1.0, *[FOLD_EFFORT] * (len(plan.folds) - 1)], []
    fitted: Fitted | None = None
    for fold, effort in zip(plan.folds, efforts, strict=True):
        limit = time_limit and time_limit * effort / sum(efforts)
        result = run_fold(model, _featurized(panel, plan, fold), fold, fitted, effort, limit)
        fitted = result.fitted
        errors.append(result.score(plan.goal.metric))
    return float(np.mean(errors))


def side_by_side(model: Model, panel: Panel, plan: Plan, time_limit: float | None) -> float:
    """The error on series that training never saw. It does see the scored period of the others, which flatters."""
    fold, order = plan.folds[-1], np.random.default_rng(0).permutation(len(panel))
    panel = _featurized(panel, plan, fold)
    scored, others = (panel.take(np.sort(rows)) for rows in np.split(order, [len(panel) // HELD_OUT_SHARE]))
    points = fold.points(scored, plan.goal)
    forecast = model.fit(others, time_limit=time_limit).predict(points.inputs)
    scale = mase_scale(fold.history(scored), plan.goal.season)[points.rows]
    return score(plan.goal.metric, forecast, points.truth, scale)


def evaluate(search: Search, spec: ModelSpec, last_fold: bool = False) -> float:
    """The error in the search's split, or on the last fold; the mean over the spec's seeds."""

    def write(folder: Path) -> None:
        config, whole = search.config, search.whole
        panel = whole.sample(panel_in(search.data))
        if last_fold:
            scorer, plan = walk_forward, replace(whole, folds=whole.folds[-1:])
        else:
            scorer = walk_forward if search.split == "walk-forward" else side_by_side
            panel, plan = whole.folds[-1].history(panel), search.tuning
        options, limit = checked_options(spec), config.time_limit and config.time_limit / spec.seeds
        models = [registry.create(spec.name, plan.goal, config.seed + k, **options) for k in range(spec.seeds)]
        (folder / "error.json").write_text(json.dumps(np.mean([scorer(model, panel, plan, limit) for model in models])))

    code = file_digest([Path(inspect.getfile(registry.entry(spec.name).kind))])  # It may be the user's own.
    folder = cached("search", [search.name, spec.model_dump(), last_fold, code], write)
    return json.loads((folder / "error.json").read_text())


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
        storage = f"sqlite:///{quote(str(folder / 'study.db'))}"
        study = optuna.create_study(storage=storage, study_name=search.name, load_if_exists=True)
        for trial in study.get_trials(states=[TrialState.RUNNING]):
            study.tell(trial.number, state=TrialState.FAIL)
            study.enqueue_trial(trial.params)
        yield study


def finished(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    return [trial for trial in study.trials if trial.state.is_finished() and "seconds" in trial.user_attrs]


def run_trial(search: Search, study: optuna.Study, number: int) -> None:
    study.sampler = optuna.samplers.TPESampler(seed=search.config.seed + number, n_startup_trials=6)
    trial, started, metric = study.ask(search.space), time.monotonic(), search.whole.goal.metric
    spec, error, failure = with_options(search.spec, trial.params), None, None
    try:
        error = evaluate(search, spec)
        if not math.isfinite(error):
            raise FloatingPointError("no point could be scored")
    except Exception as problem:  # Some settings diverge or do not go together; the search goes on.
        error, failure = None, f"{type(problem).__name__}: {problem}"
    seconds = time.monotonic() - started
    trial.set_user_attr("seconds", seconds)
    trial.set_user_attr("failure", failure)
    study.tell(trial, error, TrialState.FAIL if failure else TrialState.COMPLETE)
    logger.info("Trial %d: %s with %s", number, failure or f"{LABELS[metric]} {error:.4g}", trial.params)


def track_trial(search: Search, study: optuna.Study, number: int) -> None:
    trial = finished(study)[number]
    params = {"model": search.spec.name, "split": search.split, **search.spec.options, **trial.params}
    metrics, tags = {search.whole.goal.metric: trial.value}, {"search": search.name}
    tracker, facts = Tracker(f"{search.config.name}-search"), trial.user_attrs
    tracker.log(f"trial-{number}", params, metrics, tags=tags, seconds=facts["seconds"], error=facts["failure"])


def conclude(search: Search, study: optuna.Study, folder: Path) -> None:
    """Write trials.csv, the config with the best options, and how they fare on the fold that no trial saw."""
    trials, metric = finished(study), search.whole.goal.metric
    rows = [{"trial": k, "error": t.value, **t.params, **t.user_attrs} for k, t in enumerate(trials)]
    write_table(pl.DataFrame(rows, infer_schema_length=None).sort("error", nulls_last=True), folder / "trials.csv")
    if all(trial.value is None for trial in trials):
        raise NightcastError(f"Every trial failed, the last with {trials[-1].user_attrs['failure']}")
    found = with_options(search.spec, study.best_params)
    specs = {"best trial": found, "untuned": search.spec, "seasonal-naive": BASELINE}
    errors = {title: (evaluate(search, spec), evaluate(search, spec, last_fold=True)) for title, spec in specs.items()}
    best = found if errors["best trial"][0] < errors["untuned"][0] else search.spec
    with atomic(folder / "best.yaml") as draft:
        config = search.config.changed(models=[best.model_dump()], metric=metric, out=None)
        draft.write_text(config.to_yaml(), encoding="utf-8")
    lines = [f"{LABELS[metric]:<16}{search.split:>14}{'last fold':>12}"]
    lines += [f"{title:<16}{searched:>14.4g}{unseen:>12.4g}" for title, (searched, unseen) in errors.items()]
    verdict = (
        f"Best of {len(trials)} trials: {study.best_params}" if best is found else "No trial beat the untuned model."
    )
    (folder / "summary.txt").write_text("\n".join([*lines, "", verdict, ""]), encoding="utf-8")
