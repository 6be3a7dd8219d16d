"""Labelled forecasts for the series that give a model nothing to work with."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_median, spread_rows
from nightcast.models.base import Goal
from nightcast.models.traits import Traits

MIN_OBSERVED = 4
LAST_VALUES = 7
REASONS = (
    "no observations: the median level of the other series",
    "too few observations: their median",
    "no recent observations: the median of the last ones",
    "constant history: that value",
    "no model gave a plausible forecast: the median of the last values",
)
MODELLED, EMPTY, IMPLAUSIBLE = -1, 0, len(REASONS) - 1


def last_level(panel: Panel) -> np.ndarray:
    """The median of each series' last few observed values."""
    level = np.empty(len(panel), dtype=np.float32)
    for rows, block in panel.blocks():
        later = (~np.isnan(block))[:, ::-1].cumsum(axis=1)[:, ::-1]
        level[rows] = row_median(np.where(later <= LAST_VALUES, block, np.float32(np.nan)))
    return level


def typical_levels(panel: Panel) -> list[float]:
    """Percentiles 0 to 100 of the series' levels: all that is known of a series with no observations."""
    observed = np.flatnonzero(panel.lengths > 0)
    levels = last_level(panel.take(observed[spread_rows(len(observed), 2000)]))
    return np.nanquantile(levels, np.linspace(0, 1, 101), method="nearest").tolist()


def reasons(panel: Panel, goal: Goal, traits: Traits) -> np.ndarray:
    """For each series, an index into REASONS, or MODELLED."""
    idle = np.empty(len(panel), dtype=bool)
    for rows, block in panel.blocks(goal.recent):
        idle[rows] = np.isnan(block).all(axis=1)
    cases = [traits.observed == 0, traits.observed < MIN_OBSERVED, idle, traits.minimum == traits.maximum]
    return np.select(cases, list(range(len(cases))), MODELLED)
