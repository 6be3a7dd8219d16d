"""N-BEATS on M3, Tourism and M4: the last horizon of every series, forecast by a median ensemble."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold
from nightcast.models.networks.nbeats_ensemble import NBeatsEnsemble
from nightcast.tasks.benchmark import panels
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Contestant, Row
from nightcast.tasks.train.jobs import Job

KINDS = {"nbeats": "nbeats-generic", "nbeats-interpretable": "nbeats-interpretable"}
UNSCALED = {"scaler": "none", "log": False, "patience": 0, "recency": 1.0, "bf16": True}


@dataclass(frozen=True)
class Group:
    """Pairs are for the generic and the interpretable network."""

    horizon: int
    season: int
    history_limits: tuple[float, float]
    paper_steps: tuple[int, int]
    steps: int  # At the reduced size.


class Competition(Benchmark):
    source = "nbeats"
    groups: ClassVar[dict[str, Group]]
    paper_losses: ClassVar[tuple[str, ...]] = ("detached_smape", "mase", "mape")
    losses: ClassVar[tuple[str, ...]] = ("detached_smape", "mase")
    lookbacks: ClassVar[tuple[int, ...]] = (2, 3, 5, 7)
    layers: ClassVar[int] = 4

    @property
    def size(self) -> str:
        if self.full:
            return f"The paper's size: the median of {120 * len(self.paper_losses)} networks, half of each kind."
        return (
            f"Reduced size: the median of {2 * len(self.lookbacks) * len(self.losses)} networks, half of each kind, "
            f"where the paper has {120 * len(self.paper_losses)}. Generic ones have 6 blocks of 2 x 128, not 30 of "
            f"{self.layers} x 512."
        )

    def case(self, data: str, horizon: int) -> Case:
        goal = Goal(horizon, self.metrics[0], (self.groups[data].season,))
        return Case(panels.competition(data), goal, Fold(horizon, horizon))

    def ensemble(self, group: Group, index: int) -> dict[str, Any]:
        """The options of `nbeats-ensemble` for one kind of network."""
        member = UNSCALED | {"history_limit": group.history_limits[index]}
        if self.full:
            member |= [{"blocks": 30, "width": 512}, {"trend_width": 256, "width": 2048}][index]
            member |= {"layers": self.layers, "batch_size": 1024, "schedule": "thirds"}
            grid = {"lookbacks": list(range(2, 8)), "losses": self.paper_losses, "repeats": 10}
            return grid | {"steps": group.paper_steps[index], "member": member}
        member |= [{"blocks": 6, "width": 128}, {"trend_width": 64, "width": 256}][index]
        member |= {"layers": 2, "batch_size": 512, "learning_rate": 3e-3}
        return {"lookbacks": self.lookbacks, "losses": self.losses, "steps": group.steps, "member": member}

    def contestants(self) -> Iterator[Contestant]:
        for data, group in self.groups.items():
            yield self.contestant(data, group.horizon, "naive2")
            yield self.contestant(data, group.horizon, "seasonal-naive")
            both: list[Job] = []
            for index, (kind, label) in enumerate(KINDS.items()):
                options = self.ensemble(group, index) | {"kinds": [kind]}
                model = registry.create("nbeats-ensemble", Goal(group.horizon), self.seed, **options)
                assert isinstance(model, NBeatsEnsemble)
                jobs = [Job(label, member.name, member.seed, vars(member.options)) for member in model.members()]
                both += jobs
                yield Contestant(data, group.horizon, label, tuple(jobs))
            yield Contestant(data, group.horizon, "nbeats", tuple(both))

    def pool(self, forecasts: Sequence[np.ndarray]) -> np.ndarray:
        return np.median(forecasts, axis=0)

    def derived(self, rows: list[Row]) -> list[Row]:
        """The overall error, in which every forecast point counts alike."""
        overall, derived = f"{rows[0].data.partition('-')[0]}-overall", []
        for model in dict.fromkeys(row.model for row in rows):
            own = [row for row in rows if row.model == model]
            points = [len(panels.competition(row.data)) * self.groups[row.data].horizon for row in own]
            error = float(np.average([row.ours for row in own], weights=points))
            derived.append(self.row(overall, model, None, self.metrics[0], error))
        return derived

    def findings(self, rows: list[Row]) -> list[str]:
        return [
            f"{row.data}: nbeats is {row.ours / row.published - 1:+.1%} from the published error."
            for row in rows
            if row.model == "nbeats" and row.published and row.metric == self.metrics[0]
        ]


class M3(Competition):
    metrics = ("smape",)
    groups: ClassVar = {
        "m3-yearly": Group(6, 1, (20, 20), (20, 50), 60),
        "m3-quarterly": Group(8, 4, (20, 5), (250, 6000), 400),
        "m3-monthly": Group(18, 12, (20, 5), (10_000, 6000), 1200),
        "m3-other": Group(8, 1, (10, 20), (250, 250), 200),
    }


class Tourism(Competition):
    metrics = ("mape",)
    paper_losses = losses = ("mape",)
    lookbacks = (2, 3, 4, 5, 6, 7)
    layers = 2
    groups: ClassVar = {
        "tourism-yearly": Group(4, 1, (5, 20), (30, 30), 40),
        "tourism-quarterly": Group(8, 4, (10, 10), (100, 500), 400),
        "tourism-monthly": Group(24, 12, (20, 20), (100, 300), 500),
    }


class M4(Competition):
    metrics = ("smape", "mase")
    lookbacks = (2, 4, 7)
    groups: ClassVar = {
        "m4-yearly": Group(6, 1, (1.5, 1.5), (15_000, 15_000), 1500),
        "m4-weekly": Group(13, 1, (10, 10), (5000, 5000), 500),
        "m4-hourly": Group(48, 24, (10, 10), (5000, 5000), 700),
    }

    def derived(self, rows: list[Row]) -> list[Row]:
        """OWA: the mean of sMAPE and MASE, each over Naive2's."""
        errors = {(row.data, row.model, row.metric): row.ours for row in rows}

        def owa(row: Row) -> float:
            return sum(errors[row.data, row.model, m] / errors[row.data, "naive2", m] for m in self.metrics) / 2

        return [self.row(row.data, row.model, row.horizon, "owa", owa(row)) for row in rows if row.metric == "smape"]
