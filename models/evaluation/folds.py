"""Walk-forward folds: where a model stops learning, and the points on which it is then scored."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal

MIN_LENGTH = 4
MAX_ORIGINS = 120


@dataclass(frozen=True)
class Points:
    """Windows to score. `inputs` has a row per window, cut at its origin; `rows` are their series."""

    rows: np.ndarray
    inputs: Panel
    truth: np.ndarray


@dataclass(frozen=True)
class Fold:
    """Training ends `back` steps before the data does. The next `span` steps are scored, from every `stride`."""

    back: int
    span: int
    stride: int = 1

    def history(self, panel: Panel) -> Panel:
        return panel.until(panel.cutoff(self.back))

    def shifts(self, goal: Goal) -> np.ndarray:
        """How far each origin lies after the cutoff."""
        return np.arange(max(self.span - goal.horizon, 0), -1, -self.stride)[::-1]

    def points(self, panel: Panel, goal: Goal, series: np.ndarray | None = None) -> Points:
        """The windows that have a recent value to go on and an actual to be scored against, of all series or some."""
        cutoffs, shifts = panel.cutoff(self.back), self.shifts(goal)
        rows = np.flatnonzero((panel.starts < cutoffs) & (cutoffs < panel.ends))
        rows = (rows if series is None else np.intersect1d(rows, series)).repeat(len(shifts))
        origins = cutoffs[rows] + np.resize(shifts, len(rows))
        truth = panel.until(cutoffs + self.span).window(rows, origins, goal.horizon)
        truth[:, : goal.gap] = np.nan
        keep = ~np.isnan(truth).all(axis=1)
        for windows, block in panel.take(rows).until(origins).blocks(goal.recent):
            keep[windows] &= ~np.isnan(block).all(axis=1)
        return Points(rows[keep], panel.take(rows[keep]).until(origins[keep]), truth[keep])


def plan_folds(
    panel: Panel, goal: Goal, count: int, span: int | None = None, whole_seasons: bool = False, windows: int = 3000
) -> list[Fold]:
    """`count` adjoining folds, oldest first, the last ending with the data, of up to about `windows` windows each.

    Many series are scored from one origin a fold. A few long ones need many origins to tell models apart,
    so their folds grow to a tenth of their length. Short series get folds shorter than the horizon.
    With `whole_seasons`, all origins share the phase of the data's end; otherwise they cover every phase.
    """
    lengths = panel.lengths[panel.lengths >= max(MIN_LENGTH, count + 2)]
    if not len(lengths):
        raise NightcastError(
            f"The longest series has {panel.lengths.max()} steps, and a backtest needs {max(MIN_LENGTH, count + 2)}. "
            "Give more history, or check that the time column was read as you meant with `nightcast inspect`."
        )
    length, origins = int(np.median(lengths)), int(np.clip(windows // len(lengths), 1, MAX_ORIGINS))
    if span is None:
        wanted = goal.horizon + (origins - 1) * max(goal.horizon, goal.season)
        span = min(max(goal.horizon, min(wanted, length // 10)), length // (count + 2))
    room = max(span - goal.horizon, 0)
    stride = max(math.ceil(room / (origins - 1)), 1) if origins > 1 else room + 1
    if whole_seasons:
        stride = math.ceil(stride / goal.season) * goal.season
        shift = -goal.horizon % goal.season  # The last origin lies whole seasons before the end.
        step = math.ceil(span / goal.season) * goal.season
        return [Fold(shift + span + step * k, span, stride) for k in range(count - 1, -1, -1)]
    while math.gcd(stride, goal.season) > 1:
        stride += 1
    return [Fold(span * k, span, stride) for k in range(count, 0, -1)]


def with_values(folds: list[Fold], panel: Panel, goal: Goal) -> list[Fold] | None:
    """A fold with nothing to score, as in an excluded period, moves back by whole seasons, with those before it."""
    moved, shift = list[Fold](), 0
    for fold in reversed(folds):
        while not len((candidate := replace(fold, back=fold.back + shift)).points(panel, goal).rows):
            shift += math.ceil(max(fold.span, shift / 10) / goal.season) * goal.season
            if fold.back + shift > panel.lengths.max() - MIN_LENGTH:
                return None
        moved.insert(0, candidate)
    return moved
