"""Simple forecasts made from a scaled window, and statistics that say how far each can be trusted.

A network that weighs these learns from little data what it would otherwise have to find by multiplying inputs.
"""

import torch
from torch import Tensor, nn

from nightcast.models.network import Shape
from nightcast.models.scaling import masked_mean


def _tail(values: Tensor, width: int) -> Tensor:
    missing = width - values.shape[1]
    return nn.functional.pad(values, (missing, 0)) if missing > 0 else values[:, -width:]


def _rolling_mean(y: Tensor, mask: Tensor, width: int) -> Tensor:
    """The mean of each run of `width` steps; the result is `width - 1` steps shorter."""
    total, count = (nn.functional.pad(part.cumsum(1), (1, 0)) for part in (y, mask))
    return (total[:, width:] - total[:, :-width]) / (count[:, width:] - count[:, :-width]).clamp(min=1)


def _repeat(cycle: Tensor, horizon: int) -> Tensor:
    return cycle.repeat(1, -(-horizon // cycle.shape[1]))[:, :horizon]


def _profiles(y: Tensor, mask: Tensor, season: int, horizon: int) -> list[Tensor]:
    """The last season as it was, and the mean seasonal shape of the last 1, 3 and 10 seasons, without the trend."""
    count = max(min(y.shape[1] // season - 1, 10), 1)
    y, mask = (_tail(part, (count + 1) * season - 1) for part in (y, mask))
    seen = mask[:, season - 1 :]
    shape = ((y[:, season - 1 :] - _rolling_mean(y, mask, season)) * seen).view(-1, count, season)
    seen = seen.reshape(-1, count, season)
    found = [y[:, -season:]]
    for last in (1, 3, 10):
        profile = shape[:, -last:].sum(1) / seen[:, -last:].sum(1).clamp(min=1)
        found.append(profile - profile.mean(1, keepdim=True))
    return [_repeat(cycle, horizon) for cycle in found]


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
    return [_repeat(cycle, shape.horizon) for cycle in (changes[0], mean, smooth)]


def candidates(y: Tensor, mask: Tensor, shape: Shape) -> Tensor:
    """[batch, candidates, horizon]"""
    season, horizon = shape.seasons[0], shape.horizon
    base = max(season, 2)
    levels = [masked_mean(y[:, -width:], mask[:, -width:]) for width in (1, 3, base, 3 * base, 8 * base, y.shape[1])]
    found = [level.expand(-1, horizon) for level in levels]
    if season > 1:
        found += _profiles(y, mask, season, horizon)
    if 1 < shape.seasons[-1] < shape.lookback:
        found += _echoes(y, mask, shape)
    return torch.stack(found, dim=1)


def reliability(y: Tensor, mask: Tensor, shape: Shape) -> Tensor:
    """[batch, statistics]: the log of the mean change over one step, half a season and each season, and their noise."""
    season, found = shape.seasons[0], []
    span = max(4 * season, 2 * shape.horizon, 12)
    for lag in sorted({1, 2, max(season // 2, 1), *shape.seasons}):
        values, seen = _tail(y, span + lag), _tail(mask, span + lag)
        change, both = values[:, lag:] - values[:, :-lag], seen[:, lag:] * seen[:, :-lag]
        last = max(season, 3)
        found += [masked_mean(change.abs(), both), masked_mean(change[:, -last:].abs(), both[:, -last:])]
        found.append(masked_mean(change.diff().abs(), both[:, 1:] * both[:, :-1]))
    return (torch.cat(found, dim=1) + 0.02).log() + 0.5
