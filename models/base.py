"""What every model is: a recipe whose `fit` returns something that predicts and saves itself."""

import json
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel


@dataclass(frozen=True)
class Goal:
    """Forecast `horizon` steps, of which the first `gap` are not scored. `seasons` go from short to long."""

    horizon: int
    metric: str = "mase"
    seasons: tuple[int, ...] = (1,)
    gap: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "seasons", tuple(self.seasons))

    @property
    def season(self) -> int:
        return self.seasons[0]

    @property
    def recent(self) -> int:
        """How many of a series' last steps describe its present state."""
        return max(2 * self.horizon, 4 * self.season, 16)


@dataclass
class History:
    """How training went. Each point of `curve` has a step, a training loss and perhaps a validation loss."""

    steps: int = 0
    best_step: int = 0
    stopped: Literal["finished", "early stop", "time limit"] = "finished"
    curve: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Model(ABC):
    """A subclass declares its `Options`, and is built by name through the registry."""

    name: str
    goal: Goal
    options: Any  # A frozen dataclass.
    seed: int = 0

    prior: ClassVar[float] = 1.0  # Its weight in an ensemble, beside the others', before any backtest has spoken.
    learns: ClassVar[bool] = True  # One that does not needs no time to train, and no second seed.

    @property
    def is_thread_safe(self) -> bool:
        """Whether it may be fitted beside other such models, each in a thread, and give the same fit."""
        return False

    @abstractmethod
    def fit(
        self, panel: Panel, warm: "Fitted | None" = None, effort: float = 1.0, time_limit: float | None = None
    ) -> "Fitted":
        """Learn from the panel. With `warm`, continue from that fit, for the share `effort` of its training."""

    @abstractmethod
    def load(self, folder: Path) -> "Fitted":
        """Read back what a fit of this recipe saved."""


class Fitted(ABC):
    model: Model
    history: History

    @property
    def is_thread_safe(self) -> bool:
        """Whether several threads may forecast with it at once."""
        return False

    @property
    def trainable_weights(self) -> int | None:
        return None

    @abstractmethod
    def predict(self, panel: Panel) -> np.ndarray:
        """Finite float32 forecasts [series, horizon] from each series' end."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        model = self.model
        recipe = {"name": model.name, "goal": asdict(model.goal), "seed": model.seed, "options": asdict(model.options)}
        (folder / "recipe.json").write_text(json.dumps(recipe, indent=1))


class Probabilistic(Fitted):
    """A fit that gives a distribution of its own. The ensemble gives any other a spread from its backtest errors."""

    @abstractmethod
    def forecast(self, panel: Panel) -> Forecast: ...

    def predict(self, panel: Panel) -> np.ndarray:
        return self.forecast(panel).point(self.model.goal.metric)
