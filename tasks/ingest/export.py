"""A panel as a table."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nightcast.data_contracts.batches import even_parts
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import time_column
from nightcast.models.arrays import steps_within

ROWS_AT_ONCE = 2_000_000


def long_table(panel: Panel, covariates: bool = False) -> pl.DataFrame:
    """Rows of series_id, time and y, and if asked for, the past and future covariates. A missing value is null."""
    ids, parts = pl.Series("series_id", panel.ids.tolist(), pl.String), []
    for rows in even_parts(len(panel), int(panel.lengths.sum()), ROWS_AT_ONCE):
        lengths = panel.lengths[rows]
        series = rows.repeat(lengths)
        steps = steps_within(lengths)
        cells = panel.offsets[series] + steps
        values = pl.Series("y", panel.digits.restore(panel.values[cells], cells), nan_to_null=True)
        part = pl.DataFrame([ids.gather(series), time_column(panel.grid, panel.starts[series] + steps), values])
        parts.append(part.with_columns(_covariates(panel, cells)) if covariates else part)
    return pl.concat(parts, rechunk=False)


def _covariates(panel: Panel, cells: np.ndarray) -> Iterator[pl.Series]:
    """A category, which a panel holds as a 0/1 array for each level, becomes one column of text again."""
    categories: dict[str, np.ndarray] = {}
    for key, values in {**panel.past, **panel.future}.items():
        name = panel.declared_as(key)
        if level := key[len(name) + 1 :]:
            categories.setdefault(name, np.full(len(cells), None))[values[cells] == 1] = level
        else:
            yield pl.Series(name, values[cells], nan_to_null=True)
    for name, levels in categories.items():
        yield pl.Series(name, levels.tolist(), pl.String)
