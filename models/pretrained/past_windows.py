"""Windows of a panel's own past, from which a model learns what the pretrained network misses."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal

RECENCY = 1.6  # 1 would draw origins evenly.
NEW_SHARE = 0.25  # Of a first fit's windows, the most that a later one adds.
HELD_OUT_SHARE = 0.2
MAX_POINTS = 500_000  # A long horizon gets fewer windows.


@dataclass(frozen=True)
class PastWindows:
    inputs: Panel  # A row for each window, cut at its origin.
    truth: np.ndarray  # [windows, horizon]
    ages: np.ndarray  # The steps from each origin to the end of the data.

    @classmethod
    def draw(cls, panel: Panel, goal: Goal, count: int, newest: int | None = None) -> Self:
        """Up to `count` different windows, more of them recent. With `newest`, some that reach so many last steps.

        Every model draws the same ones, so that the network reads them once.
        """
        random, count = np.random.default_rng(int(panel.lengths.sum())), min(count, MAX_POINTS // goal.horizon + 1)
        # A window needs a history from which the network can make about the forecast that it will make later.
        room = panel.lengths - np.clip(panel.lengths // 3, 3, max(4 * goal.season, 2 * goal.horizon, 24))
        if newest is not None:
            room, count = np.minimum(room, newest + goal.horizon), round(NEW_SHARE * count)
        nearest = np.minimum(goal.gap + (goal.horizon - goal.gap + 1) // 2, np.maximum(room // 2, 1))
        usable = np.flatnonzero(room >= nearest)
        rows = usable[random.integers(len(usable), size=2 * count)] if len(usable) else usable
        ages = nearest[rows] + (random.random(len(rows)) ** RECENCY * (room - nearest + 1)[rows]).astype(np.int64)
        _, first = np.unique(np.stack([rows, ages]), axis=1, return_index=True)
        rows, ages = rows[np.sort(first)], ages[np.sort(first)]

        origins = panel.ends[rows] - ages
        truth = panel.window(rows, origins, goal.horizon)
        truth[:, : goal.gap] = np.nan
        recent = panel.window(rows, origins - goal.recent, goal.recent)
        keep = np.flatnonzero(~np.isnan(truth).all(axis=1) & ~np.isnan(recent).all(axis=1))[:count]
        rows, origins = rows[keep], origins[keep]
        return cls(panel.take(rows).until(origins), truth[keep], panel.cutoff(0)[rows] - origins)


def held_out_from(ages: np.ndarray, horizon: int) -> int:
    """The age that parts the newest windows, which judge training, from the steps that it learns from."""
    return max(int(np.quantile(ages, HELD_OUT_SHARE)), min(horizon, int(np.median(ages))))


def steps_since(panel: Panel, end: int) -> int:
    """How far the data has grown since it ended at `end`."""
    return max(int(panel.ends.max()) - end, 0)
