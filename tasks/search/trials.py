"""Scores a model's options. Trials never see the last fold, which a run reports and the search's end checks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models import custom
from nightcast.models.base import Goal
from nightcast.models.evaluation.backtest import Scoring, Split
from nightcast.tasks import pipeline
from nightcast.tasks.search.space import Space, chosen_model, make_space
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage.digests import json_digest
from nightcast.tasks.train.jobs import Failure
from nightcast.tasks.train.plan import jobs_of, make_plan

SplitKind = Literal["walk-forward", "side-by-side"]
HELD_OUT_SHARE = 5  # Side by side, one series in this many is scored.


@dataclass(frozen=True)
class Search:
    config: Config
    spec: ModelSpec
    goal: Goal
    kind: SplitKind
    space: Space
    tuning: list[Split]  # Of what precedes the last fold.
    last: list[Split]
    name: str  # Tells apart the searches in one folder: a changed setting starts a new one.


def _side_by_side(split: Split) -> Split:
    """Scores series that training never saw. It does see the scored period of the others, which flatters."""
    panel = split.panel
    if len(panel) < HELD_OUT_SHARE:
        raise NightcastError(f"A side-by-side split needs at least {HELD_OUT_SHARE} series; use walk-forward.")
    scored, others = np.split(np.random.default_rng(0).permutation(len(panel)), [len(panel) // HELD_OUT_SHARE])
    return Split(panel.take(np.sort(scored)), split.fold, panel.take(np.sort(others)))


def prepare(execute: Executor, config: Config, panel: Panel, vary: Mapping[str, str], kind: SplitKind) -> Search:
    spec, whole = chosen_model(config, None, {}), make_plan(panel, config)
    space = make_space(spec, whole.goal, vary)
    visible = whole.folds[-1].history(whole.sample(panel))
    tuning = pipeline.featurize_folds(execute, visible, replace(make_plan(visible, config), goal=whole.goal))
    if kind == "side-by-side":
        tuning = [_side_by_side(tuning[-1])]
    last = pipeline.featurize_folds(execute, panel, replace(whole, folds=whole.folds[-1:]))
    settings = config.model_dump(mode="json", exclude={"out", "dask"})
    name = json_digest([settings, kind, sorted(map(str, space.items())), panel.digest(), custom.code_digest(spec.name)])
    return Search(config, spec, whole.goal, kind, space, tuning, last, name[:16])


def error_of(execute: Executor, search: Search, spec: ModelSpec, splits: list[Split]) -> float | Failure:
    """The mean over the folds and the spec's seeds."""
    config, metric, errors = search.config, search.goal.metric, []
    jobs = jobs_of(spec, config.seed, config.time_limit and config.time_limit / spec.seeds)
    for outcome in pipeline.backtest(execute, jobs, search.goal, splits, Scoring((metric,), keep_forecasts=False)):
        if isinstance(outcome, Failure):
            return outcome
        errors += [fold.errors[metric] for fold in outcome.backtest.folds]
    if not np.isfinite(errors).all():
        return Failure(jobs[0], FloatingPointError("no point could be scored"))
    return float(np.mean(errors))
