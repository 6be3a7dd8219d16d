"""Joint sample paths: each step keeps its own distribution, and they go together as dependence.py finds.

Paths are [series, steps, paths] deviations from the mean, which keeps float32 exact enough for any level.
"""

from collections.abc import Iterator

import numpy as np

from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.forecast import LEVELS
from nightcast.data_contracts.panel import Panel
from nightcast.models.threads import in_waves
from nightcast.models.uncertainty.dependence import WINDOWS, Draws
from nightcast.models.uncertainty.distribution import value_at
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.models.uncertainty.sums import add_into

REACH, STOPS = 3.5, 255  # A score is looked up at the nearest of so many, between minus and plus this.
VALUES_AT_ONCE = 2_000_000


def deviations_at(marginals: Marginals, scores: np.ndarray) -> np.ndarray:
    """[series, steps, scores], within the bounds, and whole for counts."""
    shares = value_at(np.eye(len(LEVELS), dtype=np.float32)[:, :, None].repeat(len(scores), 2), scores)
    quantiles, each = marginals.quantiles, (slice(None), None, None)
    lowest = quantiles[..., :1]
    values = ((quantiles - lowest).reshape(-1, len(LEVELS)) @ shares).reshape(*quantiles.shape[:2], -1) + lowest
    np.clip(values, marginals.lowest[each], marginals.highest[each], out=values)
    np.rint(values, out=values, where=marginals.whole[each])
    values -= marginals.mean[..., None]
    values[quantiles[..., 0] == quantiles[..., -1]] = 0
    return values


def draw(panel: Panel, marginals: Marginals, draws: Draws) -> Iterator[tuple[slice, np.ndarray]]:
    """Rows and their paths, a block at a time. `marginals` start past the gap."""

    def block(rows: slice) -> tuple[slice, np.ndarray]:
        table = deviations_at(marginals.take(rows), np.linspace(-REACH, REACH, STOPS))
        scores = draws.scores(panel.take(rows), rows.start)
        scores *= (STOPS - 1) / (2 * REACH)
        scores += STOPS / 2
        stops = np.clip(scores, 0, STOPS - 1, out=scores).astype(np.intp)
        stops += np.arange(0, table.size, STOPS).reshape(*table.shape[:2], 1)
        return rows, table.take(stops)

    return in_waves(block, slices(len(panel), VALUES_AT_ONCE // (draws.goal.horizon * max(draws.paths, WINDOWS))))


def representatives(groups: np.ndarray, sizes: np.ndarray, most: int) -> np.ndarray:
    """How many series each one stands for; 0 if it is not drawn.

    A group of up to `most` is drawn whole. Of a larger one, about so many are, with chances in proportion to size.
    """
    counts = np.bincount(groups)
    sizes = sizes + 0.1 * (np.bincount(groups, sizes) / np.maximum(counts, 1))[groups] + 1e-30
    chances = np.where(counts[groups] <= most, 1.0, 0.0)
    for _ in range(5):  # The largest are certain, which leaves more chance to the rest.
        is_open = chances < 1
        places, size = most - np.bincount(groups, ~is_open), np.bincount(groups, sizes * is_open)
        chances[is_open] = np.minimum(sizes[is_open] * (np.maximum(places, 1) / (size + 1e-300))[groups[is_open]], 1)
    order = np.lexsort([np.random.default_rng(0).random(len(groups)), groups])
    order = order[chances[order] < 1]
    is_drawn = np.ones(len(groups), bool)
    is_drawn[order] = np.diff(np.floor(chances[order].cumsum() + 0.5), prepend=0) > 0
    return is_drawn / chances


def summed(
    panel: Panel, marginals: Marginals, draws: Draws, groups: np.ndarray, count: int, weights: np.ndarray
) -> np.ndarray:
    """The paths of `count` groups' sums, from series that each stand for their `weights`.

    One that stands for ten has ten times too much of its own noise, so such sums are narrowed by what that adds.
    """
    sums = np.zeros((count, marginals.mean.shape[1], draws.paths), np.float32)
    excess, least = np.zeros((2, count))
    for rows, paths in draw(panel, marginals, draws):
        add_into(sums, groups[rows], paths, weights[rows])
        if weights.max() > 1:
            own = weights[rows] * paths.var(axis=2).sum(axis=1, dtype=np.float64)
            least += np.bincount(groups[rows], own, count)
            excess += np.bincount(groups[rows], own * (weights[rows] - 1), count)
    if np.any(excess):
        variance = sums.var(axis=2).sum(axis=1, dtype=np.float64) + 1e-300
        narrowing = np.where(excess, np.clip(np.maximum(variance - excess, least) / variance, 0, 1), 1) ** 0.5
        sums *= narrowing[:, None, None]
    return sums
