"""Static, past and known-future covariates: from the table itself, from joined files and from the calendar."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.grid import DAY, Grid
from nightcast.data_contracts.source import Inferred, Join, Source
from nightcast.tasks.ingest.files import paths_of
from nightcast.tasks.ingest.formats import open_tables
from nightcast.tasks.ingest.gathering import Gathering, joined_ids, labels_of
from nightcast.tasks.ingest.numbers import Numbers, is_blank, numeric_columns
from nightcast.tasks.ingest.placing import Placed, check_size
from nightcast.tasks.ingest.roles import chosen, columns_of, time_columns
from nightcast.tasks.ingest.table import BATCH_CELLS, Table, counted, listed, match

MAX_LEVELS = 64
HOLIDAY = "holiday"


def found_in(tables: Sequence[Table], names: Sequence[str]) -> dict[str, str]:
    """The declared names that these tables have, each with its column."""
    columns = columns_of(tables) if names else []
    return {name: column for name in names if (column := match(name, columns))}


def split_kinds(tables: Sequence[Table], found: dict[str, str], source: Source) -> tuple[list[str], list[str]]:
    """The columns that hold numbers, and those that hold categories."""
    columns = list(dict.fromkeys(found.values()))
    categories = []
    if source.inferred:
        categories = [column for name, column in found.items() if name in source.inferred.categories]
    elif columns:
        for table in tables:
            head = table.head.select(table.head[column] for column in columns if column in table.columns)
            numbers = numeric_columns(head, source.missing)
            categories += [c.name for c in head if c.name not in numbers or c.dtype in (pl.Categorical, pl.Enum)]
    categories = list(dict.fromkeys(categories))
    return [column for column in columns if column not in categories], categories


def cells_of(offsets: np.ndarray, spans: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The series and the step of every cell, a bounded batch of whole series at a time."""
    batch = spans.cumsum() // BATCH_CELLS
    for rows in np.split(np.arange(len(spans)), np.flatnonzero(np.diff(batch)) + 1):
        lengths = spans[rows]
        yield rows.repeat(lengths), np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)


def lengthened(placed: Placed, spans: np.ndarray) -> Placed:
    """The same values, with room for `spans` steps per key."""
    check_size(int(spans.sum()) * len(placed.values))
    offsets = spans.cumsum() - spans
    values = np.full((len(placed.values), spans.sum()), np.nan, dtype=np.float32)
    for key, step in cells_of(placed.offsets, placed.spans):
        values[:, offsets[key] + step] = placed.values[:, placed.offsets[key] + step]
    return replace(placed, values=values, offsets=offsets, spans=spans)


@dataclass
class Covariates:
    """Covariates by their declared names: an entry per key if static, otherwise laid out like `placed`."""

    source: Source
    main: Gathering
    placed: Placed
    static: dict[str, np.ndarray] = field(default_factory=dict)
    dynamic: dict[str, np.ndarray] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)

    def role(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        return {
            key: values
            for name in names
            for key, values in sorted(self.dynamic.items())
            if key == name or (name in self.categories and key.startswith(f"{name}="))
        }

    def add(self, name: str, values: np.ndarray, levels: Sequence[str | None] | None = None) -> None:
        """Add a column. Where several files have it, an earlier one's values stand."""
        columns = {name: values}
        if levels is not None:
            codes = np.unique(values[~np.isnan(values)]).astype(int)
            if len(codes) > MAX_LEVELS:
                raise NightcastError(
                    f"The covariate {name!r} has {len(codes):,} different texts, such as {levels[codes[0]]!r}, and the "
                    f"limit is {MAX_LEVELS}. Group them, or give numbers."
                )
            check_size(len(codes) * len(values))
            self.categories += [name] * (name not in self.categories)
            columns = {f"{name}={levels[c]}": np.where(np.isnan(values), values, values == c) for c in codes}
        for key, column in columns.items():
            if np.isinf(column).any():
                raise NightcastError(
                    f"The covariate {name!r} holds an infinity; correct it, or list inf under `missing`."
                )
            self.dynamic[key] = (
                np.where(np.isnan(self.dynamic[key]), column, self.dynamic[key]) if key in self.dynamic else column
            )

    def add_static(self, name: str, cells: pl.Series, keys: np.ndarray, table: Table, column: str) -> None:
        """Add a covariate from cells that belong to `keys`. Labels such as 007 and a category's codes stay text."""
        hints, text = self.source.inferred, cells.filter(~is_blank(cells) | (cells == "NA"))
        is_number = column in numeric_columns(cells.to_frame(column)) and not text.str.contains(r"^0\d").any()
        is_number &= column not in self.main.ids and table.head.schema.get(column) not in (pl.Categorical, pl.Enum)
        if hints:
            is_number = name not in hints.categories
        if is_number:
            decimal = Numbers.of(
                Table.of(table.name, cells.to_frame(), separator=table.separator or ","),
                [cells.name],
                self.source.decimal,
                None,
                self.source.missing,
            )
            cells = pl.Series(decimal.matrix(cells.to_frame())[0], nan_to_null=True)
        else:
            self.categories += [name] * (name not in self.categories)
        pairs = pl.DataFrame({"key": keys, "cell": cells}).drop_nulls().unique(maintain_order=True)
        if (twice := pairs.filter(pl.col("key").is_duplicated()).sort("key")).height:
            raise NightcastError(
                f"The static covariate {name!r} is both {twice[0, 'cell']!r} and {twice[1, 'cell']!r} for the series "
                f"{self.main.names[twice[0, 'key']]!r}. Give it one value, or declare it as past or future."
            )
        blank = np.full(len(self.main.names), np.nan, np.float32) if is_number else np.full(len(self.main.names), None)
        self.static.setdefault(name, blank)[pairs["key"].to_numpy()] = pairs["cell"].to_numpy()

    def join(self, joins: Sequence[Join], wanted: Sequence[str], columns: Sequence[str]) -> None:
        """Take the covariates that the main table lacks from the joined files."""
        seen, lacking = list(columns), dict.fromkeys(wanted)
        for join in joins if wanted else ():
            tables = open_tables(paths_of(join.data), join)
            seen += columns_of(tables)
            if not (found := found_in(tables, wanted)):
                self.main.notes.append(f"{tables[0].name} holds none of the declared covariates.")
            if static := {name: column for name, column in found.items() if name in self.source.static}:
                self._join_static(tables, join, static)
            if dynamic := {name: column for name, column in found.items() if name not in static}:
                self._join_dynamic(tables, join, dynamic)
            lacking = {name: None for name in lacking if name not in found}
        for name in lacking:
            raise NightcastError(
                f"The covariate {name!r} is in neither the data nor a `join` file. {suggest(name, seen)}"
            )
        if joins and not (self.source.static or self.source.past or self.source.future):
            raise NightcastError(
                "`join` adds only declared covariates: name its columns under `static`, `past` or `future`."
            )

    def _shared_ids(self, tables: Sequence[Table], join: Join) -> dict[str, str]:
        """The main table's id columns by which a file is joined, each with its name there."""
        if not join.id:
            return found_in(tables, self.main.ids)
        theirs = chosen(join.id, columns_of(tables), "id", tables[0].name)
        ours = [match(column, self.main.ids) for column in theirs]
        if None in ours and len(theirs) != len(self.main.ids):
            raise NightcastError(
                f"The `id` of {tables[0].name} must match the data's, which is {listed(self.main.ids) or 'none'}."
            )
        return dict(zip(self.main.ids if None in ours else map(str, ours), theirs, strict=True))

    def _their_keys(self, shared: dict[str, str], theirs: Sequence[str], where: str) -> np.ndarray:
        """For each of our keys, the index of its name among `theirs`, or -1."""
        if not shared:
            return np.zeros(len(self.main.names), dtype=int)
        index = {name: key for key, name in enumerate(theirs)}
        keys = np.array([index.get(name, -1) for name in joined_ids(self.main.keys[list(shared)])])
        absent = [self.main.names[key] for key in np.flatnonzero((keys < 0) & (self.placed.spans > 0))]
        if (keys < 0).all() and not self.source.inferred:
            raise NightcastError(
                f"{where} names none of the series: it has {listed(theirs, 3)}, and the data {listed(absent, 3)}. Set the join's `id`."
            )
        self.main.notes += [f"{where} has nothing for {counted(len(absent), 'series')}: {listed(absent, 3)}."] * bool(
            absent
        )
        return keys

    def _join_static(self, tables: Sequence[Table], join: Join, found: dict[str, str]) -> None:
        if not (shared := self._shared_ids(tables, join)) and self.main.ids:
            raise NightcastError(
                f"{tables[0].name} has no column {listed(self.main.ids)} to join on; set the join's `id`."
            )
        columns = list(dict.fromkeys([*shared.values(), *found.values()]))
        parts = [
            labels_of(b.unique(), table.separator is not None) for table in tables for b in table.batches(columns, ())
        ]
        rows = pl.concat(parts).unique(maintain_order=True)
        names = joined_ids(rows[list(shared.values())]) if shared else pl.repeat("", rows.height, eager=True)
        theirs = pl.DataFrame({"their": (names.rank("dense") - 1).cast(pl.Int64)}).with_row_index("row")
        ours = pl.DataFrame({"their": self._their_keys(shared, names.unique().sort().to_list(), tables[0].name)})
        pairs = ours.with_row_index("key").join(theirs, on="their")
        for name, column in found.items():
            self.add_static(name, rows[column][pairs["row"]], pairs["key"].to_numpy(), tables[0], column)

    def _join_dynamic(self, tables: Sequence[Table], join: Join, found: dict[str, str]) -> None:
        grid, where, shared = self.placed.grid, tables[0].name, self._shared_ids(tables, join)
        time = time_columns(tables, chosen(join.time, columns_of(tables), "time", where))
        numbers, categories = split_kinds(tables, found, self.source)
        settings = join.model_dump(exclude={"id", "time"}) | self.source.model_dump(include={"missing", "sentinels"})
        settings |= {"timezone": grid.timezone, "inferred": Inferred(grid=grid, day_first=self.main.day_first)}
        settings["duplicates"] = self.source.duplicates and (
            "mean" if self.source.duplicates == "sum" else self.source.duplicates
        )

        def read(**more: str) -> tuple[Gathering, Placed]:
            gathering = Gathering(Source(**settings, **more), [], list(shared.values()))
            return gathering, gathering.down(tables, time, numbers, categories, 0)

        other, placed = read()
        if (placed.grid.unit == "integer") != (grid.unit == "integer"):
            raise NightcastError(
                f"The times of {where} are {placed.grid.name}, and the data's {grid.name}; check the join's `time`."
            )
        if placed.grid.seconds < 0.7 * grid.seconds:
            other, placed = read(frequency=grid.name, aggregate="mean")
        for fault in placed.faults[:1]:
            fix = "set the join's `id`, or `duplicates`" if fault.kind == "conflicts" else "correct that time"
            raise NightcastError(f"In {where}, {fault.example}; {fix}.")
        self.main.notes += [f"In {where}: {note[0].lower()}{note[1:]}" for note in other.notes]
        keys, names = self._their_keys(shared, other.names, where), [*numbers, *categories]
        for name, column in found.items():
            values = self._aligned(placed, names.index(column), keys, name in self.source.future)
            if np.isnan(values).all() and not self.source.inferred:
                self.main.notes.append(f"{where} has no value of {name!r} at any of the data's times.")
            self.add(name, values, other.levels.get(column))

    def _aligned(self, other: Placed, column: int, keys: np.ndarray, known_ahead: bool) -> np.ndarray:
        """A joined column at our cells. A past value for a longer step, such as a day's mean, shows once that step is over."""
        ours, theirs = self.placed.grid, other.grid
        positions = np.arange(self.placed.starts.min(), (self.placed.starts + self.placed.spans).max())
        same_clock = theirs.unit == "second" and (theirs.timezone is None) == (ours.timezone is None)
        if theirs.unit == "second" and theirs.timezone and not ours.timezone:
            raise NightcastError(
                "A `join` file's times have a zone and the data's do not; set `timezone` to the data's."
            )
        times = ours.times(positions) if same_clock else ours.local_times(positions)
        lookup = theirs.positions(times)
        if not known_ahead:
            ends = ours.times(positions + 1) if same_clock else ours.local_times(positions + 1)
            lookup -= theirs.times(lookup + 1) > ends if theirs.name != ours.name or theirs.offset != ours.offset else 0
        out = np.full(self.placed.values.shape[1], np.nan, dtype=np.float32)
        for key, step in cells_of(self.placed.offsets, self.placed.spans):
            their_step = lookup[self.placed.starts[key] + step - positions[0]] - other.starts[keys[key]]
            inside = (keys[key] >= 0) & (their_step >= 0) & (their_step < other.spans[keys[key]])
            out[(self.placed.offsets[key] + step)[inside]] = other.values[
                column, (other.offsets[keys[key]] + their_step)[inside]
            ]
        return out

    def add_holidays(self, place: str) -> None:
        first, last = (
            int(self.placed.starts[self.placed.spans > 0].min()),
            int((self.placed.starts + self.placed.spans).max()),
        )
        counts = holiday_counts(self.placed.grid, np.arange(first, last + 1), place)
        out = np.zeros(self.placed.values.shape[1], dtype=np.float32)
        for key, step in cells_of(self.placed.offsets, self.placed.spans):
            out[self.placed.offsets[key] + step] = counts[self.placed.starts[key] + step - first]
        self.dynamic[HOLIDAY] = out


def holiday_counts(grid: Grid, positions: np.ndarray, place: str) -> np.ndarray:
    """The public holidays in each step but the last: for steps of a day or less, 1 on a holiday."""
    import holidays

    if grid.unit == "integer":
        raise NightcastError("`holidays` needs dates, and the data's times are whole numbers.")
    days = (replace(grid, day=1) if grid.unit == "month" else grid).local_times(positions).astype("datetime64[D]")
    country, _, region = place.upper().partition("-")
    first, last = (day.astype("datetime64[Y]").astype(int) + 1970 for day in (days[0], days[-1]))
    try:
        calendar = holidays.country_holidays(country, subdiv=region or None, years=range(first, last + 1))
    except (NotImplementedError, AttributeError, TypeError):
        raise NightcastError(
            f"There are no holidays for {place!r}; give a country's code, as in KR, DE or US-CA."
        ) from None
    dates = np.array(sorted(calendar), dtype="datetime64[D]")
    if grid.seconds < 2 * DAY:
        return np.isin(days, dates).astype(np.float32)
    return np.diff(np.searchsorted(dates, days)).astype(np.float32)
