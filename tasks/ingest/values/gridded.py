"""Values on a grid, before they become a Panel."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nightcast.data_contracts import buffers
from nightcast.data_contracts.digits import Digits
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.settings.reading import Absent
from nightcast.tasks.ingest.arrays import each_cell


@dataclass(frozen=True)
class Fault:
    """Cells of one series that break the contract. `column` is None if the fault concerns its rows."""

    kind: str
    key: int
    column: int | None
    count: int
    example: str


@dataclass
class GriddedValues:
    """Key k has `spans[k]` steps from position `starts[k]`, at `values[:, offsets[k]:]`. A key may have none."""

    grid: Grid
    values: np.ndarray  # [columns, cells]
    offsets: np.ndarray
    starts: np.ndarray
    spans: np.ndarray
    digits: list[Digits]  # Of each target.
    faults: list[Fault] = field(default_factory=list)
    # What the rows were taken to mean, as `Inferred` keeps it.
    absent: Absent = "missing"
    is_log: bool = False
    shared_end: bool = True
    closed: tuple[int, ...] = ()


def last_seen(gridded: GriddedValues, columns: Sequence[int]) -> np.ndarray:
    """Each key's number of steps up to its last value in any of the columns."""
    last = np.zeros_like(gridded.spans)
    for key, step in each_cell(gridded.spans):
        seen = ~np.all([np.isnan(gridded.values[column, gridded.offsets[key] + step]) for column in columns], axis=0)
        np.maximum.at(last, key[seen], step[seen] + 1)
    return last


def with_spans(gridded: GriddedValues, spans: np.ndarray) -> GriddedValues:
    """The same values, with room for `spans` steps per key."""
    check_size(int(spans.sum()) * len(gridded.values))
    offsets = spans.cumsum() - spans
    values = buffers.full(len(gridded.values) * int(spans.sum()), np.nan, np.float32).reshape(len(gridded.values), -1)
    for key, step in each_cell(gridded.spans):
        values[:, offsets[key] + step] = gridded.values[:, gridded.offsets[key] + step]
    digits = [one.moved(gridded.offsets, gridded.spans, offsets) for one in gridded.digits]
    return replace(gridded, values=values, offsets=offsets, spans=spans, digits=digits)
