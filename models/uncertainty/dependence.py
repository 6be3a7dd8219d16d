"""How forecast errors go together, from step to step and from series to series, as the series' own past shows.

A simple forecaster is replayed from the same past origins for every series. A path is a random mix of its errors in
those windows, with one set of weights for all series: a Gaussian copula with the past errors' own correlations. No
matrix of series by series is ever formed, so any chunk of a panel can be drawn alone, and the chunks still agree.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import signed_log
from nightcast.models.base import Goal

WINDOWS = 192
HORIZONS = 12  # The origins reach back over about so many.
MADE_UP = 48  # Windows of noise, which stand in for a past that is too short.
PRIOR_WINDOWS = 8  # With so many real ones, the noise has half the say.
LASTING = 0.25  # The share of that noise that lasts through a window.
OUTLIER = 3.0  # In standard deviations. A copula is about ranks, so one spike must not rule it.
MIN_KNOWN = 3


@dataclass(frozen=True)
class Draws:
    """The randomness that all series share."""

    goal: Goal
    backs: np.ndarray  # How far each past origin lies before a series' end, furthest first.
    weights: np.ndarray  # [windows, paths]
    seed: int

    @classmethod
    def of(cls, panel: Panel, goal: Goal, paths: int, seed: int = 0) -> Self:
        """Paths come in mirrored pairs, and their weights are made orthogonal, so that few paths go a long way."""
        longest = int(panel.lengths.max(initial=0))
        room = longest - goal.horizon - min(goal.season + 2, longest // 4)
        stride = max(min(math.ceil(HORIZONS * goal.horizon / WINDOWS), room // WINDOWS), 1)
        while math.gcd(stride, goal.season) > 1:
            stride += 1
        backs = goal.horizon + np.arange(0, max(room, 1), stride)[:WINDOWS][::-1]
        noise = np.random.default_rng(seed).standard_normal((len(backs) + MADE_UP, (paths + 1) // 2))
        left, _, right = np.linalg.svd(noise, full_matrices=False)
        half = left @ right * max(noise.shape) ** 0.5
        return cls(goal, backs, np.stack([half, -half], 2).reshape(len(half), -1)[:, :paths].astype(np.float32), seed)

    @property
    def paths(self) -> int:
        return self.weights.shape[1]

    @property
    def season(self) -> int:
        """The longest that the windows span three times."""
        return max((one for one in self.goal.seasons if 3 * one <= self.backs[0] + one), default=1)

    @property
    def width(self) -> int:
        """The steps that are read: whole seasons, from a little before the first origin."""
        return math.ceil((self.backs[0] + self.goal.season + 8) / self.season) * self.season

    @cached_property
    def smoothers(self) -> np.ndarray:
        """[width, 3 × windows] weights of a slow, a fast and a very fast exponential mean, at each origin."""
        ages = self.width - 1 - self.backs - np.arange(self.width)[:, None]
        rates = (np.clip(0.5 / max(self.goal.horizon, self.goal.season), 0.01, 0.1), 0.25, 0.99)
        weights = np.hstack([(ages >= 0) * (1 - rate) ** np.maximum(ages, 0) for rate in rates])
        return np.where(weights > 1e-6, weights, 0).astype(np.float32)

    def scores(self, panel: Panel, first: int) -> np.ndarray:
        """[series, steps past the gap, paths] standard normal scores. Each chunk of a panel has its own `first`."""
        errors, windows = _past_errors(panel, self)
        random, shape = np.random.default_rng([self.seed, first]), errors.shape[:2]
        noise = random.standard_normal((*shape, MADE_UP), np.float32) * (1 - LASTING) ** 0.5
        noise += random.standard_normal((len(panel), 1, MADE_UP), np.float32) * LASTING**0.5
        share = (windows / (windows + PRIOR_WINDOWS)).astype(np.float32)[:, None, None] * (_norm(errors) > 0)
        mixed = np.concatenate([_with_norm(errors, share**0.5), _with_norm(noise, (1 - share) ** 0.5)], axis=2)
        return (mixed.reshape(-1, mixed.shape[2]) @ self.weights).reshape(*shape, -1)


def _norm(values: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("shk,shk->sh", values, values))[..., None]


def _with_norm(values: np.ndarray, norm: np.ndarray) -> np.ndarray:
    return values * (norm / np.maximum(_norm(values), np.float32(1e-20)))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return (above / np.maximum(below, 1e-12)).astype(np.float32)


def _detrended(values: np.ndarray, seen: np.ndarray, width: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    local = _ratio(uniform_filter1d(values, width), uniform_filter1d(seen.astype(np.float32), width))
    return (values - local) * seen


def _without_season(values: np.ndarray, seen: np.ndarray, season: int) -> np.ndarray:
    """Less each phase's mean, shrunk by as much of it as chance would explain."""
    if season == 1:
        return values

    def by_phase(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(len(cells), -1, season).sum(axis=1)

    moves, counts, cycles = _detrended(values, seen, season), by_phase(seen), values.shape[1] // season
    means = _ratio(by_phase(moves), counts)
    left = np.square((moves - np.tile(means, cycles)) * seen).sum(axis=1)
    chance = _ratio(left, np.maximum(seen.sum(axis=1) - season, 1) * counts.mean(axis=1))
    means *= np.clip(1 - _ratio(chance, np.square(means).mean(axis=1)), 0, 1)[:, None]
    return (values - np.tile(means, cycles)) * seen


def _unexplained(panel: Panel, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """The last steps, less what seasons and known covariates explain; and which of them were seen."""
    season, width, first = draws.season, draws.width, panel.ends - draws.width
    values = panel.window(slice(None), first, width)
    seen = ~np.isnan(values)

    def prepared(cells: np.ndarray) -> np.ndarray:
        known = seen & ~np.isnan(cells)
        centre = _ratio(np.where(known, cells, 0).sum(axis=1), known.sum(axis=1))[:, None]
        centred = np.where(known, cells - centre, 0)
        return _without_season(_ratio(centred, np.abs(centred).max(axis=1, keepdims=True)), seen, season)

    values, smooth = (
        prepared(np.where((values < 0).any(axis=1, keepdims=True), values, signed_log(values))),
        max(season, 28),
    )
    for name in panel.future:
        covariate = prepared(panel.window(slice(None), first, width, name))
        moves = _detrended(covariate, seen, smooth)
        slope = _ratio((moves * _detrended(values, seen, smooth)).sum(axis=1), np.square(moves).sum(axis=1) + 0.1)
        values -= slope[:, None] * covariate
    return values, seen


def _past_errors(panel: Panel, draws: Draws) -> tuple[np.ndarray, np.ndarray]:
    """[series, steps past the gap, windows] errors, zero where unknown; and each series' count of windows.

    The forecaster starts from a slow level, and learns for each series and step how much of a recent move lasts.
    """
    goal, backs, (values, seen) = draws.goal, draws.backs, _unexplained(panel, draws)
    origins = draws.width - backs
    sums, weights = ((cells @ draws.smoothers).reshape(len(panel), -1, len(backs)) for cells in (values, seen))
    slow = _ratio(sums[:, :1], weights[:, :1])

    def ahead(cells: np.ndarray) -> np.ndarray:
        return sliding_window_view(cells, goal.horizon, axis=1)[:, origins, goal.gap :].transpose(0, 2, 1)

    is_ready = seen.cumsum(axis=1)[:, None, origins - 1] >= MIN_KNOWN
    known = ahead(seen) & is_ready
    errors, moves = (ahead(values) - slow) * known, _ratio(sums - slow * weights, weights)[:, 1:] * is_ready
    gram = moves @ moves.transpose(0, 2, 1)
    gram += np.eye(2, dtype=np.float32) * (2 * np.einsum("sii->s", gram) / len(backs) + 1e-12)[:, None, None]
    errors -= errors @ np.linalg.solve(gram, moves).transpose(0, 2, 1) @ moves
    errors *= known
    counts = known.sum(axis=2, dtype=np.float32)
    limit = OUTLIER * _norm(errors) / np.sqrt(np.maximum(counts, 1))[..., None]
    return np.clip(errors, -limit, limit), counts.mean(axis=1)
