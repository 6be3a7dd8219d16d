"""A residual MLP. It weighs simple forecasts as the mixer does, and also reads the window at several resolutions."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from nightcast.models.network import Batch, Shape
from nightcast.models.networks.candidates import Candidates
from nightcast.models.networks.members import Dense
from nightcast.models.networks.mixer import Mixer, pooling
from nightcast.models.registry import register
from nightcast.models.statistics import LOOKS_AHEAD


@register("mlp")
class Mlp(Mixer):
    @dataclass(frozen=True)
    class Options(Mixer.Options):
        members: int = 2
        width: int = 128
        blocks: int = 2
        input_dropout: float = 0.25
        scaled_loss: bool = False
        steps: int = 1000
        learning_rate: float = 4e-3
        recency: float = 1.5
        patience: int = 4

    inputs = Mixer.inputs | {"static"}
    unwanted = frozenset({LOOKS_AHEAD})
    is_thread_safe = True
    coarse: Tensor

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.head = Dense(options.members, options.width, shape.horizon, zero=True)
        self.skip = Dense(options.members, self.recent, shape.horizon, zero=True)

    @property
    def recent(self) -> int:
        """How many of the last steps are read one by one."""
        return min(max(3 * self.shape.seasons[0], self.shape.horizon, 24), self.shape.lookback, 96)

    def matrices(self) -> dict[str, Tensor]:
        season, lookback = self.shape.seasons[0], self.shape.lookback
        in_seasons = season * np.rint(np.geomspace(1, max(lookback / season, 1), 24))
        ages = np.concatenate([[0], np.geomspace(1, season, 6), in_seasons])
        return super().matrices() | {"coarse": pooling(lookback - ages, lookback)}

    def features(self, batch: Batch, simple: Candidates) -> list[Tensor]:
        share = batch.mask @ self.coarse
        window = [batch.y[:, -self.recent :], (batch.y @ self.coarse) / share.clamp(min=1e-3), 1 - share]
        return [*super().features(batch, simple), *window, batch.level, batch.static]

    def summarise(self, batch: Batch) -> tuple[Tensor, ...]:
        return *super().summarise(batch), batch.y[:, -self.recent :].contiguous()

    def members(self, hidden: Tensor, levels: Tensor, shapes: Tensor, steps: Tensor, *more: Tensor) -> Tensor:
        return super().members(hidden, levels, shapes, steps) + 0.1 * (self.head(hidden) + self.skip(*more))
