"""How much each series counts in a score."""

from dataclasses import replace
from typing import Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.tasks.ingest.column_names import require
from nightcast.tasks.ingest.values.numbers import NumberParser


def with_weights(panel: Panel, name: str | None, decimal: Literal[".", ","] | None) -> Panel:
    """From one of its labels. A series with no history may go without."""
    if name is None:
        return panel
    column = require(name, list(panel.labels.columns), "weight", "the data")
    cells = pl.Series(column, panel.labels.columns[column].tolist(), pl.String).to_frame()
    weights = NumberParser("the data", ",", decimal, ()).matrix(cells)[0].astype(np.float64)
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)) & (panel.lengths > 0))):
        raise NightcastError(
            f"The weight of the series {panel.ids[wrong[0]]!r} is {cells[int(wrong[0]), 0]!r}. "
            f"Give each series a number of 0 or more in {column!r}."
        )
    if not np.nansum(weights):
        raise NightcastError(f"Every weight in {column!r} is zero; give some series more.")
    return replace(panel, weights=np.nan_to_num(weights / np.nanmean(weights)))
