"""Values of known covariates at which a series is zero: a shop that is not open, a panel at night."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows

MAX_CELLS = 500_000
MIN_CELLS = 5
CERTAIN = 0.98  # The share of zeros at such a value,
OTHERWISE = 0.7  # and the most that there may be at the others.

Closures = dict[str, float]


def some_values(panel: Panel, covariate: str | None = None) -> np.ndarray:
    """The same cells of the target or of any covariate."""
    width = int(np.clip(panel.lengths.max(), 1, MAX_CELLS))
    rows = spread_rows(len(panel), MAX_CELLS // width)
    return panel.window(rows, panel.ends[rows] - width, width, covariate)


def find_closures(panel: Panel) -> Closures:
    """Only 0 and 1 are tried, the values of a flag."""
    values, found = some_values(panel), {}
    for name in panel.future:
        covariate = some_values(panel, name)
        for value in (0.0, 1.0):
            at, others = (values[cells & ~np.isnan(values)] for cells in (covariate == value, covariate != value))
            if (
                min(len(at), len(others)) >= MIN_CELLS
                and (at == 0).mean() >= CERTAIN
                and (others == 0).mean() <= OTHERWISE
            ):
                found[name] = value
    return found


def closed_steps(panel: Panel, closures: Closures, first: np.ndarray, width: int) -> np.ndarray:
    closed = np.zeros((len(panel), width), dtype=bool)
    for name, value in closures.items():
        if name in panel.future:
            closed |= panel.window(slice(None), first, width, name) == value
    return closed


def while_open(panel: Panel, closures: Closures) -> Panel:
    """The panel with its closed steps unobserved, so that they do not pass for a fall in demand."""
    values = panel.values
    for name, value in closures.items():
        if name in panel.future:
            values = np.where(panel.future[name] == value, np.float32(np.nan), values)
    return replace(panel, values=values)
