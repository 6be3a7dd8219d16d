"""Labelled forecasts for the series that give a model nothing to work with."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_median
from nightcast.models.base import Goal
from nightcast.models.traits import Traits

MIN_OBSERVED = 4
LAST_VALUES = 7
REASONS = (
    "no observations: no forecast",
    "too few observations: their median",
    "no recent observations: the median of the last ones",
    "constant history: that value",
    "no model gave a plausible forecast: the median of the last values",
    "no observations: the forecasts of the series most like it",
    "closed: there has never been a value at this time of the week",
)
MODELLED, EMPTY, IDLE, IMPLAUSIBLE, PLACED, CLOSED = -1, 0, 2, 4, 5, 6


def last_level(panel: Panel) -> np.ndarray:
    """The median of each series' last few observed values."""
    level = np.empty(len(panel), dtype=np.float32)
    for rows, block in panel.blocks():
        later = (~np.isnan(block))[:, ::-1].cumsum(axis=1)[:, ::-1]
        level[rows] = row_median(np.where(later <= LAST_VALUES, block, np.float32(np.nan)))
    return level


def reasons(panel: Panel, goal: Goal, traits: Traits) -> np.ndarray:
    """For each series, an index into REASONS, or MODELLED."""
    idle = np.empty(len(panel), dtype=bool)
    for rows, block in panel.blocks(goal.recent):
        idle[rows] = np.isnan(block).all(axis=1)
    cases = [traits.observed == 0, traits.observed < MIN_OBSERVED, idle, traits.minimum == traits.maximum]
    return np.select(cases, list(range(len(cases))), MODELLED)
