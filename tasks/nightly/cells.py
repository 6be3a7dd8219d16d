"""The cells in which tonight's data differs from what is stored, and their table on disk."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.data_contracts.batches import by_position
from nightcast.data_contracts.buffers import full
from nightcast.data_contracts.digits import Writer, narrowed, widened
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import BLOCK_CELLS, Panel, check_size
from nightcast.tasks.ingest.arrays import each_cell

TARGET = "y"
PROVISIONAL_DAYS = 2  # The newest values may be revised by any amount.
CELLS = pa.schema(
    pa.field(name, kind, nullable=False)
    for name, kind in (("series", pa.int32()), ("position", pa.int64()), ("value", pa.float64()))
)
_PACKING = {"series": "DELTA_BINARY_PACKED", "position": "DELTA_BINARY_PACKED"}

Changes = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]  # Series, positions, old and new values.


def fields_of(panel: Panel) -> dict[str, np.ndarray]:
    """The target's values, then those of "past:NAME" and "future:NAME"."""
    roles = {f"{role}:{name}": values for role in ("past", "future") for name, values in getattr(panel, role).items()}
    return {TARGET: panel.values} | roles


def blank_panel(grid: Grid, ids: np.ndarray, series: pl.DataFrame, fields: list[str]) -> Panel:
    starts, ends, reaches = (series[name].to_numpy() for name in ("start", "end", "reach"))
    spans = reaches - starts
    check_size(int(spans.sum()) * len(fields))
    buffers = {name: full(int(spans.sum()), np.nan, np.float32) for name in fields}
    past, future = (
        {name.removeprefix(role): values for name, values in buffers.items() if name.startswith(role)}
        for role in ("past:", "future:")
    )
    return Panel(grid, ids, buffers[TARGET], spans.cumsum() - spans, starts, ends - starts, spans, {}, past, future)


def last_values(panel: Panel, zeros_count: bool = True) -> np.ndarray:
    """The position after each series' last value, or its start."""
    ends, waiting = panel.starts.copy(), np.arange(len(panel))
    for last in (1, None):  # Most series end in a value, and need no closer look.
        for part, block in panel.take(waiting).blocks(last):
            rows, seen = waiting[part], ~np.isnan(block[:, ::-1]) if zeros_count else np.abs(block[:, ::-1]) > 0
            found = panel.starts[rows] + panel.lengths[rows] - seen.argmax(axis=1)
            ends[rows] = np.where(seen.any(axis=1), found, ends[rows])
        waiting = np.flatnonzero(ends == panel.starts)
    return ends


def differences(new: Panel, whole: Panel, writer: Writer, rows: np.ndarray, field: str, withdraws: bool) -> Changes:
    """Write `new` over its `rows` of `whole`. Yield what changed, a block at a time."""
    source, target = fields_of(new)[field], writer.buffer
    sizes = new.spans if field.startswith("future:") else np.clip(whole.ends[rows] - new.starts, 0, new.lengths)
    origins = whole.offsets[rows] + new.starts - whole.starts[rows]
    for part in by_position(sizes.cumsum(), BLOCK_CELLS):
        before, steps = sizes[part].cumsum() - sizes[part], np.arange(sizes[part].sum())
        cells = (origins[part] - before).repeat(sizes[part]) + steps
        theirs = (new.offsets[part] - before).repeat(sizes[part]) + steps
        old, values = target[cells], source[theirs]
        if field == TARGET and (whole.digits.any_among(cells) or new.digits.any_among(theirs)):
            old, values = whole.digits.restore(old, cells), new.digits.restore(values, theirs)
        changed = np.flatnonzero((old != values) & (~np.isnan(values) | (withdraws & ~np.isnan(old))))
        if len(changed):
            series, cells = rows[part].repeat(sizes[part])[changed], cells[changed]
            writer.write(cells, values[changed])
            yield series, cells - whole.offsets[series] + whole.starts[series], old[changed], values[changed]


def zeros_of_a_log(new: Panel, whole: Panel, writer: Writer, rows: np.ndarray) -> Changes:
    """Tonight's log may hold only the last days. Within them, a stored series is zero before its first row there."""
    live = new.lengths > 0
    first, end = int(new.starts[live].min()), int(whole.ends.max())
    is_open = np.zeros(max(end - first, 0), bool)
    for part, block in new.until(end).blocks(max(len(is_open), 1)):
        is_open |= ~np.isnan(block[live[part], : len(is_open)]).all(axis=0)
    stops = np.full(len(whole), end)
    stops[rows[live]] = np.minimum(new.starts[live], end)
    starts = np.maximum(whole.starts, first)
    for series, step in each_cell(np.maximum(stops - starts, 0)):
        positions = starts[series] + step
        cells = whole.offsets[series] + positions - whole.starts[series]
        absent = np.isnan(writer.buffer[cells]) & is_open[positions - first]
        zeros = np.zeros(absent.sum(), np.float32)
        writer.write(cells[absent], zeros)
        yield series[absent], positions[absent], zeros + np.nan, zeros


def write_changes(
    changes: Changes, path: Path, known_until: np.ndarray, provisional: int, was_rounded: bool
) -> Counter[str]:
    """Return how many there were of each kind. A value before its series' `known_until` is late.

    A value is replaced if it is revised by over a third, and is not among its series' last `provisional` steps.
    A store of format 1 `was_rounded` to float32, so a value that only gains its lost digits is no revision.
    """
    tally = Counter[str]()
    with pq.ParquetWriter(
        path,
        CELLS,
        compression="zstd",
        use_dictionary=["value"],
        column_encoding=_PACKING,
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        for series, positions, old, values in changes:
            writer.write_table(pa.table([series.astype(np.int32), positions, widened(values)], schema=CELLS))
            fresh, late, gone = np.isnan(old), positions < known_until[series], np.isnan(values)
            revised = ~fresh & ~gone & ~(was_rounded & (narrowed(old) == narrowed(values)))
            kinds = {"new": fresh & ~late, "late": fresh & late, "revised": revised, "withdrawn": gone}
            if revised.any():
                is_far = np.abs(values - old) > np.maximum(np.abs(values), np.abs(old)) / 3
                kinds["replaced"] = revised & is_far & (positions < known_until[series] - provisional)
            kinds |= {"negative": values < 0, "fractions": np.floor(values) < values}
            tally.update({kind: int(np.count_nonzero(mask)) for kind, mask in kinds.items()}, cells=len(values))
    return tally
