"""The Web Traffic winner on slices of the contest's data: the last 62 days, after two that are not scored."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold
from nightcast.tasks.benchmark import panels
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Contestant, Row, against
from nightcast.tasks.featurize.features import featurize

GOAL = Goal(64, "smape", (7, 364), gap=2)
FOLD = Fold(GOAL.horizon, GOAL.horizon)
SLICES = ("wiki-2017", "wiki-spider-zh", "wiki-spider-es")
STEPS = 800
YEAR_WINDOW = 366
# Each changes one thing of a single seed's model. Attention stands in for the lags, so it must see a year back.
ABLATIONS: dict[str, dict[str, Any]] = {
    "one-seed": {},
    "one-checkpoint-unaveraged": {"ema": 0.0, "checkpoints": 1},
    "adam": {"optimizer": "adamw", "learning_rate": 1e-3, "schedule": "constant"},
    "adam-one-cycle": {"optimizer": "adamw"},
    "no-memory": {"lags": False},
    "fixed-attention": {"lags": False, "attention": "fixed", "lookback": YEAR_WINDOW},
    "learned-attention": {"lags": False, "attention": "learned", "lookback": YEAR_WINDOW},
}


@cache
def _case(data: str) -> Case:
    panel = panels.page_views(data)
    features = featurize(FOLD.history(panel), GOAL.seasons, neighbour_count=0)
    return Case(features.attach(panel), GOAL, FOLD, counts=True)


class WebTraffic(Benchmark):
    """Scores on slices cannot be compared with the leaderboard, so nothing counts as published."""

    metrics = ("smape",)

    @property
    def size(self) -> str:
        if self.full:
            return "The winner's size, s32: 267 units, a window of 283 days, 11,500 steps of 256 windows, 3 seeds."
        return f"Reduced size: 48 units for 267, a window of 96 days for 283, {STEPS} steps of 64 windows, 3 seeds."

    def case(self, data: str, horizon: int) -> Case:
        return _case(data)

    def contestants(self) -> Iterator[Contestant]:
        name, options = (
            ("winner-s32", {}) if self.full else ("winner", {"steps": STEPS, "patience": 0, "checkpoints": 10})
        )
        for data in SLICES:
            yield from (self.contestant(data, GOAL.horizon, rule) for rule in ("seasonal-naive", "median-of-medians"))
            yield self.contestant(data, GOAL.horizon, "winner", name, seeds=3, **options)
        for label, change in ABLATIONS.items():
            yield self.contestant(SLICES[0], GOAL.horizon, f"winner-{label}", name, **options | change)

    def findings(self, rows: list[Row]) -> list[str]:
        medians = {row.data: row for row in rows if row.model == "median-of-medians"}
        return [against(row, medians[row.data]) for row in rows if row.model == "winner"]
