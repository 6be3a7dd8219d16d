"""Reads tables of either shape onto a grid: a row per time, or a column per time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.source import Inferred, Source
from nightcast.tasks.ingest.clocks import localize
from nightcast.tasks.ingest.files import unpacked
from nightcast.tasks.ingest.frequency import Timeline, timeline_of
from nightcast.tasks.ingest.headers import repeated_name
from nightcast.tasks.ingest.numbers import Decimal, Numbers, is_blank
from nightcast.tasks.ingest.placing import Placed, check_size, place
from nightcast.tasks.ingest.repeats import Repeats
from nightcast.tasks.ingest.roles import FILE
from nightcast.tasks.ingest.rows import Codes, Passes, Rows, Spool
from nightcast.tasks.ingest.sentinels import Sentinels
from nightcast.tasks.ingest.table import BATCH_CELLS, Table, as_text, counted, listed
from nightcast.tasks.ingest.times import Stamps, Style, parse_times

_SUMMARY = r"(?i)^\s*((grand |sub)?totals?|sum|average|mean|합계|총계|평균)\b"


def labels_of(frame: pl.DataFrame, from_text: bool) -> pl.DataFrame:
    """Cells as labels. Text files lose their padding, and the apostrophe that guards a formula."""
    labels = pl.DataFrame([as_text(column) for column in frame])
    if from_text:
        labels = labels.select(pl.all().str.strip_chars().str.replace(r"^'([=+\-@])", "$1").replace("", None))
    return labels


def joined_ids(labels: pl.DataFrame) -> pl.Series:
    """One name per row of labels: its parts with slashes between. A part that holds a slash is quoted only if it must be."""
    labels = labels.fill_null("")
    ids = labels.select(pl.concat_str(pl.all(), separator="/")).to_series()
    if labels.width > 1 and ids.n_unique() < labels.n_unique():
        clashes = ids.is_duplicated().arg_true()
        quoted = [
            "/".join(json.dumps(p, ensure_ascii=False) if "/" in p else p for p in row)
            for row in labels[clashes].rows()
        ]
        ids = ids.scatter(clashes, quoted)
    return ids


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
    decimal: Decimal | None = None

    def __post_init__(self) -> None:
        self.hints = self.source.inferred or Inferred()
        self.sentinels = Sentinels(self.source.sentinels, self.hints.sentinels)
        self.labelled = list(dict.fromkeys([*self.ids, *self.static]))
        self._labels = Codes()

    def _numbers(self, table: Table, columns: Sequence[str]) -> Numbers:
        numbers = Numbers.of(table, columns, self.source.decimal, self.hints.decimal, self.source.missing)
        self.decimal = numbers.decimal if table.separator else None
        return numbers

    def _batches(self, table: Table, labels: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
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

    def _encode(self, batch: pl.DataFrame) -> np.ndarray:
        return self._labels.encode(batch[self.labelled]) if self.labelled else np.zeros(batch.height, dtype=np.int32)

    def _name_keys(self, tables: Sequence[Table]) -> tuple[np.ndarray, np.ndarray]:
        """Each label code's key, and which codes have no id. Keys are numbered in the order of their names."""
        if not self.labelled:
            self.names = [""]
            return np.zeros(1, dtype=np.int32), np.zeros(1, dtype=bool)
        labels = labels_of(self._labels.distinct, from_text=tables[0].separator is not None)
        names = joined_ids(labels[self.ids]) if self.ids else pl.repeat("", labels.height, eager=True)
        key = (names.rank("dense") - 1).cast(pl.Int32).to_numpy()
        first = np.unique(key, return_index=True)[1]
        self.names, self.keys = names[first].to_list(), labels[first].select(self.ids)
        self.statics, self.static_keys = labels.select(self.static), key
        return key, np.all(
            [labels[name].is_null().to_numpy() for name in self.ids] or [np.zeros(len(key), bool)], axis=0
        )

    def _stamps(self, cells: pl.DataFrame) -> Stamps:
        stamps = parse_times(cells, Style(self.source.time_format, self.source.day_first, self.hints.day_first))
        if (first := stamps.day_first) is not None and self.source.day_first is None:
            self.notes.append(f"Dates give the {'day' if first else 'month'} first; `day_first` says otherwise.")
        self.day_first = stamps.day_first
        return stamps

    def _timeline(self, stamps: Stamps, passes: Passes) -> tuple[Stamps, Passes, Timeline]:
        hint = self.hints.grid and self.hints.grid.timezone
        stamps, passes = localize(stamps, passes, self.source.timezone, hint or None, self.notes)
        return stamps, passes, timeline_of(stamps, self.source, self.notes)

    def _place(
        self, stamps: Stamps, passes: Passes, timeline: Timeline, names: Sequence[str], targets: int, ahead: np.ndarray
    ) -> Placed:
        repeats = Repeats(self.source, timeline, self.sentinels, targets, len(names) - len(self.levels))
        placed = place(passes, stamps, timeline, [name or names[0] for name in self.names], names, repeats, ahead)
        self.notes += repeats.notes() + self.sentinels.notes()
        return placed

    def down(
        self,
        tables: Sequence[Table],
        time: list[str],
        numbers: list[str],
        categories: list[str],
        targets: int,
        future: Sequence[str] = (),
    ) -> Placed:
        """Tables with a row per time. The columns of the result are `numbers`, targets first, then `categories`."""
        times, levels, cells = Codes(), {name: Codes() for name in categories}, 0
        with Spool() as spool:
            for table in tables:
                for name in set(time) - set(table.head.columns):
                    raise NightcastError(f"{table.name} lacks the time column {name!r} that the other files have.")
                style = self._numbers(table, [name for name in numbers if name in table.columns])
                for batch in self._batches(table, [*self.labelled, *time, *categories], numbers):
                    check_size(cells := cells + batch.height * len(numbers))
                    values = style.matrix(batch[numbers]) if numbers else np.empty((0, batch.height), np.float32)
                    if categories:
                        values = np.vstack([values, *(self._level_codes(levels[n], batch[n]) for n in categories)])
                    spool.add(Rows(self._encode(batch), times.encode(batch[time]), values))
            if not times.distinct.height:
                raise NightcastError(f"{tables[0].name} has no rows of data.")
            self.levels = {name: codes.distinct.to_series().to_list() for name, codes in levels.items()}
            key, nameless = self._name_keys(tables)
            stamps = self._stamps(times.distinct)
            self._refuse_unplaced(spool, times.distinct, stamps, nameless, tables[0].name)

            def passes() -> Iterator[Rows]:
                for rows in spool():
                    rows = rows.where(~nameless[rows.series]) if nameless.any() else rows
                    yield rows._replace(series=key.take(rows.series))

            names = [*numbers, *categories]
            return self._place(*self._timeline(stamps, passes), names, targets, np.isin(names, future))

    def _level_codes(self, codes: Codes, column: pl.Series) -> np.ndarray:
        text = as_text(column).str.strip_chars()
        numbered, levels = codes.encode(text.to_frame()), codes.distinct.to_series()
        blank = is_blank(levels, self.source.missing) & levels.str.to_lowercase().ne_missing("none")
        return np.where(blank.to_numpy()[numbered], np.nan, numbered).astype(np.float32)

    def _refuse_unplaced(
        self, spool: Spool, cells: pl.DataFrame, stamps: Stamps, nameless: np.ndarray, where: str
    ) -> None:
        """A value needs a time and a series. Only empty rows, notes and totals may go without."""
        if stamps.known.all() and not nameless.any():
            return
        text = cells.select(pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)).to_series()
        total = text.str.contains(_SUMMARY).to_numpy() & ~stamps.known
        total_row = np.zeros(len(nameless), dtype=bool)
        for name in self.ids:
            total_row |= as_text(self._labels.distinct[name]).str.contains(_SUMMARY).fill_null(False).to_numpy()
        totals = 0
        for rows in spool():
            rows = rows.where(~stamps.known[rows.time] | nameless[rows.series])
            rows = rows.where(~np.isnan(rows.values).all(axis=0))
            summary = total[rows.time] | (total_row[rows.series] & ~stamps.known[rows.time])
            totals += int(summary.sum())
            for time in rows.time[~summary][:1].tolist():
                if stamps.known[time]:
                    raise NightcastError(
                        f"A row of {where} at {text[time]} has no {listed(self.ids)}; fill it in, or delete the row."
                    )
                problem = (
                    f"holds {text[time]!r}, which is not a time"
                    if text[time].strip()
                    else "is empty in a row that has values"
                )
                raise NightcastError(
                    f"The time column {listed(cells.columns)} of {where} {problem}. Correct it, or set `time` or `time_format`."
                )
        if not stamps.known.any():
            raise NightcastError(f"{where} has no rows of data.")
        self.notes += [f"Left out {counted(totals, 'row')} of totals."] * bool(totals)

    def across(self, tables: Sequence[Table], headers: Sequence[list[str]]) -> Placed:
        """Tables with a column per time. `headers` are those columns, for each table."""
        cells = pl.Series("time", list(dict.fromkeys(name for names in headers for name in names)))
        text = pl.Series([repeated_name(name).strip() for name in cells]).str.replace(r"^[dFt]_?(\d+)$", "$1")
        years = text.str.contains(r"^(1[6-9]|2[0-2])\d\d$").all()
        stamps = self._stamps(text.alias("year" if years else "time").to_frame())
        if not stamps.known.all():
            raise NightcastError(
                f"The header {cells.filter(~stamps.known)[0]!r} of {tables[0].name} is not a time. Correct it, or set `time_format`."
            )
        code = {name: index for index, name in enumerate(cells)}
        blocks, buffer = [], bytearray()  # A bytearray grows in place, so the values are never held twice.
        for table, names in zip(tables, headers, strict=True):
            if len(np.unique(stamps.wall)) == len(cells):
                names = sorted(names, key=lambda name: stamps.wall[code[name]])
            style, time = self._numbers(table, names), np.array([code[name] for name in names])
            for batch in self._batches(table, self.labelled, names):
                series = self._labels.append(batch[self.labelled]) if self.labelled else self._encode(batch)
                blocks.append((series, time, len(buffer) // 4))
                buffer += np.ascontiguousarray(style.matrix(batch[names]).T).data
                check_size(len(buffer) // 4)
        if not blocks:
            raise NightcastError(f"{tables[0].name} has no rows of data.")
        values, (key, nameless) = np.frombuffer(buffer, dtype=np.float32), self._name_keys(tables)
        if not self.ids and sum(len(series) for series, _, _ in blocks) > 1:
            raise NightcastError(f"No column of {tables[0].name} names its rows; add one, or name it with `id`.")
        for series, time, offset in blocks:
            if (
                nameless.any()
                and not np.isnan(
                    values[offset:][: len(series) * len(time)].reshape(len(series), -1)[nameless[series]]
                ).all()
            ):
                raise NightcastError(
                    f"A row of {tables[0].name} has values but no {listed(self.ids)}; fill it in, or delete the row."
                )

        def passes() -> Iterator[Rows]:
            for series, time, offset in blocks:
                matrix = values[offset:][: len(series) * len(time)].reshape(len(series), -1)
                for part in np.array_split(np.flatnonzero(~nameless[series]), 1 + matrix.size // BATCH_CELLS):
                    yield Rows(
                        key[series[part]].repeat(len(time)), np.tile(time, len(part)), matrix[part].reshape(1, -1)
                    )

        located, recoded, timeline = self._timeline(stamps, passes)
        time, series = blocks[0][1], np.concatenate([series for series, _, _ in blocks])
        wanted = np.flatnonzero(timeline.wanted[time])
        in_place = (
            recoded is passes
            and all(np.array_equal(time, other) for _, other, _ in blocks)
            and len(self.names) - nameless.any() == np.count_nonzero(~nameless[series])
            and not (self.source.aggregate or timeline.off_grid.any())
            and (np.diff(wanted) == 1).all()
            and (np.diff(timeline.position[time[wanted]]) == 1).all()
        )
        if not in_place:
            return self._place(located, recoded, timeline, ["the value"], 1, np.zeros(1, dtype=bool))
        matrix = values.reshape(len(series), -1)
        matrix[:, : wanted[0]] = matrix[:, wanted[-1] + 1 :] = np.nan
        starts = np.arange(len(series)) * len(time)
        self.sentinels.clear(values, starts)
        self.notes += self.sentinels.notes()
        offsets, spans = np.zeros((2, len(self.names)), dtype=np.int64)
        offsets[key[series]], spans[key[series]] = starts + wanted[0], len(wanted) * ~nameless[series]
        return Placed(
            timeline.grid, values[None], offsets, np.full(len(spans), timeline.position[time[wanted[0]]]), spans
        )
