"""The winner of Kaggle's Web Traffic contest (Suilin, 2017): a GRU encoder, and a decoder fed its own forecast."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.base import Goal
from nightcast.models.network import Batch, Network, Optimizer, Scaler, Shape, Training, require_positive, require_share
from nightcast.models.networks.gru_scan import gru_scan
from nightcast.models.networks.layers import Dropout
from nightcast.models.registry import register

S32: dict[str, Any] = {
    **{"lookback": 283, "hidden": 267, "batch_size": 256, "steps": 11_500, "checkpoint_every": 100},
    **{"scaler": "standard", "optimizer": "cocob", "ema": 0.99, "patience": 0, "recency": 1.0, "checkpoints": 10},
    **{"handover_dropout": 0.0032, "output_dropout": 0.025, "state_dropout": 0.01},
    **{"readout_dropout": 0.523, "fingerprint_dropout": 0.177, "encoder_penalty": 1e-6, "decoder_penalty": 5e-6},
}
_ATTENDING = S32 | {"attention": "learned", "output_dropout": 0.0, "state_dropout": 0.005, "encoder_penalty": 1e-5}
DEFINC = _ATTENDING | {"lookback": 100, "hidden": 128, "depth": 64, "handover_dropout": 0.104, "decoder_penalty": 5e-5}
FOUNDINC = _ATTENDING | {
    **{"lookback": 135, "hidden": 243, "depth": 17, "heads": 2, "decoder_penalty": 1e-5},
    **{"readout_dropout": 0.229, "fingerprint_dropout": 0.031, "handover_dropout": 0.207},
}


def attention_lags(seasons: tuple[int, ...]) -> tuple[int, int]:
    """The longest season and a quarter of it: for daily data, 365 and 90 steps."""
    return (365, 90) if seasons[-1] == 364 else (seasons[-1], max(seasons[-1] // 4, 1))


class FixedAttention(nn.Module):
    """Reads the encoder around each lag before a forecast step. What lies outside the window reads as 0."""

    kernels: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        ago = shape.lookback + torch.arange(shape.horizon)[:, None] - torch.arange(shape.lookback)
        smoothed = [(0.5 - 0.25 * (ago - lag).abs()).clamp(min=0) for lag in attention_lags(shape.seasons)]
        self.register_buffer("kernels", torch.stack(smoothed), persistent=False)
        self.heads = len(smoothed)

    def forward(self, series: Tensor) -> Tensor:
        return self.kernels[None]


class LearnedAttention(nn.Module):
    """Slides a kernel over the encoder, one step for each forecast step. It comes from the window's fingerprint."""

    def __init__(self, shape: Shape, channels: int, heads: int, dropout: float) -> None:
        super().__init__()
        if shape.lookback < shape.horizon:
            raise NightcastError(f"Learned attention needs a lookback of at least the horizon, {shape.horizon}.")
        self.horizon, self.heads, stages = shape.horizon, heads, nn.Sequential()
        for inputs, width, kernel in ((channels, 16, 7), (16, 32, 3), (32, 64, 3)):
            first, second = nn.Conv1d(inputs, width, kernel, padding="same"), nn.Conv1d(width, width, 3, padding=1)
            stages.extend([first, nn.ReLU(), second, nn.ReLU(), nn.MaxPool1d(2, ceil_mode=True)])
        dense = [nn.Linear(64 * math.ceil(shape.lookback / 8), 512), nn.SELU(), nn.Linear(512, 16), nn.SELU()]
        self.fingerprint = nn.Sequential(stages, nn.Flatten(), Dropout(dropout), *dense)
        self.focus = nn.Linear(16, heads * (shape.lookback - shape.horizon + 1))
        nn.init.ones_(self.focus.bias)  # A kernel is divided by its sum, which must not start near 0.

    def forward(self, series: Tensor) -> Tensor:
        """[batch, heads, horizon, lookback] weights from [batch, channels, lookback] values and lags."""
        kernels = self.focus(self.fingerprint(series)).float().unflatten(1, (self.heads, -1))
        total = kernels.sum(2, keepdim=True)
        kernels = kernels / torch.where(total.abs() < 1e-3, 1e-3, total)
        # Rows that are one step longer than the window, read back at the window's length, shift by one each.
        rows = nn.functional.pad(kernels, (0, self.horizon))[:, :, None].expand(-1, -1, self.horizon, -1)
        return rows.flatten(2)[..., : -self.horizon].unflatten(2, (self.horizon, -1))


@register("winner")
@register("winner-s32", **S32)
@register("winner-definc", **DEFINC)
@register("winner-foundinc", **FOUNDINC)
class Winner(Network):
    """The defaults are sized for a CPU. The contest's dropout settings were keep probabilities; these are rates."""

    @dataclass(frozen=True)
    class Options(Training):
        hidden: int = 48
        lags: bool = True
        attention: Literal["none", "fixed", "learned"] = "none"
        depth: int = 8  # The size to which attention compresses the encoder's states.
        heads: int = 1
        handover_dropout: float = 0.0
        output_dropout: float = 0.0
        state_dropout: float = 0.0
        readout_dropout: float = 0.0
        fingerprint_dropout: float = 0.0
        encoder_penalty: float = 1e-6
        decoder_penalty: float = 5e-6
        scaler: Scaler = "standard"
        optimizer: Optimizer = "cocob"
        learning_rate: float = 1e-2
        batch_size: int = 64
        clip: float = 10.0
        ema: float = 0.99
        checkpoints: int = 3
        checkpoint_every: int = 20

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "hidden", "depth", "heads")
            require_positive(self, "encoder_penalty", "decoder_penalty", or_zero=True)
            require_share(
                self, *(f"{part}_dropout" for part in ("handover", "output", "state", "readout", "fingerprint"))
            )

    inputs = frozenset({"lags", "calendar", "past", "future", "static"})

    @classmethod
    def default_lookback(cls, options: Options, goal: Goal, length: int) -> int:
        wanted = max(3 * goal.horizon // 2, 4 * goal.season, 16)
        if options.attention == "fixed":
            wanted = max(wanted, attention_lags(goal.seasons)[0] + 1)
        return max(min(wanted, length), goal.horizon if options.attention == "learned" else 4)

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.cells_per_window = (shape.lookback + shape.horizon) * options.hidden
        lags = shape.lags * options.lags
        width, recalled = 1 + lags + min(shape.calendar, 2) + shape.future + shape.static, 0
        self.attention: FixedAttention | LearnedAttention | None = None
        if options.attention == "fixed":
            self.attention = FixedAttention(shape)
        elif options.attention == "learned":
            self.attention = LearnedAttention(shape, 1 + lags, options.heads, options.fingerprint_dropout)
        if self.attention:
            compress = nn.Linear(options.hidden, options.depth)
            self.compress = nn.Sequential(Dropout(options.readout_dropout), compress, nn.SELU())
            recalled = self.attention.heads * options.depth
        self.encoder = nn.GRUCell(width + shape.past, options.hidden)
        self.decoder = nn.GRUCell(width + recalled, options.hidden)
        self.head = nn.Linear(options.hidden, 1)
        for weight in self.encoder.parameters():
            nn.init.uniform_(weight, -0.05, 0.05)
        for matrix in (self.decoder.weight_ih, self.decoder.weight_hh, self.head.weight):
            nn.init.xavier_uniform_(matrix)
        self.handover = Dropout(options.handover_dropout)
        self.output, self.state = Dropout(options.output_dropout), Dropout(options.state_dropout)

    def forward(self, batch: Batch) -> Tensor:
        options, lookback, horizon = self.options, self.shape.lookback, self.shape.horizon
        lags = batch.lags if options.lags else batch.lags[..., :0]
        weekday = batch.calendar[..., :: max(self.shape.calendar // 2, 1)]  # The shortest cycle's cosine and sine.
        known = [lags, weekday, batch.future, batch.static[:, None].expand(-1, lookback + horizon, -1)]
        behind = [batch.y[..., None], *(part[:, :lookback] for part in known), batch.past]
        encoded = gru_scan(
            self.encoder.parameters(), steps_first(behind), batch.y.new_zeros(options.hidden, len(batch.y))
        )

        # The scan adds the previous output to the first input, all but the head's bias.
        previous = torch.cat([batch.last(), self.head.bias.expand(len(batch.y), horizon - 1)], dim=1)
        ahead = [previous[..., None], *(part[:, lookback:] for part in known)]
        if self.attention:
            weights = self.attention(torch.cat(behind[:2], dim=2).mT)
            ahead += (weights @ self.compress(encoded.permute(2, 0, 1))[:, None]).unbind(1)
        read = self.head.weight.T.expand(horizon, -1, len(batch.y))
        keep = self.state.keep(read) if self.training and options.state_dropout else None
        read = self.output(read)
        decoded = gru_scan(self.decoder.parameters(), steps_first(ahead), self.handover(encoded[-1]), keep, read)
        if self.training:
            penalties = (options.encoder_penalty, encoded), (options.decoder_penalty, decoded)
            self.penalty = sum(
                beta / len(states) / 2 * states.flatten().dot(states.flatten()) for beta, states in penalties
            )
        return (read * decoded).sum(1).T + self.head.bias


def steps_first(parts: list[Tensor]) -> Tensor:
    """[steps, features, batch] from parts that are each [batch, steps, any]."""
    return torch.cat([part.permute(1, 2, 0) for part in parts], dim=1)
