"""N-BEATS (Oreshkin et al., 2020): blocks that each explain part of the window and add to the forecast."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted
from nightcast.models.network import Batch, Network, Shape, Training, require_positive
from nightcast.models.registry import register
from nightcast.models.training.neural import FittedNetwork


def perceptron(inputs: int, width: int, layers: int, outputs: int) -> nn.Sequential:
    sizes = [inputs] + [width] * (layers - 1)
    hidden = [layer for size in sizes for layer in (nn.Linear(size, width), nn.ReLU(inplace=True))]
    return nn.Sequential(*hidden, nn.Linear(width, outputs))


def block_forecasts(blocks: Iterable[nn.Module], batch: Batch) -> list[Tensor]:
    """Each block maps what the earlier ones left of the reversed window to a backcast and a forecast, end to end."""
    residual, mask, parts = batch.y.flip(1), batch.mask.flip(1), []
    for block in blocks:
        backcast, part = block(residual).float().tensor_split([residual.shape[1]], dim=1)
        residual = (residual - backcast) * mask
        parts.append(part)
    return parts


class Basis(nn.Module):
    """Turns coefficients into a backcast and a forecast, each from its own fixed curves [curves, steps]."""

    curves: Tensor

    def __init__(self, behind: Tensor, ahead: Tensor) -> None:
        super().__init__()
        self.register_buffer("curves", torch.block_diag(behind, ahead), persistent=False)

    def forward(self, coefficients: Tensor) -> Tensor:
        return coefficients @ self.curves


def polynomials(length: int, degree: int) -> Tensor:
    return (torch.arange(length) / length) ** torch.arange(degree + 1)[:, None]


def waves(steps: Tensor, horizon: int) -> Tensor:
    angles = 2 * math.pi * torch.arange(math.ceil(horizon / 2))[:, None] * steps / horizon
    return torch.cat([angles.cos(), angles.sin()])


@register("nbeats")
class NBeats(Network):
    @dataclass(frozen=True)
    class Options(Training):
        blocks: int = 4
        layers: int = 3
        width: int = 192

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "blocks", "layers", "width")

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        sizes = shape.lookback, options.width, options.layers, shape.lookback + shape.horizon
        self.blocks = nn.ModuleList(perceptron(*sizes) for _ in range(options.blocks))

    def forward(self, batch: Batch) -> Tensor:
        return sum(block_forecasts(self.blocks, batch), batch.last())


@register("nbeats-interpretable")
class Interpretable(Network):
    """A stack of polynomial blocks, then one of Fourier blocks. The blocks of a stack share their weights."""

    @dataclass(frozen=True)
    class Options(NBeats.Options):
        blocks: int = 3  # In each stack.
        trend_width: int = 96
        degree: int = 2

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "trend_width")
            require_positive(self, "degree", or_zero=True)

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        lookback, horizon = shape.lookback, shape.horizon

        def stack(width: int, basis: Basis) -> nn.Module:
            return nn.Sequential(perceptron(lookback, width, options.layers, len(basis.curves)), basis)

        trend = Basis(polynomials(lookback, options.degree), polynomials(horizon, options.degree))
        self.trend = stack(options.trend_width, trend)
        cycles = Basis(waves(-torch.arange(lookback), horizon), waves(torch.arange(horizon), horizon))
        self.seasonality = stack(options.width, cycles)

    def stacks(self, batch: Batch) -> tuple[Tensor, Tensor]:
        count = self.options.blocks
        parts = block_forecasts([self.trend] * count + [self.seasonality] * count, batch)
        return sum(parts[:count], batch.last()), torch.stack(parts[count:]).sum(0)

    def forward(self, batch: Batch) -> Tensor:
        return torch.add(*self.stacks(batch))


@torch.no_grad()
def components(fitted: Fitted, panel: Panel) -> dict[str, np.ndarray] | None:
    """The "trend" and "seasonality" [series, horizon] of interpretable N-BEATS; None for any other model.

    They are in the data's units and sum to the forecast. The seasonal stack's constant wave counts as trend.
    """
    if not isinstance(fitted, FittedNetwork) or not isinstance(fitted.module.network, Interpretable):
        return None
    forecast = fitted.predict(panel)
    trend = np.zeros_like(forecast)
    for part, module, windows in fitted.batches(panel):
        batch, frame = module.prepare(windows)
        slow, cyclic = cast(Interpretable, module.network).stacks(batch)
        level = module.decode(slow + cyclic.mean(1, keepdim=True), frame)
        trend[part] += level.cpu().numpy() / len(fitted.checkpoints)
    return {"trend": trend, "seasonality": forecast - trend}
