"""Simple forecasts made from a scaled window, and statistics that say how far each can be trusted.

A network that weighs these learns from little data what it would otherwise have to find by multiplying inputs.
"""

from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor, nn

from nightcast.models.network import Shape
from nightcast.models.training.scaling import masked_mean, masked_median

SMOOTHING = (0.95, 0.5, 0.2, 0.06)
SPAN = 200  # Steps from which levels and seasonal shapes are taken, unless the season is long.


@dataclass(frozen=True)
class Candidates:
    levels: Tensor  # [batch, any]: flat forecasts.
    shapes: Tensor  # [batch, any, horizon]: seasonal shapes, trends and echoes of earlier cycles.
    trust: Tensor  # [batch, any]
    noise: Tensor  # [batch, 1]: the least of the mean changes, which is about what a good forecast misses by.


def _tail(values: Tensor, width: int) -> Tensor:
    missing = width - values.shape[1]
    return nn.functional.pad(values, (missing, 0)) if missing > 0 else values[:, -width:]


def _rolling_mean(y: Tensor, mask: Tensor, width: int) -> Tensor:
    """The mean of each run of `width` steps; the result is `width - 1` steps shorter."""
    total, count = (nn.functional.pad(part.cumsum(1), (1, 0)) for part in (y, mask))
    return (total[:, width:] - total[:, :-width]) / (count[:, width:] - count[:, :-width]).clamp(min=1)


def _repeat(cycle: Tensor, steps: int) -> Tensor:
    return cycle.repeat(1, -(-steps // cycle.shape[1]))


def _profiles(y: Tensor, mask: Tensor, season: int) -> tuple[list[Tensor], Tensor, list[Tensor]]:
    """The seasonal shape of the last 1, 3, 8 and all seasons, without the trend, and with outliers pulled in.

    Also the shape to take out of the window, shrunk where noise could explain it, and the statistics behind that.
    """
    count = max(min(y.shape[1] // season - 1, max(SPAN // season, 14)), 1)
    y, mask = (_tail(part, (count + 1) * season - 1) for part in (y, mask))
    seen = mask[:, season - 1 :].reshape(-1, count, season)
    raw = (y[:, season - 1 :] - _rolling_mean(y, mask, season)).view(-1, count, season) * seen
    usual = masked_median(raw.mT, seen.mT).mT.nan_to_num()
    noise = masked_mean((raw - usual).abs().flatten(1), seen.flatten(1))
    tamed = (usual + (raw - usual).clamp(-1.5 * noise[..., None], 1.5 * noise[..., None])) * seen
    means = [raw[:, -1], *(tamed[:, -last:].sum(1) / seen[:, -last:].sum(1).clamp(min=1) for last in (3, 8, count))]
    profiles = [mean - mean.mean(1, keepdim=True) for mean in means]
    parts = (profiles[3], profiles[1] - profiles[3], profiles[2] - profiles[3])
    size, *drifts = (part.abs().mean(1, keepdim=True) for part in parts)
    cycles = seen.sum((1, 2))[:, None] / season
    belief = size**2 / (size**2 + 2 * noise**2 / cycles.clamp(min=1) + 1e-9)
    return profiles, belief * profiles[2], [size, noise, *drifts, cycles / 10]


@cache
def _smoothing(width: int, device: torch.device) -> Tensor:
    """[width, SMOOTHING]: the weight of each step."""
    ages = torch.arange(width - 1, -1, -1)[:, None]
    return ((1 - torch.tensor(SMOOTHING)) ** ages).clamp(min=1e-12).to(device)


def _levels(x: Tensor, seen: Tensor, base: int) -> list[Tensor]:
    """Exponentially weighted means, and medians."""
    weights = _smoothing(x.shape[1], x.device)
    medians = [masked_median(x[:, -width:], seen[:, -width:]).nan_to_num() for width in (base, 3 * base, x.shape[1])]
    return [(x @ weights) / (seen @ weights).clamp(min=1e-15), *medians]


def _trend(x: Tensor, seen: Tensor, horizon: int) -> Tensor:
    """The least-squares slope, carried on for at most one and a half times the stretch that it was seen in."""
    time = torch.arange(x.shape[1], device=x.device).expand_as(x)
    time = (time - masked_mean(time, seen)) * seen
    slope = (time * x).sum(1, keepdim=True) / (time.square().sum(1, keepdim=True) + 1)
    return slope * torch.arange(1, horizon + 1, device=x.device) * min(1.5 * x.shape[1] / horizon, 1)


def _echoes(y: Tensor, mask: Tensor, shape: Shape) -> list[Tensor]:
    """What followed this point in earlier long cycles, less the level then: the last, their mean, and it smoothed."""
    short, long = shape.seasons[0], shape.seasons[-1]
    before = short if long <= 200 else min(4 * short, long)
    ahead = min(shape.horizon, long)
    changes, masks = [], []
    for cycle in range(1, max(min((shape.lookback - 1) // long, 4), 1) + 1):
        values, seen = (_tail(part, cycle * long + before)[:, : before + ahead] for part in (y, mask))
        level = masked_mean(values[:, :before], seen[:, :before])
        masks.append(seen[:, before:] * seen[:, :before].amax(1, keepdim=True))
        changes.append((values[:, before:] - level) * masks[-1])
    count = torch.stack(masks).sum(0)
    mean = torch.stack(changes).sum(0) / count.clamp(min=1)
    width = short if short < long else 3
    padding = (width // 2, (width - 1) // 2)
    smooth = _rolling_mean(nn.functional.pad(mean, padding), nn.functional.pad(count.clamp(max=1), padding), width)
    return [changes[0], mean, smooth]


def _changes(y: Tensor, mask: Tensor, shape: Shape) -> list[Tensor]:
    """The mean change over a step or two, half a season and each season: for long, lately, and its own change."""
    season, found = shape.seasons[0], []
    span, lately = max(4 * season, 2 * shape.horizon, 12), max(season, 3)
    for lag in sorted({1, 2, max(season // 2, 1), *shape.seasons}):
        values, seen = _tail(y, span + lag), _tail(mask, span + lag)
        change, both = values[:, lag:] - values[:, :-lag], seen[:, lag:] * seen[:, :-lag]
        size = change.abs()
        found += [masked_mean(size, both), masked_mean(size[:, -lately:], both[:, -lately:])]
        found.append(masked_mean(change.diff().abs_(), both[:, 1:] * both[:, :-1]))
    return found


def candidates(y: Tensor, mask: Tensor, shape: Shape) -> Candidates:
    season, horizon = shape.seasons[0], shape.horizon
    base = max(season, 4)
    width = min(y.shape[1], max(min(12 * base, SPAN), 2 * season))
    x, seen, shapes, trust = y[:, -width:], mask[:, -width:], [], _changes(y, mask, shape)
    changes = torch.cat(trust[::3], dim=1)
    noise = changes.where(changes > 0, 1.0).amin(1, keepdim=True) + 0.02
    if season > 1:
        profiles, seasonal, statistics = _profiles(y, mask, season)
        shapes, trust = [_tail(y, season), *profiles], trust + statistics
        x = (x - _repeat(seasonal, width)[:, -width:]) * seen
    shapes += [_trend(x[:, -last:], seen[:, -last:], horizon) for last in (2 * base, 5 * base)]
    if 1 < shape.seasons[-1] < shape.lookback:
        shapes += _echoes(y, mask, shape)
    return Candidates(
        torch.cat([*_levels(x, seen, base), masked_mean(y, mask)], dim=1),
        torch.stack([_repeat(one, horizon)[:, :horizon] for one in shapes], dim=1),
        (torch.cat(trust, dim=1) + 0.02).log() + 0.5,
        noise,
    )
