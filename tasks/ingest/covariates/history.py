"""Where each series' history ends, in a table whose last rows carry only future covariates."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.schemas import as_text
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.layouts.choice import TableData
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.extents import FAR_POSITION
from nightcast.tasks.ingest.values.gridded import last_seen
from nightcast.tasks.ingest.values.numbers import is_blank, numeric_columns

FEW_STEPS = 3  # Fewer empty last rows than this, and than the horizon, are a late delivery.


def _until_the_last_value(data: TableData) -> np.ndarray:
    gridded = data.gridded
    lengths = last_seen(gridded, range(len(data.roles.target)))
    present = (gridded.starts + lengths)[lengths > 0].max(initial=-FAR_POSITION)
    return np.clip(present - gridded.starts, 0, gridded.spans)


def refuse_forgotten_future(data: TableData, tables: Sequence[Table], source: Source, steps_ahead: int) -> None:
    """Last rows with no target, but with values in columns that have no role, were meant as the future's."""
    gridded, targets = data.gridded, data.roles.target
    if source.future or source.aggregate or source.until or not data.ignored or not data.roles.time or tables[0].time:
        return
    keys = np.flatnonzero(gridded.spans)
    if not np.isnan(gridded.values[: len(targets), gridded.offsets[keys] + gridded.spans[keys] - 1]).all():
        return
    lengths = _until_the_last_value(data)
    if (blank := int((gridded.spans - lengths).max())) < min(max(steps_ahead, 2), FEW_STEPS):
        return
    varying = [name for name in data.ignored if name in tables[-1].columns and tables[-1].head[name].n_unique() > 1]
    varying = numeric_columns(tables[-1].head[varying], source.missing) or varying
    filled = dict.fromkeys(varying, 0)
    for batch in tables[-1].batches(
        [name for name in dict.fromkeys((*targets, *varying)) if name in tables[-1].columns], ()
    ):
        rows = batch.filter(*[is_blank(as_text(batch[name]), source.missing) for name in targets if name in batch])
        filled = {name: count + int((~is_blank(as_text(rows[name]))).sum()) for name, count in filled.items()}
    if names := [name for name, count in filled.items() if count >= blank]:
        last = gridded.grid.label(int((gridded.starts + lengths)[keys].max()) - 1)
        raise NightcastError(
            f"The last {blank:,} steps have no {listed(targets)}, but have {listed(names)}. If those are known ahead, "
            f"declare them under `future`, as in --future {names[0]!r}. Otherwise end the data with --until {last!r}."
        )


def history_lengths(data: TableData, source: Source, tables: Sequence[Table]) -> np.ndarray:
    """Each key's steps before the rows that only carry future covariates.

    Keys whose rows stop together share one present, so a station under repair does not fall behind the others.
    """
    gridded, dynamic = data.gridded, data.covariates.dynamic
    if not any(name in dynamic for name in source.future):
        # A table with a row for each year or day has empty cells for the rest of its last one.
        return _until_the_last_value(data) if tables[0].time else gridded.spans
    targets = range(len(data.roles.target))
    past = [data.columns.index(dynamic[name]) for name in source.past if name in dynamic]
    lengths = last_seen(gridded, targets)
    if past:
        with_past = last_seen(gridded, [*targets, *past])
        lengths = np.where(with_past < gridded.spans, with_past, lengths)
    stops, group = np.unique(gridded.starts + gridded.spans, return_inverse=True)
    present = np.full(len(stops), -FAR_POSITION)
    np.maximum.at(present, group[lengths > 0], (gridded.starts + lengths)[lengths > 0])
    return np.clip(present[group] - gridded.starts, 0, gridded.spans)
