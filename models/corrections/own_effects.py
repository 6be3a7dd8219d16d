"""What the covariates do to one series, judged from its own recent past alone. So it follows an effect that changes.

`y` is [windows, steps] and ends at the origin, with NaN where unobserved. Covariates have a third axis.
"""

import numpy as np
import torch
from torch import Tensor

from nightcast.models.arrays import row_mean, row_median

RIDGE = 0.02
NOISE = 0.05  # Beside the kernels' variances.
FURTHEST = 5.0  # A covariate counts as at most so many deviations from its recent mean.
CELLS_AT_ONCE = 1 << 19  # Of the kernel matrices. More no longer fit a processor's cache.


def by_ridge(y: np.ndarray, covariates: np.ndarray, changes: np.ndarray, season: int) -> np.ndarray:
    """The effect of `changes` at each step ahead, by a ridge regression on seasonal differences."""
    dy, dx = y[:, season:] - y[:, :-season], covariates[:, season:] - covariates[:, :-season]
    seen = ~(np.isnan(dy) | np.isnan(dx).any(axis=2))
    dy, dx = np.where(seen, dy, 0).astype(np.float64), np.where(seen[..., None], dx, 0).astype(np.float64)
    gram = dx.mT @ dx
    sizes, count = np.diagonal(gram, axis1=1, axis2=2), np.maximum(seen.sum(axis=1), 1)[:, None]
    penalty = (sizes * (RIDGE + 2 / count) + (sizes == 0))[..., None] * np.eye(dx.shape[2])
    slopes = np.linalg.solve(gram + penalty, dx.mT @ dy[..., None])
    return (np.nan_to_num(changes) @ slopes)[..., 0]


def by_gaussian_process(
    y: np.ndarray, before: np.ndarray, ahead: np.ndarray, usual: np.ndarray, season: int
) -> tuple[np.ndarray, np.ndarray]:
    """A forecast, and the part of it that comes from the covariates being `ahead` and not `usual`.

    The series is a wandering level, plus a season, plus a smooth function of the covariates that changes slowly.
    """
    centre = np.nan_to_num(row_median(y))[:, None]
    scale = np.nan_to_num(row_mean(np.abs(y - centre)))[:, None] + np.float32(1e-9)
    tamed = torch.from_numpy(np.arcsinh((y - centre) / scale))
    x = torch.from_numpy(_standardised(np.concatenate([before, ahead, usual], axis=1), before))
    past, horizon = y.shape[1], ahead.shape[1]
    of_time, memory = _time_kernels(past, horizon, season)

    forecasts, size = [], max(CELLS_AT_ONCE // of_time.numel(), 1)
    for values, covariates in zip(tamed.split(size), x.split(size), strict=True):
        kernel, seen = _covariate_kernel(covariates, past).mul_(memory).add_(of_time), values.isfinite()
        known = kernel[:, :past] * (seen[:, :, None] & seen[:, None]) + NOISE * torch.eye(past)
        weights = torch.cholesky_solve(values.nan_to_num()[..., None], torch.linalg.cholesky(known))
        forecasts.append((kernel[:, past:] @ weights)[..., 0])
    expected, otherwise = np.split(centre + scale * torch.cat(forecasts).clamp(-20, 20).sinh().numpy(), 2, axis=1)
    return expected, expected - otherwise


def _standardised(covariates: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Scaled so that those that vary have a total variance of 1. The others, and gaps, are 0."""
    mean = row_mean(before.mT)[:, None]
    deviation = np.sqrt(row_mean(np.square(before - mean).mT))[:, None]
    varies = deviation > 1e-5 * np.abs(mean)
    scores = np.nan_to_num((covariates - mean) / np.where(varies, deviation, np.inf)).clip(-FURTHEST, FURTHEST)
    return (scores / np.sqrt(np.maximum(varies.sum(axis=2, keepdims=True), 1))).astype(np.float32)


def _time_kernels(past: int, horizon: int, season: int) -> tuple[Tensor, Tensor]:
    """That of level and season, and how long a covariate's effect is remembered. The horizon's rows come twice."""
    steps = torch.arange(past + horizon)
    apart = (torch.cat([steps, steps[past:]])[:, None] - steps[:past]).abs().double() / season
    same_phase = torch.exp(-2 * (torch.sin(torch.pi * apart) / (0.35 if season > 12 else 0.2)) ** 2)
    of_time = 0.3 * torch.exp(-apart / 3) + 0.05 * torch.exp(-4 * apart) + 0.3 * same_phase * torch.exp(-apart / 20)
    return of_time.float(), (torch.exp(-apart / 30) * (0.7 + 0.3 * same_phase)).float()


def _covariate_kernel(x: Tensor, past: int) -> Tensor:
    """Linear plus radial, between every step and the past ones."""
    products, squares = x @ x[:, :past].mT, x.square().sum(2)
    return (
        products.mul(2).sub_(squares[:, :, None]).sub_(squares[:, None, :past]).div_(4).exp_().add_(products, alpha=0.5)
    )
