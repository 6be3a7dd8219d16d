"""A table's rows as compact arrays. What does not fit in memory waits on disk."""

import os
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple, Self

import numpy as np

from nightcast.data_contracts.digits import widened

IN_MEMORY_BYTES = 1 << 26


class Observations(NamedTuple):
    series: np.ndarray  # A code per row.
    time: np.ndarray  # A code per row, or later a grid position.
    values: np.ndarray  # [columns, rows]: float32, or float64 if some need more digits.

    def where(self, keep: np.ndarray) -> "Observations":
        return Observations(self.series[keep], self.time[keep], self.values[:, keep])

    def at(self, positions: np.ndarray) -> "Observations":
        """With each time code's position in its place."""
        return self._replace(time=positions.take(self.time))

    @classmethod
    def join(cls, parts: "list[Observations]") -> Self:
        if len({part.values.dtype for part in parts}) > 1:
            parts = [part._replace(values=widened(part.values)) for part in parts]
        return cls(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


ObservationStream = Callable[[], Iterator[Observations]]  # Each call goes through all the rows again.


class Spool:
    """Batches of rows, to be gone through several times."""

    def __init__(self) -> None:
        self.held: list[Observations] = []
        self.spilled: list[int] = []
        self.file: IO[bytes] | None = None
        self.bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.file:
            self.file.close()

    def add(self, rows: Observations) -> None:
        self.bytes += sum(array.nbytes for array in rows)
        if self.bytes <= IN_MEMORY_BYTES:
            self.held.append(rows)
            return
        self.file = self.file or tempfile.TemporaryFile()  # noqa: SIM115
        self.spilled.append(self.file.seek(0, os.SEEK_END))
        for array in rows:
            np.save(self.file, array)

    def __call__(self) -> Iterator[Observations]:
        yield from self.held
        for place in self.spilled:
            assert self.file
            self.file.seek(place)
            yield Observations(*[np.load(self.file) for _ in Observations._fields])
