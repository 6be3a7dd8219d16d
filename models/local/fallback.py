"""Labelled forecasts for the series that give a model nothing to work with."""

import json
from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_median, spread_rows
from nightcast.models.base import Goal
from nightcast.models.traits import Traits

MIN_OBSERVED = 4
LAST_VALUES = 7
MIN_GROUP, TENTHS = 3, np.linspace(0, 1, 11)
REASONS = (
    "no observations: no forecast",
    "too few observations: their median",
    "no recent observations: the median of the last ones",
    "constant history: that value",
    "no model gave a plausible forecast: the median of the last values",
    "no observations: the levels of the series with the same attributes",
    "closed: there has never been a value at this time of the week",
)
MODELLED, EMPTY, IMPLAUSIBLE, PLACED, CLOSED = -1, 0, 4, 5, 6


def last_level(panel: Panel) -> np.ndarray:
    """The median of each series' last few observed values."""
    level = np.empty(len(panel), dtype=np.float32)
    for rows, block in panel.blocks():
        later = (~np.isnan(block))[:, ::-1].cumsum(axis=1)[:, ::-1]
        level[rows] = row_median(np.where(later <= LAST_VALUES, block, np.float32(np.nan)))
    return level


def groups_of(panel: Panel, attributes: Sequence[str]) -> list[str | None]:
    """A name for each series' static categories; None if it lacks one, or there are none."""
    columns = [
        column for name in attributes if (column := panel.static.get(name)) is not None and column.dtype == object
    ]
    names = [None if None in row else json.dumps(row) for row in zip(*columns, strict=True)]
    return names or [None] * len(panel)


def group_levels(panel: Panel, attributes: Sequence[str]) -> dict[str, list[float]]:
    """The deciles 0 to 10 of each group's levels: all that is known of one of its series that has no observations."""
    observed = np.flatnonzero(panel.lengths > 0)
    sample = panel.take(observed[spread_rows(len(observed), 2000)] if attributes else observed[:0])
    levels, groups = last_level(sample), np.array(groups_of(sample, attributes))
    members = {group: levels[(groups == group) & ~np.isnan(levels)] for group in sorted(set(groups) - {None})}
    return {group: np.quantile(own, TENTHS).tolist() for group, own in members.items() if len(own) >= MIN_GROUP}


def reasons(panel: Panel, goal: Goal, traits: Traits) -> np.ndarray:
    """For each series, an index into REASONS, or MODELLED."""
    idle = np.empty(len(panel), dtype=bool)
    for rows, block in panel.blocks(goal.recent):
        idle[rows] = np.isnan(block).all(axis=1)
    cases = [traits.observed == 0, traits.observed < MIN_OBSERVED, idle, traits.minimum == traits.maximum]
    return np.select(cases, list(range(len(cases))), MODELLED)
