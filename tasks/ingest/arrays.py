"""Operations on arrays that several of the readers need."""

from collections.abc import Iterator

import numpy as np

from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.table import BATCH_CELLS


def distinct(values: np.ndarray) -> np.ndarray:
    """The different values, in order."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def steps_within(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each of some series that lie end to end."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)


def each_cell(spans: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The series and the step of every cell, a bounded batch of whole series at a time."""
    batch = spans.cumsum() // BATCH_CELLS
    for rows in np.split(np.arange(len(spans)), np.flatnonzero(np.diff(batch)) + 1):
        yield rows.repeat(spans[rows]), steps_within(spans[rows])
