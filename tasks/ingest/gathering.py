"""What the readers of both shapes share: batches, keys, times and the findings about them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.clocks import localize
from nightcast.tasks.ingest.files import unpacked
from nightcast.tasks.ingest.frequency import Timeline, timeline_of
from nightcast.tasks.ingest.labels import joined_ids, labels_of
from nightcast.tasks.ingest.numbers import Numbers
from nightcast.tasks.ingest.placing import Placed, place
from nightcast.tasks.ingest.repeats import Repeats
from nightcast.tasks.ingest.roles import FILE
from nightcast.tasks.ingest.rows import Codes, Passes
from nightcast.tasks.ingest.sentinels import Sentinels
from nightcast.tasks.ingest.stamps import Stamps, Style
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.times import parse_times, whole_numbers


@dataclass
class Gathering:
    """One pass over tables, and what it found. A key is one combination of id cells."""

    source: Source
    notes: list[str]
    ids: list[str]  # The id columns.
    static: list[str] = field(default_factory=list)
    keys: pl.DataFrame = field(default_factory=pl.DataFrame)  # The id cells of each key.
    names: list[str] = field(default_factory=list)  # Each key's name.
    statics: pl.DataFrame = field(default_factory=pl.DataFrame)  # Each different row of static cells,
    static_keys: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=int))  # and its key.
    levels: dict[str, list[str | None]] = field(default_factory=dict)
    day_first: bool | None = None
    style: Numbers | None = None  # Of the last table.

    def __post_init__(self) -> None:
        self.hints = self.source.inferred or Inferred()
        self.sentinels = Sentinels(self.source.sentinels, self.hints.sentinels)
        self.labelled = list(dict.fromkeys([*self.ids, *self.static]))
        self.labels = Codes()

    def numbers(self, table: Table) -> Numbers:
        self.style = Numbers(table.name, table.separator, self.source.decimal, self.source.missing, self.hints.decimal)
        return self.style

    def batches(self, table: Table, labels: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Batches with all the columns: those that this file lacks are empty."""
        have = set(table.head.columns)
        labels = list(dict.fromkeys(labels))
        for name in self.ids:
            if name not in have and name != FILE:
                raise NightcastError(f"{table.name} lacks the column {name!r} that the other files have.")
        name = unpacked(PurePath(table.name).name).stem
        absent = [pl.lit(name if n == FILE else None, pl.String).alias(n) for n in (*labels, *numbers) if n not in have]
        for batch in table.batches(
            [n for n in labels if n in have], [n for n in numbers if n in have and n not in labels]
        ):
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
        return key, np.all(
            [labels[name].is_null().to_numpy() for name in self.ids] or [np.zeros(len(key), bool)], axis=0
        )

    def stamps(self, cells: pl.DataFrame, table: Table) -> Stamps:
        pattern, before = self.source.time_format, self.hints.grid
        if (
            pattern is None
            and before
            and before.unit == "integer"
            and cells.width == 1
            and whole_numbers(cells.to_series()) is not None
        ):
            pattern = "integer"
        style = Style(pattern, self.source.day_first, self.hints.day_first, table.separator is not None)
        stamps = parse_times(cells, style)
        if before and not stamps.known.any():  # Newer data need not keep the first file's pattern.
            stamps = parse_times(cells, replace(style, pattern=None))
        if stamps.counted and not pattern:
            self.notes.append(f"Read the times as {stamps.counted}; --time-format integer keeps them as plain steps.")
        if (first := stamps.day_first) is not None and self.source.day_first is None:
            self.notes.append(f"Dates give the {'day' if first else 'month'} first; `day_first` says otherwise.")
        self.day_first = stamps.day_first
        return stamps

    def timeline(self, stamps: Stamps, passes: Passes) -> tuple[Stamps, Passes, Timeline]:
        hint = self.hints.grid and self.hints.grid.timezone
        stamps, passes = localize(stamps, passes, self.source.timezone, hint or None, self.notes)
        return stamps, passes, timeline_of(stamps, self.source, self.notes)

    def place(
        self, stamps: Stamps, passes: Passes, timeline: Timeline, names: Sequence[str], targets: int, ahead: np.ndarray
    ) -> Placed:
        repeats = Repeats(self.source, timeline, self.sentinels, targets, len(names) - len(self.levels))
        placed = place(
            passes, stamps, timeline, [name or names[0] for name in self.names], names, repeats, ahead, self.notes
        )
        self.notes += repeats.notes() + self.sentinels.notes()
        return placed
