"""Tables with a column per time. Their values are used where they lie, unless rows or times need settling."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from nightcast.data_contracts.buffers import Growing, return_freed_memory
from nightcast.data_contracts.digits import Digits, too_long
from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.panel import check_size
from nightcast.tasks.ingest.column_names import YEAR
from nightcast.tasks.ingest.files.headers import repeated_name
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.observations import Observations
from nightcast.tasks.ingest.table import BATCH_CELLS, Table
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.timeline import Timeline
from nightcast.tasks.ingest.values.gridded import GriddedValues

BATCHES_BETWEEN_RETURNS = 16


class _Block(NamedTuple):
    """A batch of rows, whose values lie row after row in a buffer that all blocks share."""

    series: np.ndarray  # A label code for each row.
    time: np.ndarray  # A time code for each column.
    offset: int
    digits: Digits  # By the buffer's cells.

    def matrix(self, values: np.ndarray) -> np.ndarray:
        own = values[self.offset :][: len(self.series) * len(self.time)]
        if len(self.digits.cells):
            own = self.digits.restore(own, self.offset + np.arange(len(own)))
        return own.reshape(len(self.series), -1)


def read_column_per_time(scan: TableScan, tables: Sequence[Table], headers: Sequence[list[str]]) -> GriddedValues:
    """`headers` are the time columns, for each table."""
    where, names = tables[0].name, list(dict.fromkeys(name for header in headers for name in header))
    parsed = _header_times(scan, names, tables[0])
    blocks, values = _read_blocks(scan, tables, headers, names, parsed)
    if not blocks:
        raise NightcastError(f"{where} has no rows of data.")
    key, nameless = scan.name_keys(tables)
    series = np.concatenate([block.series for block in blocks])
    if not scan.ids and len(series) > 1:
        raise NightcastError(f"No column of {where} names its rows; add one, or name it with `id`.")
    if nameless.any() and not all(np.isnan(block.matrix(values)[nameless[block.series]]).all() for block in blocks):
        raise NightcastError(f"A row of {where} has values but no {listed(scan.ids)}; fill it in, or delete the row.")

    def observations() -> Iterator[Observations]:
        for block in blocks:
            matrix, named = block.matrix(values), np.flatnonzero(~nameless[block.series])
            for rows in np.array_split(named, 1 + matrix.size // BATCH_CELLS):
                keys = key[block.series[rows]].repeat(len(block.time))
                cells = Observations(keys, np.tile(block.time, len(rows)), matrix[rows].reshape(1, -1))
                yield _as_rows_of_a_log(cells) if scan.source.absent == "zero" else cells

    localized, recoded, timeline = scan.timeline(parsed, observations)
    named_keys = len(scan.names) - 1 if nameless.any() else len(scan.names)
    one_row_each = named_keys == np.count_nonzero(~nameless[series])
    same_times = recoded is observations and not scan.source.aggregate and scan.source.absent != "zero"
    if one_row_each and same_times and _follow_the_grid(blocks, timeline):
        return _in_place(scan, values, key[series], nameless[series], blocks, timeline)
    return scan.put_on_grid(localized, recoded, timeline, ["the value"], targets=1, ahead=np.zeros(1, dtype=bool))


def _as_rows_of_a_log(cells: Observations) -> Observations:
    """A pivot table has an empty cell where the log behind it has no row."""
    return cells.where(~np.isnan(cells.values[0]))


def _header_times(scan: TableScan, names: list[str], table: Table) -> ParsedTimes:
    text = pl.Series([repeated_name(name).strip() for name in names])
    text = text.str.replace(r"^[dFt]_?(\d+)$", "$1")  # Steps such as d_1.
    are_years = text.str.contains(f"^{YEAR}$").all()
    parsed = scan.parse_times(text.alias("year" if are_years else "time").to_frame(), table)
    if not parsed.known.all():
        wrong = names[int(parsed.known.argmin())]
        raise NightcastError(f"The header {wrong!r} of {table.name} is not a time. Correct it, or set `time_format`.")
    return parsed


def _read_blocks(
    scan: TableScan, tables: Sequence[Table], headers: Sequence[list[str]], names: list[str], parsed: ParsedTimes
) -> tuple[list[_Block], np.ndarray]:
    """The blocks, and their buffer. A header's time code is its place in `names`."""
    code = {name: index for index, name in enumerate(names)}
    blocks, buffer = [], Growing(np.float32)
    for table, header in zip(tables, headers, strict=True):
        if len(np.unique(parsed.wall)) == len(names):
            header = sorted(header, key=lambda name: parsed.wall[code[name]])
        parser, time = scan.numbers(table), np.array([code[name] for name in header])
        for batch in scan.batches(table, scan.labelled, header):
            series = scan.labels.append(batch[scan.labelled]) if scan.labelled else scan.encode(batch)
            values = parser.exact(batch[header])
            column, row = np.divmod(too_long(values), len(series))
            exact = values[column, row].astype(np.float64)
            blocks.append(_Block(series, time, buffer.size, Digits.of(buffer.size + row * len(time) + column, exact)))
            with np.errstate(over="ignore"):
                buffer.append(values.T)
            check_size(buffer.size, mapped=True)
            if len(blocks) % BATCHES_BETWEEN_RETURNS == 0:
                return_freed_memory()
    return blocks, buffer.array()


def _follow_the_grid(blocks: Sequence[_Block], timeline: Timeline) -> bool:
    """Whether all blocks have the same columns, of which the wanted ones are neighbours here and on the grid."""
    time = blocks[0].time
    if timeline.off_grid.any() or not all(np.array_equal(time, block.time) for block in blocks):
        return False
    wanted = np.flatnonzero(timeline.wanted[time])
    return bool((np.diff(wanted) == 1).all() and (np.diff(timeline.position[time[wanted]]) == 1).all())


def _in_place(
    scan: TableScan,
    values: np.ndarray,
    key: np.ndarray,
    nameless: np.ndarray,
    blocks: Sequence[_Block],
    timeline: Timeline,
) -> GriddedValues:
    """Use the buffer as it is. `key` and `nameless` have an entry for each of its rows."""
    time = blocks[0].time
    wanted = np.flatnonzero(timeline.wanted[time])
    matrix = values.reshape(len(key), -1)
    matrix[:, : wanted[0]] = matrix[:, wanted[-1] + 1 :] = np.nan
    row_offsets = np.arange(len(key)) * len(time)
    scan.sentinels.clear(values[None], row_offsets)
    scan.notes += scan.sentinels.notes()
    offsets, spans = np.zeros((2, len(scan.names)), dtype=np.int64)
    offsets[key] = row_offsets + wanted[0]
    spans[key] = np.where(nameless, 0, len(wanted))
    starts = np.full(len(spans), timeline.position[time[wanted[0]]])
    digits = Digits(*(np.concatenate([getattr(one.digits, name) for one in blocks]) for name in ("cells", "values")))
    return GriddedValues(timeline.grid, values[None], offsets, starts, spans, [digits])
