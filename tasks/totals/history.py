"""The totals' own history, as a panel."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.batches import even_parts
from nightcast.data_contracts.panel import BLOCK_CELLS, Panel, check_size
from nightcast.models.base import Goal
from nightcast.models.threads import in_waves
from nightcast.models.uncertainty.sums import add_into, adding
from nightcast.tasks.stage import stage
from nightcast.tasks.totals.groups import Grouping, Hierarchy

LEVEL = "level"


def _blocks(panel: Panel, width: int) -> list[np.ndarray]:
    return even_parts(len(panel), len(panel) * width, BLOCK_CELLS)


def _stand_ins(values: np.ndarray, goal: Goal) -> tuple[np.ndarray, np.ndarray]:
    """The gaps among [series, steps] values that can be filled, as flat indexes, and their values.

    Each takes the last value at the same point of the season, if that is recent. So a gap makes no dip in the total,
    while a series that has ended, or that is closed at such times, adds nothing.
    """
    is_gap, flat, width = np.isnan(values), values.ravel(), values.shape[1]
    gaps = np.flatnonzero(is_gap & (np.arange(width) > is_gap.argmin(axis=1)[:, None]))
    filled, found = [gaps[:0]], [flat[:0]]
    for back in range(goal.season, goal.recent + 1, goal.season):
        if not len(gaps := gaps[gaps % width >= back]):
            break
        is_known = ~np.isnan(earlier := flat[gaps - back])
        filled.append(gaps[is_known])
        found.append(earlier[is_known])
        gaps = gaps[~is_known]
    return np.concatenate(filled), np.concatenate(found)


def _target(panel: Panel, hierarchy: Hierarchy, goal: Goal, first: int, width: int) -> np.ndarray:
    """A total is unobserved where no part has a value, or where stand-ins would make up over half of its size."""
    tallies, has_digits = np.zeros((4, hierarchy.cell_count, width)), panel.has_digits()

    def tally(rows: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
        present, cells = np.unique(hierarchy.cells.of_member[rows], return_inverse=True)
        window = panel.exact_window if has_digits[rows].any() else panel.window
        values = window(rows, np.full(len(rows), first), width).astype(np.float64, copy=False)
        (gaps, stand_ins), is_gap = _stand_ins(values, goal), np.isnan(values)
        values[is_gap] = 0
        matrix, where = adding(cells), (cells[gaps // width], gaps % width)
        sums, guessed = matrix @ values, np.zeros((len(present), width))
        np.add.at(sums, where, stand_ins)
        np.add.at(guessed, where, np.abs(stand_ins))
        return present, [sums, matrix @ np.abs(values, out=values), guessed, matrix @ ~is_gap]

    for present, found in in_waves(tally, _blocks(panel, width)):
        tallies[:, present] += found
    sums, sizes, guessed, seen = map(hierarchy.totals_of, tallies)
    return np.where((seen > 0) & (guessed <= sizes), sums, np.nan)


def _covariate(panel: Panel, hierarchy: Hierarchy, name: str, first: int, width: int) -> np.ndarray:
    """Its mean over the parts that have it: the share of shops that are open, or their mean price."""
    sums, counts = np.zeros((2, hierarchy.cell_count, width))
    for rows in _blocks(panel, width):
        values = panel.window(rows, np.full(len(rows), first), width, name)
        add_into(sums, hierarchy.cells.of_member[rows], np.nan_to_num(values).astype(np.float64))
        add_into(counts, hierarchy.cells.of_member[rows], ~np.isnan(values))
    counts = hierarchy.totals_of(counts)
    return hierarchy.totals_of(sums) / np.where(counts > 0, counts, np.nan)


@stage(cached=True)
def sum_history(panel: Panel, groupings: Sequence[Grouping], goal: Goal) -> Panel:
    """A series for each total, level after level. Each step comes only from that step and those before it."""
    hierarchy, first = Hierarchy.of(panel, groupings), int(panel.starts.min())
    width = int(panel.ends.max()) - first
    check_size(width * (hierarchy.cell_count + sum(map(len, hierarchy.levels))) * 8)
    return Panel.from_matrix(
        panel.grid,
        [name for level in hierarchy.levels for name in level.ids],
        _target(panel, hierarchy, goal, first, width),
        first,
        static={LEVEL: np.array([level.name for level in hierarchy.levels for _ in range(len(level))], dtype=object)},
        past={name: _covariate(panel, hierarchy, name, first, width) for name in panel.past},
        future={name: _covariate(panel, hierarchy, name, first, width + goal.horizon) for name in panel.future},
    )
