"""N-BEATS as its paper uses it: the median of many small fits that differ in lookback, loss and seed."""

import time
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Fitted, Goal, History, Model
from nightcast.models.network import Loss, require_positive

MAX_MEMBERS = 1000
MEMBER = {"layers": 2, "width": 128, "bf16": True}  # The median gains more from their number than from their size.


@registry.register("nbeats-ensemble")
class NBeatsEnsemble(Model):
    @dataclass(frozen=True)
    class Options:
        kinds: tuple[Literal["nbeats", "nbeats-interpretable"], ...] = ("nbeats", "nbeats-interpretable")
        lookbacks: tuple[int, ...] = (2, 4, 7)  # In horizons.
        losses: tuple[Loss, ...] = ("detached_smape", "mase")
        repeats: int = 1  # Seeds for each kind, lookback and loss.
        steps: int = 400
        member: dict[str, Any] = field(default_factory=dict)  # Further options of every member.

        def __post_init__(self) -> None:
            require_positive(self, "lookbacks", "repeats", "steps")
            if not 0 < len(self.kinds) * len(self.lookbacks) * len(self.losses) * self.repeats <= MAX_MEMBERS:
                raise NightcastError(f"kinds x lookbacks x losses x repeats must give 1 to {MAX_MEMBERS} members.")
            for kind in self.kinds:
                registry.create(kind, Goal(1), **self.member)

    def members(self) -> list[Model]:
        options, members = self.options, []
        grid = product(range(options.repeats), options.kinds, options.lookbacks, options.losses)
        for index, (_, kind, horizons, loss) in enumerate(grid):
            own = MEMBER | {"lookback": horizons * self.goal.horizon, "loss": loss, "steps": options.steps}
            members.append(registry.create(kind, self.goal, self.seed * MAX_MEMBERS + index, **own | options.member))
        return members

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        members, fits, started = self.members(), [], time.monotonic()
        for index, member in enumerate(members):
            share = time_limit and max(time_limit - (time.monotonic() - started), 1e-3) / (len(members) - index)
            fits.append(member.fit(panel, warm.members[index] if isinstance(warm, Median) else None, effort, share))
        return Median(self, fits)

    def load(self, folder: Path) -> Fitted:
        return Median(self, [member.load(folder / f"member-{k}") for k, member in enumerate(self.members())])


class Median(Fitted):
    def __init__(self, model: Model, members: list[Fitted]) -> None:
        self.model, self.members = model, members
        steps = sum(member.history.steps for member in members)
        hurried = any(member.history.stopped == "time limit" for member in members)
        self.history = History(steps, steps, "time limit" if hurried else "finished")

    def predict(self, panel: Panel) -> np.ndarray:
        return np.median([member.predict(panel) for member in self.members], axis=0)

    def save(self, folder: Path) -> None:
        super().save(folder)
        for index, member in enumerate(self.members):
            member.save(folder / f"member-{index}")
