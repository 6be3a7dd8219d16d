"""Tables with a column per time. Their values are used where they lie, unless rows or times need settling."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.panel import check_size
from nightcast.tasks.ingest.files.headers import repeated_name
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.observations import Observations
from nightcast.tasks.ingest.table import BATCH_CELLS, Table
from nightcast.tasks.ingest.values.gridding import GriddedValues


def read_column_per_time(scan: TableScan, tables: Sequence[Table], headers: Sequence[list[str]]) -> GriddedValues:
    """`headers` are the time columns, for each table."""
    cells = pl.Series("time", list(dict.fromkeys(name for names in headers for name in names)))
    text = pl.Series([repeated_name(name).strip() for name in cells]).str.replace(r"^[dFt]_?(\d+)$", "$1")
    years = text.str.contains(r"^(1[6-9]|2[0-2])\d\d$").all()
    parsed = scan.parse_times(text.alias("year" if years else "time").to_frame(), tables[0])
    if not parsed.known.all():
        raise NightcastError(
            f"The header {cells.filter(~parsed.known)[0]!r} of {tables[0].name} is not a time. "
            "Correct it, or set `time_format`."
        )
    code = {name: index for index, name in enumerate(cells)}
    blocks, buffer = [], bytearray()  # A bytearray grows in place, so the values are never held twice.
    for table, names in zip(tables, headers, strict=True):
        if len(np.unique(parsed.wall)) == len(cells):
            names = sorted(names, key=lambda name: parsed.wall[code[name]])
        style, time = scan.numbers(table), np.array([code[name] for name in names])
        for batch in scan.batches(table, scan.labelled, names):
            series = scan.labels.append(batch[scan.labelled]) if scan.labelled else scan.encode(batch)
            blocks.append((series, time, len(buffer) // 4))
            buffer += np.ascontiguousarray(style.matrix(batch[names]).T).data
            check_size(len(buffer) // 4)
    if not blocks:
        raise NightcastError(f"{tables[0].name} has no rows of data.")
    values, (key, nameless) = np.frombuffer(buffer, dtype=np.float32), scan.name_keys(tables)
    if not scan.ids and sum(len(series) for series, _, _ in blocks) > 1:
        raise NightcastError(f"No column of {tables[0].name} names its rows; add one, or name it with `id`.")
    for series, time, offset in blocks:
        if (
            nameless.any()
            and not np.isnan(
                values[offset:][: len(series) * len(time)].reshape(len(series), -1)[nameless[series]]
            ).all()
        ):
            raise NightcastError(
                f"A row of {tables[0].name} has values but no {listed(scan.ids)}; fill it in, or delete the row."
            )

    def observations() -> Iterator[Observations]:
        for series, time, offset in blocks:
            matrix = values[offset:][: len(series) * len(time)].reshape(len(series), -1)
            for part in np.array_split(np.flatnonzero(~nameless[series]), 1 + matrix.size // BATCH_CELLS):
                yield Observations(
                    key[series[part]].repeat(len(time)), np.tile(time, len(part)), matrix[part].reshape(1, -1)
                )

    located, recoded, timeline = scan.timeline(parsed, observations)
    time, series = blocks[0][1], np.concatenate([series for series, _, _ in blocks])
    wanted = np.flatnonzero(timeline.wanted[time])
    in_place = (
        recoded is observations
        and all(np.array_equal(time, other) for _, other, _ in blocks)
        and len(scan.names) - nameless.any() == np.count_nonzero(~nameless[series])
        and not (scan.source.aggregate or timeline.off_grid.any())
        and (np.diff(wanted) == 1).all()
        and (np.diff(timeline.position[time[wanted]]) == 1).all()
    )
    if not in_place:
        return scan.put_on_grid(located, recoded, timeline, ["the value"], 1, np.zeros(1, dtype=bool))
    matrix = values.reshape(len(series), -1)
    matrix[:, : wanted[0]] = matrix[:, wanted[-1] + 1 :] = np.nan
    starts = np.arange(len(series)) * len(time)
    scan.sentinels.clear(values[None], starts)
    scan.notes += scan.sentinels.notes()
    offsets, spans = np.zeros((2, len(scan.names)), dtype=np.int64)
    offsets[key[series]], spans[key[series]] = starts + wanted[0], len(wanted) * ~nameless[series]
    return GriddedValues(
        timeline.grid, values[None], offsets, np.full(len(spans), timeline.position[time[wanted[0]]]), spans
    )
