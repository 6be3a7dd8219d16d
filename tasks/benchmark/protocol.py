"""What a benchmark is: cases for the backtester, the contestants that compete on them, and the published figures."""

import csv
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold
from nightcast.tasks.train.jobs import Job


@dataclass(frozen=True)
class Case:
    panel: Panel
    goal: Goal
    fold: Fold
    counts: bool = False  # Round forecasts to counts before scoring them.
    needs: int = 0  # Score only windows with a value among this many last steps; 0 for all.


@dataclass(frozen=True)
class Contestant:
    """A line of the table. The forecasts of several jobs are pooled into one."""

    data: str
    horizon: int
    model: str
    jobs: tuple[Job, ...]


class Row(NamedTuple):
    data: str
    model: str
    horizon: int | None
    metric: str
    ours: float
    published: float | None


@cache
def published_figures() -> dict[tuple[str, ...], float]:
    """The papers' errors by source, data, model, horizon and metric. docs/published-results.md credits them."""
    _, *lines = csv.reader(Path(__file__).with_name("published.csv").read_text().splitlines())
    return {tuple(key): float(figure) for *key, figure in lines}


@dataclass(frozen=True)
class Benchmark(ABC):
    name: str
    full: bool = False
    seed: int = 0

    metrics: ClassVar[tuple[str, ...]]
    source: ClassVar[str] = ""  # Its lines in published.csv.

    @property
    @abstractmethod
    def size(self) -> str:
        """A sentence on what is trained."""

    @abstractmethod
    def case(self, data: str, horizon: int) -> Case: ...

    @abstractmethod
    def contestants(self) -> Iterable[Contestant]: ...

    def published(self, data: str, model: str, horizon: int | None, metric: str) -> float | None:
        """The figure that was published for the same data and protocol, if there is one."""
        return published_figures().get((self.source, data, model, str(horizon or ""), metric))

    def row(self, data: str, model: str, horizon: int | None, metric: str, ours: float) -> Row:
        return Row(data, model, horizon, metric, ours, self.published(data, model, horizon, metric))

    def pool(self, forecasts: Sequence[np.ndarray]) -> np.ndarray:
        return np.mean(forecasts, axis=0)

    def derived(self, rows: list[Row]) -> list[Row]:
        """Further rows that follow from the scored ones."""
        return []

    def findings(self, rows: list[Row]) -> list[str]:
        """Sentences to print under the table."""
        return []

    def contestant(
        self, data: str, horizon: int, label: str, name: str = "", seeds: int = 1, **options: Any
    ) -> Contestant:
        return Contestant(
            data, horizon, label, tuple(Job(label, name or label, self.seed + k, options) for k in range(seeds))
        )


def against(row: Row, baseline: Row) -> str:
    """How a row compares with its baseline, in words."""
    change = row.ours / baseline.ours - 1
    return f"{row.data}: {row.model} is {abs(change):.1%} {'above' if change > 0 else 'below'} {baseline.model}."
