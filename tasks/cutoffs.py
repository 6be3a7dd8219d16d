"""A backtest at the user's own cutoffs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.backtest import Scoring
from nightcast.models.evaluation.folds import Fold
from nightcast.tasks import pipeline
from nightcast.tasks.ensemble.backtest_rows import backtest_rows
from nightcast.tasks.ensemble.combination import score_folds, seeds_of
from nightcast.tasks.ingest.time.bounds import positions_of
from nightcast.tasks.ingest.weights import with_weights
from nightcast.tasks.stage import Executor
from nightcast.tasks.train.plan import make_plan

MAX_CUTOFFS = 100


def _origins(reading: Reading, cutoffs: Sequence[object]) -> list[int]:
    """The position after the last step that each cutoff lets a model see."""
    panel = reading.panel
    if not 0 < len(cutoffs) <= MAX_CUTOFFS:
        raise NightcastError(f"Give from 1 to {MAX_CUTOFFS} cutoffs.")
    if not panel.aligned:
        raise NightcastError("Cutoffs are dates, so most series must end together. Set `ends: shared`, or use `folds`.")
    origins = np.unique(
        positions_of(panel.grid, pl.Series(map(str, cutoffs)), "cutoffs", reading.source, True)
    ).tolist()
    first, end = int(panel.starts.min()), int(panel.ends.max())
    if outside := [origin for origin in origins if not first < origin < end]:
        raise NightcastError(
            f"The cutoff {panel.grid.label(outside[0] - 1)} needs data both up to it and after it, and the data runs "
            f"from {panel.grid.label(first)} to {panel.grid.label(end - 1)}."
        )
    return origins


def backtest_at(execute: Executor, config: Config, reading: Reading, cutoffs: Sequence[object]) -> pl.DataFrame:
    """The plan, with its usual folds, comes from before the first cutoff. Those folds give its ensemble its weights."""
    panel = with_weights(reading.panel, config.weight, config.decimal)
    origins, end = _origins(reading, cutoffs), int(panel.ends.max())
    plan = execute(make_plan, panel.until(origins[0]), config)
    before = [replace(fold, back=fold.back + end - origins[0]) for fold in plan.folds]
    own = [Fold(end - origin, plan.goal.horizon) for origin in origins]
    plan = replace(plan, folds=(*before, *own))
    sample = plan.sample(panel)
    for fold, origin in zip(own, origins, strict=True):
        if not len(fold.points(sample, plan.goal).rows):
            raise NightcastError(f"There are no values to score after the cutoff {panel.grid.label(origin - 1)}.")
    splits = pipeline.featurize_folds(execute, panel, plan)
    outcomes = pipeline.backtest(execute, plan.jobs, plan.goal, splits, Scoring((plan.goal.metric,)))
    folds, priors = score_folds(panel, config, plan, seeds_of(outcomes))
    return backtest_rows(folds, priors, plan, config.quantiles, len(before))
