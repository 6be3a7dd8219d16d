"""Formats that give each series as a list of values: Monash .tsf, M4 and the M competitions' JSON."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import named_grid
from nightcast.data_contracts.settings.reading import Columns
from nightcast.models.arrays import steps_within
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.time.parsed import SECOND
from nightcast.tasks.ingest.values.numbers import NumberParser

BATCH_CHARACTERS = 1 << 22
_HEAD_ROWS = 1000


def _table(name: str, layout: str, frames: Callable[[], Iterator[pl.DataFrame]]) -> Table:
    def batches(columns: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        return (frame[[*columns, *numbers]] for frame in frames())

    return Table(name, next(frames(), pl.DataFrame()).head(_HEAD_ROWS), batches, ",", layout)


def _numbered(ids: pl.Series, lengths: np.ndarray, values: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(
        {"series_id": ids.gather(np.arange(len(ids)).repeat(lengths)), "time": steps_within(lengths) + 1, "y": values}
    )


def m4_table(wide: Table, options: Columns) -> Table:
    first, *rest = wide.head.columns
    numbers = NumberParser(wide.name, wide.separator, options.decimal)

    def frames() -> Iterator[pl.DataFrame]:
        for batch in wide.batches([first], rest):
            values = numbers.matrix(batch[rest]).T
            seen = ~np.isnan(values)
            lengths = np.where(seen.any(axis=1), len(rest) - seen[:, ::-1].argmax(axis=1), 1)
            yield _numbered(batch[first], lengths, values[np.arange(len(rest)) < lengths[:, None]])

    return _table(wide.name, "M4", frames)


def competition_table(name: str, entries: Mapping[str, Mapping[str, Any]]) -> Table:
    """Each series whole: its training part `x`, then its test part `xx`."""
    series = [np.array([*entry.get("x", ()), *entry["xx"]], dtype=np.float64) for entry in entries.values()]
    frame = _numbered(pl.Series(list(entries)), np.array([len(values) for values in series]), np.concatenate(series))
    return Table.of(name, frame, layout="M competition")


def tsf_table(name: str, open_text: Callable[[], IO[str]]) -> Table:
    def frames() -> Iterator[pl.DataFrame]:
        with open_text() as stream:
            attributes, frequency = {}, None
            while (line := stream.readline()) and line.strip().lower() != "@data":
                match line.split():
                    case ["@attribute", attribute, kind]:
                        attributes[attribute] = kind
                    case ["@frequency", word]:
                        frequency = word
            if not (line and attributes):
                raise NightcastError(f"{name} lacks the @attribute and @data lines that a .tsf file starts with.")
            while lines := stream.readlines(BATCH_CHARACTERS):
                if records := [line.strip().split(":") for line in lines if line.strip() and line[0] != "#"]:
                    yield _tsf_rows(name, records, attributes, frequency)

    return _table(name, "Monash .tsf", frames)


def _tsf_rows(name: str, records: list[list[str]], attributes: dict[str, str], frequency: str | None) -> pl.DataFrame:
    for record in records:
        if len(record) != len(attributes) + 1:
            raise NightcastError(f"In {name}, the line of {record[0][:50]!r} does not have one field per @attribute.")
    labels = pl.DataFrame([record[:-1] for record in records], schema=list(attributes), orient="row")
    cells = pl.Series([record[-1] for record in records]).str.split(",")
    lengths = cells.list.len().to_numpy().astype(np.int64)
    start = next((attribute for attribute, kind in attributes.items() if kind == "date"), None)
    rows, steps = np.arange(len(records)).repeat(lengths), steps_within(lengths)
    time = pl.Series(steps + 1)
    if start and frequency:
        grid = named_grid(frequency)
        starts = labels[start].str.to_datetime("%Y-%m-%d %H-%M-%S", time_unit="us").gather(rows)
        if grid.unit == "month":
            time = starts.dt.offset_by(pl.Series(steps * grid.step).cast(pl.String) + "mo")
        else:
            time = starts + pl.Series(steps * round(grid.seconds) * SECOND).cast(pl.Duration("us"))
    others = labels.drop(start or [])
    ids = others.to_series().gather(rows)
    return others[rows].with_columns(series_id=ids, time=time, y=cells.explode())
