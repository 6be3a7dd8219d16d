"""A small network that only weighs simple forecasts, by what it sees of their trustworthiness.

It never sees the window itself, so it cannot tell which dates a window covers, nor learn their outcome by heart.
That suits a few series that move together, and short panels.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from nightcast.models.base import Goal
from nightcast.models.network import Batch, Network, Shape, Training, require_positive, require_share
from nightcast.models.networks.candidates import Candidates, candidates
from nightcast.models.networks.members import Dense, Trunk
from nightcast.models.networks.quantile_head import QuantileHead
from nightcast.models.registry import register
from nightcast.models.sharing import shared
from nightcast.models.training.scaling import Quantiles

KNOTS = 5
MAX_LOOKBACK = 2400
EFFECT_WIDTH = 16


def pooling(edges: np.ndarray, length: int) -> Tensor:
    """[length, bins]: averages the steps between neighbouring edges."""
    bounds = np.unique(np.clip(np.rint(edges), 0, length).astype(int))
    matrix = torch.zeros(length, len(bounds) - 1)
    for column, (first, end) in enumerate(pairwise(bounds)):
        matrix[first:end, column] = 1 / (end - first)
    return matrix


def hats(horizon: int) -> Tensor:
    """[KNOTS, horizon]: interpolates between knots that lie closer together at the first steps."""
    place = torch.arange(horizon).sqrt() / max(horizon - 1, 1) ** 0.5 * (KNOTS - 1)
    return (1 - (place - torch.arange(KNOTS)[:, None]).abs()).clamp(min=0)


def blank_batch(shape: Shape) -> Batch:
    """One window in which nothing is observed."""
    span = shape.context + shape.horizon
    window, lags, past, future = (
        (shape.lookback,),
        (span, shape.lags),
        (shape.context, shape.past),
        (span, shape.future),
    )
    sizes = [window, window, (2,), lags, lags, (span, shape.calendar), past, past, future, future, (shape.static,)]
    return Batch(*(torch.zeros(1, *size) for size in sizes))


@register("mixer")
class Mixer(Network):
    """Its heads start at zero, so that it starts as the scaler's level: the median of the last season."""

    @dataclass(frozen=True)
    class Options(Training):
        members: int = 3
        width: int = 64
        blocks: int = 1
        dropout: float = 0.1
        input_dropout: float = 0.2
        passes: int = 3  # Steps for each batch that is drawn.
        scaled_loss: bool = True  # Train on the absolute error in scaled units, in which no series outweighs another.
        bf16: bool = True
        steps: int = 500
        learning_rate: float = 6e-3
        weight_decay: float = 0.05
        ema: float = 0.98
        recency: float = 1.3
        patience: int = 0

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "members", "width", "passes")
            require_share(self, "dropout", "input_dropout")

    inputs = frozenset({"calendar", "past", "future"})
    is_thread_safe = True
    ahead: Tensor
    behind: Tensor
    knots: Tensor

    @classmethod
    def default_lookback(cls, options: Options, goal: Goal, length: int) -> int:
        short, long = goal.season, goal.seasons[-1]
        cycles = (2 if long > 200 else 3) * long + 4 * short
        wanted = max(min(max(cycles, 4 * goal.horizon, 8 * short, 24), MAX_LOOKBACK), 2 * short)
        return max(min(wanted, length), 4)

    @classmethod
    def context(cls, options: Options, goal: Goal, lookback: int) -> int:
        return min(max(2 * goal.season, 8), lookback, 48)

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        for name, matrix in self.matrices().items():
            self.register_buffer(name, matrix, persistent=False)
        _, features, levels, shapes, steps, *_ = self.summarise(blank_batch(shape))
        members, width, gates = options.members, options.width, KNOTS * (levels.shape[1] + shapes.shape[1])
        self.trunk = Trunk(members, features.shape[1], width, options.blocks, options.dropout, options.input_dropout)
        self.gates, self.usual = Dense(members, width, gates, zero=True), nn.Parameter(torch.zeros(members, 1, gates))
        if shape.future:
            self.state, self.step = Dense(members, width, EFFECT_WIDTH), Dense(members, steps.shape[2], EFFECT_WIDTH)
            self.effect = Dense(members, EFFECT_WIDTH, 1, zero=True)
        if shape.quantiles:
            self.quantile_head = QuantileHead(members, width, KNOTS)

    def matrices(self) -> dict[str, Tensor]:
        horizon, context = self.shape.horizon, self.shape.context
        behind = pooling(context - np.array([0, 1, 3, 6, 12, 24, 48]), context)
        return {"ahead": pooling(np.linspace(0, horizon, 9), horizon), "behind": behind, "knots": hats(horizon)}

    def features(self, batch: Batch, simple: Candidates) -> list[Tensor]:
        now = self.shape.context
        parts = [simple.trust, simple.levels, simple.shapes @ self.ahead, batch.calendar[:, now]]
        parts += [batch.past.mT @ self.behind, 1 - batch.past_mask[:, -1], batch.future[:, :now].mT @ self.behind]
        return [*parts, batch.future[:, now:].mT @ self.ahead, 1 - batch.future_mask[:, now:].mean(1)]

    def summarise(self, batch: Batch) -> tuple[Tensor, ...]:
        shape, now = self.shape, self.shape.context
        with torch.autocast(batch.y.device.type, enabled=False):
            simple = shared(batch.y, (shape.seasons, shape.horizon), lambda: candidates(batch.y, batch.mask, shape))
            features = torch.cat([part.flatten(1) for part in self.features(batch, simple)], dim=1)
        before, ahead = batch.future[:, :now], batch.future[:, now:]
        steps = [ahead, ahead - before.mean(1, keepdim=True), 1 - batch.future_mask[:, now:]]
        steps += [batch.calendar[:, now:]] if self.shape.future else []
        levels = nn.functional.pad(simple.levels, (0, 1), value=1.0)
        return simple.noise, features, levels, simple.shapes, torch.cat(steps, dim=2)

    def members(self, hidden: Tensor, levels: Tensor, shapes: Tensor, steps: Tensor, *more: Tensor) -> Tensor:
        """[members, batch, horizon]. Each weight changes with the step, along straight lines between the knots."""
        count, rows, _ = hidden.shape
        gates = (0.1 * self.gates(hidden).float() + 3 * self.usual).transpose(0, 1).reshape(rows, count * KNOTS, -1)
        with torch.autocast(hidden.device.type, enabled=False):
            flat, shaped = gates.split([levels.shape[1], shapes.shape[1]], dim=2)
            weighed = torch.baddbmm((flat * levels[:, None]).sum(2, keepdim=True), shaped, shapes)
            forecast = (weighed.view(rows, count, KNOTS, -1) * self.knots).sum(2).transpose(0, 1)
        if self.shape.future:
            inner = self.step(steps.flatten(0, 1)).view(count, rows, -1, EFFECT_WIDTH) + self.state(hidden)[:, :, None]
            forecast = forecast + 3 * self.effect(nn.functional.gelu(inner).flatten(1, 2)).view_as(forecast)
        return forecast

    def read(self, *summary: Tensor) -> Tensor:
        """In training, each member answers for itself."""
        _, features, *parts = summary
        forecasts = self.members(self.trunk(features), *parts)
        return forecasts if self.training else forecasts.mean(0)

    def read_quantiles(self, steps: Tensor | slice, *summary: Tensor) -> Quantiles:
        noise, features, *parts = summary
        hidden = self.trunk(features)
        forecasts = self.members(hidden, *parts)
        quantiles = self.quantile_head(hidden, forecasts[..., steps], noise, self.knots[:, steps])
        return Quantiles(forecasts if self.training else forecasts.mean(0), quantiles, noise)

    def forward(self, batch: Batch) -> Tensor:
        return self.read(*self.summarise(batch))
