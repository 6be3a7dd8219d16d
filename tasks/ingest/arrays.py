"""Operations on arrays that several of the readers need."""

from collections.abc import Iterator

import numpy as np

from nightcast.data_contracts.batches import by_position
from nightcast.models.arrays import run_starts, steps_within
from nightcast.tasks.ingest.table import BATCH_CELLS


def distinct(values: np.ndarray) -> np.ndarray:
    """The different values, in order."""
    ordered = np.sort(values)
    return ordered[run_starts(ordered)]


def each_cell(spans: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The series and the step of every cell, a bounded batch of whole series at a time."""
    for rows in by_position(spans.cumsum(), BATCH_CELLS):
        yield rows.repeat(spans[rows]), steps_within(spans[rows])


def in_batches(cells: np.ndarray) -> list[np.ndarray]:
    return np.array_split(cells, 1 + len(cells) // BATCH_CELLS)
