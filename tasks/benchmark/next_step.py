"""Two LSTM layers forecast one step from a few steps of several variables. The first 80% of a year trains."""

import math
from collections.abc import Iterator
from typing import Any, ClassVar

from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold
from nightcast.tasks.benchmark import panels
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Contestant, Row, against

BATCH = 32
NETWORK: dict[str, Any] = {"hidden": 128, "layers": 2, "extras": False, "recency": 1.0, "full_windows": True}
TEACHING_RECIPE: dict[str, Any] = {
    **{"scaler": "none", "log": False, "raw_covariates": True, "loss": "mse", "batch_size": BATCH},
    **{"learning_rate": 1e-3, "schedule": "constant", "clip": 0.0, "patience": 0},
}
OUR_RECIPE: dict[str, Any] = {
    "scaler": "series",
    "log": False,
    "changes": True,
    "batch_size": 128,
    "ema": 0.99,
    "patience": 0,
}


class NextStep(Benchmark):
    """The figures quoted for the teaching recipe are for other years, so they are only context."""

    metrics = ("rmse", "mae")
    lookback: ClassVar[int]
    epochs: ClassVar[int]
    context: ClassVar[str]
    ours: ClassVar[dict[str, Any]]

    @property
    def panel(self) -> Panel:
        return panels.with_weather(self.name)

    @property
    def size(self) -> str:
        return f"The recipe's size: two layers of 128 and {self.epochs} epochs, so --full changes nothing."

    def case(self, data: str, horizon: int) -> Case:
        length = int(self.panel.lengths[0])
        test = length - int(0.8 * length)
        return Case(self.panel, Goal(horizon, "rmse", self.panel.grid.seasons), Fold(test, test), needs=self.lookback)

    def contestants(self) -> Iterator[Contestant]:
        network: dict[str, Any] = NETWORK | {"lookback": self.lookback}
        steps = self.epochs * math.ceil(0.8 * self.panel.lengths[0] / BATCH)
        yield self.contestant(self.name, 1, "persistence", "naive")
        yield self.contestant(self.name, 1, "lstm-source-recipe", "lstm", **network | TEACHING_RECIPE, steps=steps)
        yield self.contestant(self.name, 1, "lstm", **network | OUR_RECIPE | self.ours)

    def findings(self, rows: list[Row]) -> list[str]:
        persistence, *others = (row for row in rows if row.metric == "rmse")
        return [*(against(row, persistence) for row in others), self.context]


class Seoul(NextStep):
    lookback, epochs = 3, 50
    context = "The data is Seoul's Jongno-gu station in 2021. The recipe is quoted at RMSE 7.94 on 2020."
    ours: ClassVar = {"loss": "mae", "steps": 400}


class Jena(NextStep):
    lookback, epochs = 2, 20
    context = "The data is Jena in 2020. The recipe is quoted at RMSE 0.80 on 2016."
    ours: ClassVar = {"steps": 1500}
