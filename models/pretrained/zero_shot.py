"""The pretrained network as a model. It learns nothing from the data that it is given."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, Goal, History, Model, Probabilistic
from nightcast.models.hardware import at_once, device
from nightcast.models.network import require_positive
from nightcast.models.pretrained import forecasting, transformer
from nightcast.models.pretrained.inputs import MAX_PAST, PATCH
from nightcast.models.pretrained.transformer import Transformer
from nightcast.models.registry import register
from nightcast.models.threads import in_waves

WEIGHTS = "weights.safetensors"
PATCHES_AT_ONCE = 2048


@cache
def shipped() -> Transformer:
    return load(transformer.WEIGHTS)


def load(path: Path) -> Transformer:
    network = transformer.load(path).eval().requires_grad_(False)
    frozen = (*network.embedding.parameters(), *network.blocks.parameters())
    network.origin = hashlib.sha256(b"".join(weight.numpy().data for weight in frozen)).hexdigest()
    return network.to(device())


def lags_of(goal: Goal) -> tuple[int, int]:
    return goal.season, goal.seasons[-1] if len(goal.seasons) > 1 else 0


def histories(panel: Panel, horizon: int, lookback: int = MAX_PAST) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows, and as much of their histories as the network reads. Those of like length go together."""
    most = min(lookback, MAX_PAST)
    order, done = np.argsort(-np.minimum(panel.lengths, most), kind="stable"), 0
    while done < len(order):
        width = int(np.clip(panel.lengths[order[done]], 1, most))
        rows = order[done : done + max(at_once(PATCHES_AT_ONCE) // ((width + horizon) // PATCH + 2), 1)]
        yield rows, panel.window(rows, panel.ends[rows] - width, width)
        done += len(rows)


def forecast_panel(network: Transformer, panel: Panel, goal: Goal, lookback: int = MAX_PAST) -> Forecast:
    total = Forecast.empty(len(panel), goal.horizon)

    def put(block: tuple[np.ndarray, np.ndarray]) -> None:
        rows, history = block
        quantiles, mean = forecasting.forecast(network, history, lags_of(goal), goal.horizon, len(rows))
        total.put(rows, Forecast(np.moveaxis(quantiles, 2, 0), mean))

    list(in_waves(put, histories(panel, goal.horizon, lookback)))
    return total


@register("pretrained")
@dataclass(frozen=True)
class Pretrained(Model):
    learns = False

    @dataclass(frozen=True)
    class Options:
        lookback: int = MAX_PAST  # Its time grows with this, and it never reads more than the default.

        def __post_init__(self) -> None:
            require_positive(self, "lookback")

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        return FittedPretrained(self, warm.network if isinstance(warm, FittedPretrained) else shipped(), History())

    def load(self, folder: Path) -> Fitted:
        return FittedPretrained(self, load(folder / WEIGHTS), History())


@dataclass(eq=False)
class FittedPretrained(Probabilistic):
    """It saves its weights, so that it stays the same whatever a later package ships."""

    model: Model
    network: Transformer
    history: History

    @property
    def is_thread_safe(self) -> bool:
        return True

    @property
    def lookback(self) -> int:
        return self.model.options.lookback

    def forecast(self, panel: Panel) -> Forecast:
        return forecast_panel(self.network, panel, self.model.goal, self.lookback)

    def save(self, folder: Path) -> None:
        super().save(folder)
        transformer.save(self.network, folder / WEIGHTS)
