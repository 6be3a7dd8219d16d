"""What the readers of both shapes share: batches, keys, times and the findings about them."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.files.small_files import batches_with_files
from nightcast.tasks.ingest.layouts.named_columns import FILE_COLUMN
from nightcast.tasks.ingest.layouts.series_names import joined_ids, labels_of
from nightcast.tasks.ingest.observations import ObservationStream
from nightcast.tasks.ingest.table import FILE_STEM, Table
from nightcast.tasks.ingest.time.parsed import ParsedTimes, TimeStyle
from nightcast.tasks.ingest.time.parsing import parse_times, whole_numbers
from nightcast.tasks.ingest.time.timeline import Timeline, timeline_of
from nightcast.tasks.ingest.time.zones import localize
from nightcast.tasks.ingest.values.aggregation import Aggregator
from nightcast.tasks.ingest.values.codes import Codes
from nightcast.tasks.ingest.values.gridded import GriddedValues
from nightcast.tasks.ingest.values.gridding import put_on_grid
from nightcast.tasks.ingest.values.numbers import NumberParser
from nightcast.tasks.ingest.values.sentinels import Sentinels


def _read_ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Each batch is decoded in a thread while the one before it is being used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield batch


@dataclass
class TableScan:
    """One pass over tables, and what it found. A key is one combination of id cells."""

    source: Source
    notes: list[Note]
    ids: list[str]  # The id columns.
    static: list[str] = field(default_factory=list)
    keys: pl.DataFrame = field(default_factory=pl.DataFrame)  # The id cells of each key.
    names: list[str] = field(default_factory=list)  # Each key's name.
    statics: pl.DataFrame = field(default_factory=pl.DataFrame)  # Each different row of static cells,
    static_keys: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))  # and its key.
    levels: dict[str, list[str | None]] = field(default_factory=dict)
    day_first: bool | None = None
    hours_end: bool = False
    zone: str | None = None  # That the table itself names.
    parser: NumberParser | None = None  # Of the last table.

    def __post_init__(self) -> None:
        self.hints = self.source.inferred or Inferred()
        self.sentinels = Sentinels(self.source.sentinels, self.hints.sentinels, may_ask=not self.source.inferred)
        self.labelled = list(dict.fromkeys([*self.ids, *self.static]))
        self.labels = Codes()

    def numbers(self, table: Table) -> NumberParser:
        self.parser = NumberParser(
            table.name, table.separator, self.source.decimal, self.source.missing, self.hints.decimal
        )
        return self.parser

    def batches(self, table: Table, labels: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Batches with all the columns: those that this file lacks are empty."""
        have = set(table.head.columns)
        labels = list(dict.fromkeys(labels))
        for name in self.ids:
            if name not in have and name != FILE_COLUMN:
                raise NightcastError(f"{table.name} lacks the column {name!r} that the other files have.")
        absent = [
            (pl.col(FILE_STEM) if name == FILE_COLUMN else pl.lit(None, pl.String)).alias(name)
            for name in (*labels, *numbers)
            if name not in have
        ]
        stored_labels = [name for name in labels if name in have]
        stored_numbers = [name for name in numbers if name in have and name not in labels]
        read = partial(batches_with_files, table) if FILE_COLUMN in {*labels} - have else table.batches
        for batch in _read_ahead(read(stored_labels, stored_numbers)):
            if batch.height:
                yield batch.with_columns(absent) if absent else batch

    def encode(self, batch: pl.DataFrame) -> np.ndarray:
        return self.labels.encode(batch[self.labelled]) if self.labelled else np.zeros(batch.height, dtype=np.int32)

    def name_keys(self, tables: Sequence[Table]) -> tuple[np.ndarray, np.ndarray]:
        """Each label code's key, and which codes have no id. Keys are numbered in the order of their names."""
        if not self.labelled:
            self.names = [""]
            return np.zeros(1, dtype=np.int32), np.zeros(1, dtype=bool)
        labels = labels_of(self.labels.distinct, from_text=tables[0].separator is not None)
        names = joined_ids(labels[self.ids]) if self.ids else pl.repeat("", labels.height, eager=True)
        key = (names.rank("dense") - 1).cast(pl.Int32).to_numpy()
        first = np.unique(key, return_index=True)[1]
        self.names, self.keys = names[first].to_list(), labels[first].select(self.ids)
        self.statics, self.static_keys = labels.select(self.static), key
        if not self.ids:
            return key, np.zeros(len(key), dtype=bool)
        return key, np.all([labels[name].is_null().to_numpy() for name in self.ids], axis=0)

    def parse_times(self, cells: pl.DataFrame, table: Table) -> ParsedTimes:
        pattern, before = self.source.time_format, self.hints.grid
        had_steps = before is not None and before.unit == "integer"
        if pattern is None and had_steps and cells.width == 1 and whole_numbers(cells.to_series()) is not None:
            pattern = "integer"
        style = TimeStyle(pattern, self.source.day_first, self.hints.day_first, table.separator is not None)
        parsed = parse_times(cells, style)
        if before and not parsed.known.any():  # Newer data need not keep the first file's pattern.
            parsed = parse_times(cells, replace(style, pattern=None))
        if parsed.counted and not pattern:
            self.notes.append(
                Note(f"Read the times as {parsed.counted}; --time-format integer keeps them as plain steps.")
            )
        if (first := parsed.day_first) is not None and self.source.day_first is None:
            self.notes.append(Note(f"Dates give the {'day' if first else 'month'} first; `day_first` says otherwise."))
        self.day_first, self.hours_end = parsed.day_first, parsed.hours_end or self.hints.hours_end
        return parsed

    def timeline(
        self, parsed: ParsedTimes, observations: ObservationStream
    ) -> tuple[ParsedTimes, ObservationStream, Timeline]:
        hint = self.hints.grid.timezone if self.hints.grid else self.zone
        parsed, observations = localize(parsed, observations, self.source.timezone, hint, self.notes)
        return parsed, observations, timeline_of(parsed, self.source, self.notes)

    def put_on_grid(
        self,
        parsed: ParsedTimes,
        observations: ObservationStream,
        timeline: Timeline,
        names: Sequence[str],
        targets: int,
        ahead: np.ndarray,
    ) -> GriddedValues:
        aggregator = Aggregator(self.source, timeline, self.sentinels, targets, len(names) - len(self.levels))
        gridded = put_on_grid(
            observations,
            parsed,
            timeline,
            [name or names[0] for name in self.names],
            names,
            aggregator,
            ahead,
            self.notes,
        )
        self.notes += aggregator.notes() + self.sentinels.notes()
        return gridded
