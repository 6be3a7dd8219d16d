"""What a forecast would be if a covariate kept to its usual value."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean
from nightcast.models.base import Goal

USUAL_STEPS = 366


def declared(panel: Panel) -> dict[str, list[str]]:
    """Each past or future covariate, with its arrays: a category has one for each level."""
    found: dict[str, list[str]] = {}
    for key in (*panel.future, *panel.past):
        found.setdefault(panel.declared_as(key), []).append(key)
    return found


def _usual(values: np.ndarray, recent: int) -> np.ndarray:
    """Of [arrays, series, steps] histories: the commonest level of a flag or a category, and a number's recent mean."""
    last_year = values[..., -max(USUAL_STEPS, recent) :]
    if len(values) > 1:
        return np.arange(len(values))[:, None] == np.nan_to_num(row_mean(last_year)).argmax(axis=0)
    is_flag = (np.isin(last_year, (0, 1)) | np.isnan(last_year)).all(axis=2)
    return np.where(is_flag, row_mean(last_year) > 0.5, row_mean(values[..., -recent:]))


def without(panel: Panel, names: Collection[str], goal: Goal, most_steps: int | None = None) -> Panel:
    """A copy in which these future covariates are usual over the horizon, and these past ones have been so lately."""
    width, everyone = int(np.clip(panel.lengths.max(), 1, most_steps)), slice(None)
    first, span = panel.ends - width, width + goal.horizon
    arrays = {key: panel.window(everyone, first, span, key) for key in (*panel.future, *panel.past)}
    for name, keys in declared(panel).items():
        if name in names:
            usual = _usual(np.array([arrays[key][:, :width] for key in keys]), goal.recent)
            steps = slice(width, None) if keys[0] in panel.future else slice(max(width - goal.recent, 0), width)
            for key, level in zip(keys, usual, strict=True):
                arrays[key][:, steps] = level[:, None]
    lengths = np.minimum(panel.lengths, width)
    return replace(
        panel,
        values=panel.window(everyone, first, span).ravel(),
        offsets=np.arange(len(panel)) * span + width - lengths,
        starts=panel.ends - lengths,
        lengths=lengths,
        spans=lengths + goal.horizon,
        past={key: arrays[key].ravel() for key in panel.past},
        future={key: arrays[key].ravel() for key in panel.future},
        digits=type(panel.digits)(),
    )


def effects(
    series: Panel, names: list[str], goal: Goal, forecast: Callable[[Panel], np.ndarray]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The forecast with every covariate usual, and what each adds to it.

    They are put back one by one, in one order and then in reverse, so two that act together share their joint effect.
    """

    @cache
    def lacking(usual: frozenset[str]) -> np.ndarray:
        return forecast(without(series, usual, goal))

    neither = lacking(frozenset(names))
    found = {name: np.zeros_like(neither) for name in names}
    for order in (names, names[::-1]):
        for index, name in enumerate(order):
            found[name] += (lacking(frozenset(order[index + 1 :])) - lacking(frozenset(order[index:]))) / 2
    return neither, found
