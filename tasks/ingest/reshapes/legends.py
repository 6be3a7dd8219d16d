"""Drops the legend or the notes that stand below a table, after an empty row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.time.date_text import LOOKS_LIKE_DATE

MAX_LINES = 200
MAX_COLUMNS = 40  # A legend stands in the first few.
_NUMBER = r"^[^\p{L}]*\d[^\p{L}]*$|^\s*[-+]?[\d.]+[eE][-+]?\d+\s*$"


def _above_legend(batch: pl.DataFrame, numbers: Sequence[str]) -> pl.DataFrame:
    """A legend has no time at the start of a cell, and nothing but words where the table has numbers."""
    last = batch.tail(MAX_LINES)
    if not last.height or any(batch.schema[name] != pl.String and last[name][-1] is not None for name in numbers[-1:]):
        return batch
    cells = last[:, :MAX_COLUMNS].cast(pl.String).select(pl.all().str.strip_chars().replace("", None))
    is_empty = cells.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    if not is_empty.any():
        return batch
    has_data = last.cast(pl.String).select(
        pl.any_horizontal(pl.all().str.contains(f"{_NUMBER}|{LOOKS_LIKE_DATE}[^\\p{{L}}]*$").fill_null(False))
    )
    data = np.flatnonzero(has_data.to_series().to_numpy())
    if not (len(data) and is_empty[data[-1] :].any()):
        return batch
    return batch.head(batch.height - last.height + int(data[-1] + is_empty[data[-1] :].argmax()))


def without_legend(table: Table, _: Source) -> Table:
    if table.separator is None:  # Only text and workbooks have one.
        return table

    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (_above_legend(batch, numbers) if numbers else batch for batch in table.batches(columns, numbers))

    return replace(table, head=_above_legend(table.head, ()), batches=batches)
