"""Training losses, per point and in the data's own units. `scale` is [batch, 1]; see `Objective`."""

from collections.abc import Callable

import torch
from torch import Tensor

TINY = 1e-20


def scaled_error(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    return (forecast - target).abs() / scale


def squared_error(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    return ((forecast - target) / scale).square()


def smape(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    return 2 * (forecast - target).abs() / (forecast.abs() + target.abs() + 1e-4 * scale)


def smooth_smape(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    """sMAPE for counts: it keeps a gradient where the actual is zero."""
    return 2 * (forecast - target).abs() / (forecast.abs() + target.abs() + 0.1).clamp(min=0.6)


def detached_smape(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    """N-BEATS's form: no gradient flows through the denominator."""
    return 2 * (forecast - target).abs() / (forecast.abs() + target.abs()).detach().clamp(min=TINY)


def mape(forecast: Tensor, target: Tensor, scale: Tensor) -> Tensor:
    return (forecast - target).abs() * torch.where(target == 0, 0, 1 / target.abs())


LOSSES: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "mae": scaled_error,
    "mase": scaled_error,
    "wape": scaled_error,
    "mse": squared_error,
    "rmse": squared_error,
    "smape": smape,
    "smooth_smape": smooth_smape,
    "detached_smape": detached_smape,
    "mape": mape,
}
