"""Recurrent networks."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nightcast.models.network import Batch, Network, Shape, Training
from nightcast.models.registry import register


@register("lstm")
class Recurrent(Network):
    @dataclass(frozen=True)
    class Options(Training):
        hidden: int = 48
        layers: int = 1
        batch_size: int = 64
        steps: int = 500
        learning_rate: float = 5e-3

    inputs = frozenset({"lags", "calendar", "past"})

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        width = 2 + shape.lags + shape.calendar + shape.past
        self.encoder = nn.LSTM(width, options.hidden, options.layers, batch_first=True)
        self.head = nn.Linear(options.hidden, shape.horizon)

    def forward(self, batch: Batch) -> Tensor:
        steps = self.shape.lookback
        inputs = [batch.y[..., None], batch.mask[..., None], batch.lags[:, :steps], batch.calendar[:, :steps]]
        return self.head(self.encoder(torch.cat([*inputs, batch.past], dim=2))[0][:, -1])
