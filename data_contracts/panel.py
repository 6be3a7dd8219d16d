"""Many series on one grid, stored end to end so that memory follows the data."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np

from nightcast.data_contracts.batches import even_parts
from nightcast.data_contracts.buffers import end_to_end, gathered
from nightcast.data_contracts.digits import Digits, too_long
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.labels import Labels

BLOCK_CELLS = 1 << 19
MAX_CELLS = 2_000_000_000
MAX_MAPPED_CELLS = 20_000_000_000  # Where the cells go straight to a file, and no step needs them all at once.
_INDEX = ("offsets", "starts", "lengths", "spans")

Rows = np.ndarray | slice


def check_size(cells: int, mapped: bool = False) -> None:
    if cells > (most := MAX_MAPPED_CELLS if mapped else MAX_CELLS):
        raise NightcastError(
            f"The data has over {most:,} cells, which is the limit. Read fewer series, or set `since`."
        )


@dataclass(frozen=True, eq=False)
class Panel:
    """Series i has `lengths[i]` steps from grid position `starts[i]`, at `values[offsets[i]:]`.

    Values are float32, NaN where unobserved. A series starts at its first observed value, and its forecast
    starts after its last step. Past and future covariates are laid out like `values`; future ones may
    go on for `spans[i] >= lengths[i]` steps. A categorical one is a 0/1 array per level, named "column=level".
    Static covariates have one entry per series: float32, or objects (str or None) for categories.

    `until` and `take` share the buffers, so read them through `window` and `blocks`, which hide
    whatever follows a series' end. `exact_window` has the `digits` that float32 lacks.
    """

    grid: Grid
    ids: np.ndarray
    values: np.ndarray
    offsets: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    spans: np.ndarray
    static: Mapping[str, np.ndarray] = field(default_factory=dict)
    past: Mapping[str, np.ndarray] = field(default_factory=dict)
    future: Mapping[str, np.ndarray] = field(default_factory=dict)
    digits: Digits = field(default_factory=Digits)
    base: np.ndarray | None = None  # What has been taken off each series' values. See models/rebasing.py.
    weights: np.ndarray | None = None  # How much each series counts in a score.
    labels: Labels = field(default_factory=Labels)

    @classmethod
    def from_matrix(
        cls,
        grid: Grid,
        ids: Sequence[str] | np.ndarray,
        values: np.ndarray,
        start: int = 0,
        static: Mapping[str, np.ndarray] | None = None,
        past: Mapping[str, np.ndarray] | None = None,
        future: Mapping[str, np.ndarray] | None = None,
    ) -> Self:
        """From [series, steps] arrays whose first column is at position `start`. Future ones may be wider."""
        past, future = past or {}, future or {}
        count, length = values.shape
        span = max([length, *(column.shape[1] for column in future.values())])

        def flat(matrix: np.ndarray) -> np.ndarray:
            matrix = np.ascontiguousarray(matrix, dtype=np.float32)
            if extra := span - matrix.shape[1]:
                matrix = np.pad(matrix, ((0, 0), (0, extra)), constant_values=np.nan)
            return matrix.ravel()

        row, step = np.divmod(too_long(values) if values.dtype == np.float64 else np.empty(0, int), max(length, 1))
        return cls(
            grid,
            np.array(ids, dtype=object),
            flat(values),
            offsets=np.arange(count) * span,
            starts=np.full(count, start),
            lengths=np.full(count, length),
            spans=np.full(count, span),
            static=static or {},
            past={name: flat(column) for name, column in past.items()},
            future={name: flat(column) for name, column in future.items()},
            digits=Digits.of(row * span + step, values[row, step].astype(np.float64)),
        ).trimmed()

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def ends(self) -> np.ndarray:
        """The position after each series' last step, where its forecast starts."""
        return self.starts + self.lengths

    @property
    def aligned(self) -> bool:
        """Whether the series run side by side to one present, rather than being a collection with ends of their own."""
        return bool(np.mean(self.ends == self.ends.max()) >= 0.5)

    def cutoff(self, back: int) -> np.ndarray:
        """Each series' cutoff `back` steps ago: one shared time if the panel is aligned."""
        return np.full(len(self), self.ends.max() - back) if self.aligned else self.ends - back

    def until(self, cutoff: np.ndarray | int) -> Self:
        """What was known before position `cutoff` (one, or one per series). Future covariates stay readable."""
        lengths = np.clip(cutoff - self.starts, 0, self.lengths)
        unborn = cutoff < self.starts
        return replace(
            self, starts=np.minimum(self.starts, cutoff), lengths=lengths, spans=np.where(unborn, 0, self.spans)
        )

    def take(self, rows: Rows) -> Self:
        """Some of the series. A row may repeat, to be cut at several origins."""
        return replace(
            self,
            ids=self.ids[rows],
            base=None if self.base is None else self.base[rows],
            static={name: column[rows] for name, column in self.static.items()},
            weights=None if self.weights is None else self.weights[rows],
            labels=self.labels.take(rows),
            **{name: getattr(self, name)[rows] for name in _INDEX},
        )

    def packed(self) -> Self:
        """With buffers of its own, which hold these series and no others."""
        offsets, own = self.spans.cumsum() - self.spans, partial(end_to_end, offsets=self.offsets, sizes=self.spans)
        return replace(
            self,
            values=own(self.values),
            offsets=offsets,
            past={name: own(buffer) for name, buffer in self.past.items()},
            future={name: own(buffer) for name, buffer in self.future.items()},
            digits=self.digits.moved(self.offsets, self.spans, offsets),
        )

    def trimmed(self) -> Self:
        """Start each series at its first observed value. One with none keeps its end and has no steps."""
        cut, suspects = np.zeros_like(self.lengths), np.flatnonzero(self.lengths > 0)
        suspects = suspects[np.isnan(self.window(suspects, self.starts[suspects], 1)[:, 0])]
        for rows, block in self.take(suspects).blocks():
            seen = ~np.isnan(block)
            kept = np.where(seen.any(axis=1), block.shape[1] - seen.argmax(axis=1), 0)
            cut[suspects[rows]] = self.lengths[suspects[rows]] - kept
        lengths = self.lengths - cut
        return replace(
            self, offsets=self.offsets + cut, starts=self.starts + cut, lengths=lengths, spans=self.spans - cut
        )

    def window(self, rows: Rows, first: np.ndarray, width: int, covariate: str | None = None) -> np.ndarray:
        """[rows, width] values of the target or of a covariate, from positions `first`; NaN outside a series."""
        source, limits = self.values, self.lengths
        if covariate is not None:
            source, limits = (
                (self.future[covariate], self.spans) if covariate in self.future else (self.past[covariate], limits)
            )
        begin, limit = first - self.starts[rows], limits[rows]
        if not len(source) or not width:
            return np.full((len(begin), width), np.nan, dtype=np.float32)
        cells, steps = self.offsets[rows] + begin, np.arange(width)
        inside = (cells >= 0) & (cells <= len(source) - width)
        if inside.any():
            out = gathered(source, np.where(inside, cells, 0), width)
        else:
            out = np.empty((len(begin), width), dtype=np.float32)
        out[~inside] = source.take(cells[~inside, None] + steps, mode="clip")
        cut = np.flatnonzero((begin < 0) | (begin + width > limit))
        outside = (steps < -begin[cut, None]) | (steps >= (limit - begin)[cut, None])
        out[cut] = np.where(outside, np.float32(np.nan), out[cut])
        return out

    def exact_window(self, rows: Rows, first: np.ndarray, width: int) -> np.ndarray:
        """The target's `window` in float64, with every digit."""
        cells = (self.offsets[rows] + first - self.starts[rows])[:, None] + np.arange(width)
        return self.digits.restore(self.window(rows, first, width), cells.clip(0, len(self.values)))

    def has_digits(self) -> np.ndarray:
        """Which series have a value that float32 cannot hold."""
        first, end = self.digits.cells.searchsorted([self.offsets, self.offsets + self.lengths])
        return end > first

    def with_base(self, values: np.ndarray) -> np.ndarray:
        """[series, steps] values in the data's own terms."""
        return values if self.base is None else values + self.base[:, None]

    def less_base(self, value: float | np.ndarray) -> float | np.ndarray:
        return value if self.base is None else value - self.base

    def declared_as(self, covariate: str) -> str:
        """The column of a category's level. Any other name stays whole, though it may hold "=" too."""
        values = {**self.past, **self.future}[covariate]
        is_level = "=" in covariate and not ((values != 0) & (values != 1) & ~np.isnan(values)).any()
        return covariate.partition("=")[0] if is_level else covariate

    def blocks(self, last: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield (rows, values) over all series in small dense blocks, lined up at their ends and padded with NaN.

        Blocks hold whole series, or exactly their `last` steps.
        """
        order, ends, done = np.argsort(-self.lengths, kind="stable"), self.ends, 0
        while done < len(order):
            width = last or max(int(self.lengths[order[done]]), 1)
            rows = order[done : done + max(BLOCK_CELLS // width, 1)]
            yield rows, self.window(rows, ends[rows] - width, width)
            done += len(rows)

    def digest(self) -> str:
        """Names the data itself: the same series give the same digest, from whatever file or layout they were read."""
        static = {name: column.tolist() for name, column in self.static.items()}
        extents = [self.starts.tolist(), self.lengths.tolist()]
        header = [asdict(self.grid), self.ids.tolist(), extents, static, list(self.past), list(self.future)]
        total = hashlib.sha256(json.dumps(header).encode())
        buffers = [(values, self.lengths) for values in (self.values, *self.past.values())]
        for values, sizes in buffers + [(values, self.spans) for values in self.future.values()]:
            for rows in even_parts(len(self), int(sizes.sum()), 16 * BLOCK_CELLS):
                total.update(end_to_end(values, self.offsets[rows], sizes[rows]).data)
        for row in np.flatnonzero(self.has_digits()):
            total.update(self.exact_window(np.array([row]), self.starts[[row]], int(self.lengths[row])).tobytes())
        return total.hexdigest()[:20]
