"""Where each series' history ends, in a table whose last rows carry only future covariates."""

from collections.abc import Sequence

import numpy as np

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.arrays import each_cell
from nightcast.tasks.ingest.layouts.choice import TableData
from nightcast.tasks.ingest.values.gridding import FAR_POSITION, GriddedValues


def _last_seen(gridded: GriddedValues, columns: Sequence[int]) -> np.ndarray:
    """Each key's number of steps up to its last value in any of the columns."""
    last = np.zeros_like(gridded.spans)
    for key, step in each_cell(gridded.spans):
        seen = ~np.all([np.isnan(gridded.values[column, gridded.offsets[key] + step]) for column in columns], axis=0)
        np.maximum.at(last, key[seen], step[seen] + 1)
    return last


def history_lengths(data: TableData, source: Source) -> np.ndarray:
    """Each key's steps before the rows that only carry future covariates.

    Keys whose rows stop together share one present, so a station under repair does not fall behind the others.
    """
    gridded, dynamic = data.gridded, data.covariates.dynamic
    if not any(name in dynamic for name in source.future):
        return gridded.spans
    targets = range(len(data.roles.target))
    past = [data.columns.index(dynamic[name]) for name in source.past if name in dynamic]
    lengths = _last_seen(gridded, targets)
    if past:
        with_past = _last_seen(gridded, [*targets, *past])
        lengths = np.where(with_past < gridded.spans, with_past, lengths)
    stops, group = np.unique(gridded.starts + gridded.spans, return_inverse=True)
    present = np.full(len(stops), -FAR_POSITION)
    np.maximum.at(present, group[lengths > 0], (gridded.starts + lengths)[lengths > 0])
    return np.clip(present[group] - gridded.starts, 0, gridded.spans)
