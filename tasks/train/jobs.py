"""One model with one seed, and how it fared."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal, Model
from nightcast.models.evaluation.backtest import Backtest, Scoring, Split, backtest
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.stage import stage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    title: str
    name: str
    seed: int
    options: dict[str, Any]
    candidate: bool = True  # One that is not may not join the ensemble, and is only there to be compared with.
    time_limit: float | None = None
    code: str = ""  # The digest of a custom model's code, so that an edit makes it another job.

    @property
    def key(self) -> str:
        return f"{self.title}-seed-{self.seed}"

    def model(self, goal: Goal) -> Model:
        return registry.create(self.name, goal, self.seed, **self.options)


@dataclass(frozen=True)
class Failure:
    job: Job
    error: Exception

    def __str__(self) -> str:
        return f"{type(self.error).__name__}: {self.error}"


@dataclass(frozen=True)
class Success:
    job: Job
    backtest: Backtest


Outcome = Success | Failure


def status_of(outcomes: Sequence[Outcome]) -> str:
    """In a leaderboard's words."""
    for outcome in outcomes:
        if isinstance(outcome, Failure):
            return f"failed: {outcome}"
        if outcome.backtest.ran_out_of_time:
            return "ran out of time"
    return "ok"


@stage("train-{job.key}", cached=True)
def train(job: Job, goal: Goal, splits: Sequence[Split], scoring: Scoring, final: Panel | None) -> Success:
    result, metric = backtest(job.model(goal), splits, scoring, final, job.time_limit), scoring.metrics[0]
    error = result.folds[-1].errors[metric]
    logger.info("Trained %s in %.1f s: %s %.4g", job.key, result.seconds, LABELS[metric], error)
    return Success(job, result)
