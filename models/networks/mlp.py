"""A residual MLP that reads a window at several resolutions, and weighs simple forecasts made from it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from nightcast.models.base import Goal
from nightcast.models.network import Batch, Network, Shape, Training
from nightcast.models.networks.candidates import candidates, reliability
from nightcast.models.registry import register

KNOTS = 5
MAX_LOOKBACK = 2400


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


@register("mlp")
class Mlp(Network):
    """Its heads start at zero, so that it starts as the scaler's level: the median of the last season."""

    @dataclass(frozen=True)
    class Options(Training):
        width: int = 192
        blocks: int = 2
        dropout: float = 0.1
        learning_rate: float = 3e-3
        weight_decay: float = 0.05
        ema: float = 0.98
        patience: int = 4
        passes: int = 3

    inputs = frozenset({"calendar", "past", "future", "static"})
    coarse: Tensor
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
        season, lookback, horizon = shape.seasons[0], shape.lookback, shape.horizon
        self.recent = min(max(3 * season, horizon, 24), lookback, 96)
        in_seasons = season * np.rint(np.geomspace(1, max(lookback / season, 1), 24))
        ages = np.concatenate([[0], np.geomspace(1, season, 6), in_seasons])
        self.register_buffer("coarse", pooling(lookback - ages, lookback), persistent=False)
        self.register_buffer("ahead", pooling(np.linspace(0, horizon, 9), horizon), persistent=False)
        behind = pooling(shape.context - np.array([0, 1, 3, 6, 12, 24, 48]), shape.context)
        self.register_buffer("behind", behind, persistent=False)
        self.register_buffer("knots", hats(horizon), persistent=False)

        blank = torch.zeros(1, lookback)
        self.count = candidates(blank, blank, shape).shape[1]
        size = 2 * (self.recent + self.coarse.shape[1]) + reliability(blank, blank, shape).shape[1]
        size += (self.count + shape.future) * self.ahead.shape[1] + 2 + shape.calendar + shape.static
        size += (shape.past + shape.future) * (behind.shape[1] + 1)
        width = options.width
        self.embed = nn.Linear(size, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
            for _ in range(options.blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, horizon + KNOTS * (self.count + 1))
        self.skip = nn.Linear(self.recent, horizon, bias=False)
        self.gates = nn.Parameter(torch.zeros(KNOTS, self.count + 1))
        zeroed = [self.head.weight, self.head.bias, self.skip.weight]
        if shape.future:
            self.summary = nn.Linear(width, 16)
            self.step = nn.Linear(3 * shape.future + shape.calendar, 16)
            self.effect = nn.Linear(16, 1, bias=False)
            zeroed.append(self.effect.weight)
        for weight in zeroed:
            nn.init.zeros_(weight)

    def features(self, batch: Batch, simple: Tensor) -> Tensor:
        y, mask, now = batch.y, batch.mask, self.shape.context
        share = mask @ self.coarse
        parts = [
            y[:, -self.recent :],
            1 - mask[:, -self.recent :],
            (y @ self.coarse) / share.clamp(min=1e-3),
            1 - share,
        ]
        parts += [reliability(y, mask, self.shape), simple @ self.ahead, batch.level, batch.calendar[:, now]]
        parts += [batch.static, batch.past.mT @ self.behind, 1 - batch.past_mask[:, -1]]
        parts += [batch.future[:, :now].mT @ self.behind, batch.future[:, now:].mT @ self.ahead]
        parts += [1 - batch.future_mask[:, now:].mean(1)]
        return torch.cat([part.flatten(1) for part in parts], dim=1)

    def forward(self, batch: Batch) -> Tensor:
        shape = self.shape
        simple = candidates(batch.y, batch.mask, shape)
        hidden = self.embed(self.features(batch, simple))
        for block in self.blocks:
            hidden = hidden + self.drop(block(hidden))
        hidden = self.drop(self.norm(hidden))
        free, gates = (0.1 * self.head(hidden)).split([shape.horizon, KNOTS * (self.count + 1)], dim=1)
        gates = gates.view(-1, KNOTS, self.count + 1) + 3 * self.gates
        weighed = torch.bmm(gates, nn.functional.pad(simple, (0, 0, 0, 1), value=1.0))
        forecast = (weighed * self.knots).sum(1) + free + 0.1 * self.skip(batch.y[:, -self.recent :])
        if shape.future:
            before, ahead = batch.future.split([shape.context, shape.horizon], dim=1)
            steps = [ahead, ahead - before.mean(1, keepdim=True), 1 - batch.future_mask[:, shape.context :]]
            inner = self.step(torch.cat([*steps, batch.calendar[:, shape.context :]], dim=2))
            forecast = forecast + 3 * self.effect(nn.functional.gelu(inner + self.summary(hidden)[:, None]))[..., 0]
        return forecast

    def drop(self, hidden: Tensor) -> Tensor:
        rate = self.options.dropout
        return hidden * (torch.rand_like(hidden) > rate) / (1 - rate) if self.training and rate else hidden
