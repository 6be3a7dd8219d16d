"""Linear, NLinear and DLinear (Zeng et al., 2023): one map from the lookback to the horizon."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import torch
from torch import Tensor, nn

from nightcast.models.network import Batch, Shape, Training, require_positive
from nightcast.models.registry import register
from nightcast.models.training.closed_form import Solvable

EXACT = {"optimizer": "exact", "steps": 100}  # A closed form sees at most steps * batch_size windows.
MATRIX_STEPS = 200  # Up to this length, one matrix product is quicker than a running sum.


def moving_average(x: Tensor, kernel: int, dim: int = -1) -> Tensor:
    """A centred mean along an axis, with the ends repeated."""
    x = x.transpose(dim, -1)
    steps = x.shape[-1]
    if steps <= MATRIX_STEPS:
        return (x @ _averager(steps, kernel, x.device)).transpose(dim, -1)
    return _running_mean(x, kernel).transpose(dim, -1)


def _running_mean(x: Tensor, kernel: int) -> Tensor:
    before, after = x[..., :1].expand(*x.shape[:-1], kernel // 2), x[..., -1:].expand(*x.shape[:-1], (kernel - 1) // 2)
    total = nn.functional.pad(torch.cat([before, x, after], dim=-1).cumsum(-1), (1, 0))
    return (total[..., kernel:] - total[..., :-kernel]) / kernel


@lru_cache(maxsize=16)
def _averager(steps: int, kernel: int, device: torch.device) -> Tensor:
    return _running_mean(torch.eye(steps, device=device), kernel)


@register("linear")
@register("linear-exact", **EXACT)
class Linear(Solvable):
    @dataclass(frozen=True)
    class Options(Training):
        learning_rate: float = 3e-3
        steps: int = 500
        start: Literal["zero", "last"] = "zero"  # The forecast before training. The last value suits random walks.

    maps = 1

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.head = nn.Linear(self.maps * shape.lookback, shape.horizon)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        if options.start == "last":
            self.head.weight.data[:, shape.lookback - 1 :: shape.lookback] = 1

    def design(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return batch.y, torch.zeros_like(batch.y[:, :1])

    def forward(self, batch: Batch) -> Tensor:
        features, offset = self.design(batch)
        return self.head(features) + offset


@register("nlinear")
@register("nlinear-exact", **EXACT)
class NLinear(Linear):
    """Subtracts the last observed value, and adds it back."""

    def design(self, batch: Batch) -> tuple[Tensor, Tensor]:
        last = batch.last()
        return (batch.y - last) * batch.mask, last


@register("dlinear")
@register("dlinear-exact", **EXACT)
class DLinear(Linear):
    """Sums a map of the moving average and a map of the remainder."""

    @dataclass(frozen=True)
    class Options(Linear.Options):
        kernel: int = 25

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "kernel")

    maps = 2

    def design(self, batch: Batch) -> tuple[Tensor, Tensor]:
        trend = moving_average(batch.y, self.options.kernel)
        return torch.cat([trend, batch.y - trend], dim=1), torch.zeros_like(trend[:, :1])
