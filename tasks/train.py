"""Trains one model and seed through the folds, carrying its weights from each cutoff to the next and to the end."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.backtest import run_fold
from nightcast.models.base import Fitted, History
from nightcast.tasks import featurize
from nightcast.tasks.plan import Job, Plan

FOLD_EFFORT = 0.25  # Shares of the first fit's training, spent at each later fold and on all the data.
FINAL_EFFORT = 0.5

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    """A job's forecasts for each fold and its final fit, or the `error` that stopped it."""

    job: Job
    fitted: Fitted | None = None
    forecasts: list[np.ndarray] = field(default_factory=list)
    errors: list[float] = field(default_factory=list)
    histories: list[History] = field(default_factory=list)
    seconds: float = 0.0
    error: str | None = None

    @property
    def status(self) -> str:
        if self.error:
            return f"failed: {self.error}"
        return "ran out of time" if any(history.stopped == "time limit" for history in self.histories) else "ok"

    @property
    def curve(self) -> list[dict[str, float]]:
        """The learning curves of all the fits, end to end."""
        starts = np.cumsum([0, *(history.steps for history in self.histories)]).tolist()
        return [
            p | {"step": p["step"] + start} for h, start in zip(self.histories, starts, strict=False) for p in h.curve
        ]

    def save(self, folder: Path) -> None:
        assert self.fitted is not None
        self.fitted.save(folder / "model")
        np.savez(folder / "forecasts.npz", *self.forecasts)
        facts = {"job": asdict(self.job), "histories": [asdict(history) for history in self.histories]}
        (folder / "outcome.json").write_text(json.dumps(facts | {"errors": self.errors, "seconds": self.seconds}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        facts = json.loads((folder / "outcome.json").read_text())
        with np.load(folder / "forecasts.npz") as arrays:
            forecasts = list(arrays.values())
        histories = [History(**history) for history in facts["histories"]]
        fitted = registry.load(folder / "model")
        return cls(Job(**facts["job"]), fitted, forecasts, facts["errors"], histories, facts["seconds"])


def failure(job: Job, error: BaseException) -> str:
    """Report a job's failure, and put it in words."""
    logger.warning("%s failed, and the run goes on without it: %s", job.key, error)
    return f"{type(error).__name__}: {error}"


def features_at(panel: Panel, plan: Plan, cutoff: int) -> pl.DataFrame:
    """The features at a fold's cutoff. The cutoff after the last fold is the end of the data."""
    history = plan.folds[cutoff].history(plan.sample(panel)) if cutoff < len(plan.folds) else panel
    return featurize.learn(history, plan.goal.seasons, plan.neighbours)


def train(job: Job, panel: Panel, plan: Plan, features: Sequence[pl.DataFrame]) -> Outcome:
    model, outcome, started = job.model(plan.goal), Outcome(job), time.monotonic()
    efforts = [1.0, *[FOLD_EFFORT] * (len(plan.folds) - 1), FINAL_EFFORT]

    def allowance(index: int) -> float | None:
        if job.time_limit is None:
            return None
        return max(job.time_limit - (time.monotonic() - started), 1e-3) * efforts[index] / sum(efforts[index:])

    for index, fold in enumerate(plan.folds):
        sample = featurize.attach(plan.sample(panel), features[index])
        result = run_fold(model, sample, fold, outcome.fitted, efforts[index], allowance(index))
        outcome.fitted = result.fitted
        outcome.forecasts.append(result.forecast)
        outcome.errors.append(result.score(plan.goal.metric))
        outcome.histories.append(result.fitted.history)
    outcome.fitted = model.fit(featurize.attach(panel, features[-1]), outcome.fitted, efforts[-1], allowance(-1))
    outcome.histories.append(outcome.fitted.history)
    outcome.seconds = time.monotonic() - started
    logger.info("Trained %s in %.1f s: %s %.4g", job.key, outcome.seconds, plan.goal.metric, outcome.errors[-1])
    return outcome
