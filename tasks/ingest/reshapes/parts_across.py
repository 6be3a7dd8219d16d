"""Tables whose rows give one part of the time and whose header gives the other: years down and months across, or a day
to a row with its hours across. The header's part becomes a column."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.schemas import as_text
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import YEAR, match
from nightcast.tasks.ingest.layouts.named_columns import VALUE
from nightcast.tasks.ingest.layouts.time_columns import find_time, holds_dates
from nightcast.tasks.ingest.reshapes.header_parts import Across, clock_times, counts, numbered_headers
from nightcast.tasks.ingest.table import FILE_STEM, Table
from nightcast.tasks.ingest.time.month_names import month_number, quarter_number
from nightcast.tasks.ingest.time.parsing import part_of
from nightcast.tasks.ingest.values.numbers import numeric_columns

MIN_YEAR_COLUMNS = 2
SEASONS = ("DJF", "JFM", "FMA", "MAM", "AMJ", "MJJ", "JJA", "JAS", "ASO", "SON", "OND", "NDJ")  # Around each month.
MAX_COLUMNS = 1500  # A day by the minute.
_YEAR = rf"^(?:fy ?)?({YEAR})(?:\.0|년|\*|[-/–](\d\d|\d{{4}}))?$"


@dataclass(frozen=True)
class _Shape:
    part: str  # The name of the new column.
    across: Across
    down: dict[str, str]  # The columns with the rest of the time, and the part's name for each.
    words: str


def _mostly(column: pl.Series, number: Callable[[pl.Series], pl.Series]) -> bool:
    return not column.dtype.is_nested() and 2 * number(as_text(column)).count() > column.count() > 0


def _years(text: pl.Series) -> pl.Series:
    return text.str.strip_chars().str.to_lowercase().str.extract(_YEAR).cast(pl.Int64)


def _named(names: Sequence[str], number: Callable[[pl.Series], pl.Series]) -> Across:
    numbers = number(pl.Series(names, dtype=pl.String))
    return {name: one for name, one in zip(names, numbers, strict=True) if one is not None}


def _shape(head: pl.DataFrame) -> _Shape | None:
    names = head.columns
    numbered, word = numbered_headers(names)
    months, quarters, years = (_named(names, number) for number in (month_number, quarter_number, _years))
    if word in ("", "m", "month", "월", "月") and counts(numbered, (1,), (12,)):
        months = numbered
    if not months and set(SEASONS) <= set(names):
        months = {name: SEASONS.index(name) + 1 for name in names if name in SEASONS}
    weeks = numbered if word in ("", "w", "wk", "week", "kw", "주") and counts(numbered, (1,), (52, 53)) else {}
    clocks = clock_times(names)
    days = numbered if word in ("", "d", "day", "일", "日") and counts(numbered, (1,), (31,)) else {}
    if not (len(months) == 12 or len(quarters) == 4 or len(years) >= MIN_YEAR_COLUMNS or clocks or days or weeks):
        return None
    rest = head.drop({*months, *quarters, *years, *clocks, *days, *weeks})
    by_part = {part: name for name in reversed(rest.columns) if (part := part_of(name))}
    year = by_part.get("year") or next((column.name for column in rest[:, :5] if _mostly(column, _years)), None)
    month = by_part.get("month") or next((column.name for column in rest[:, :5] if _mostly(column, month_number)), None)
    dated = [column.name for column in rest[:, :10] if holds_dates(column) and column.name != year]
    if clocks and (dated or {"year", "month", "day"} <= set(by_part)):
        return _Shape(
            "clock", clocks, {name: name for name in find_time(rest)}, "a day to a row, with its times across"
        )
    if dated:
        return None
    if days and year and month:
        return _Shape("day", days, {year: "year", month: "month"}, "a month to a row, with its days across")
    for part, across, count in (("month", months, 12), ("quarter", quarters, 4), ("week", weeks, max(len(weeks), 52))):
        if year and len(across) == len(set(across.values())) == count:
            return _Shape(part, across, {year: "year"}, f"a year to a row, with its {part}s across")
    quarter = next((column.name for column in rest[:, :5] if _mostly(column, quarter_number)), by_part.get("quarter"))
    if len(years) >= MIN_YEAR_COLUMNS and not year and (month or quarter):
        part = "month" if month else "quarter"
        return _Shape("year", years, {str(month or quarter): part}, f"a {part} to a row, with the years across")
    return None


def _unpivoted(batch: pl.DataFrame, shape: _Shape, labels: Sequence[str], where: str) -> pl.DataFrame:
    count, numbers = len(shape.across), np.array(list(shape.across.values()))
    values = pl.concat([as_text(batch[name]) for name in shape.across]).alias(VALUE)
    down = np.arange(batch.height).repeat(count)
    values, numbers = (
        values.gather(down + np.tile(np.arange(count), batch.height) * batch.height),
        np.tile(numbers, batch.height),
    )
    rows = batch.select(*labels, *shape.down)[down]
    if shape.part == "clock":
        time = {"clock": pl.Series(numbers * 60_000_000).cast(pl.Duration("us"))}
        return rows.with_columns(values, **time)
    readers = {"year": _years, "month": month_number, "quarter": quarter_number}
    time = {shape.part: pl.Series(numbers)}
    for name, part in shape.down.items():
        text = as_text(rows[name]).str.strip_chars()
        time[part] = readers[part](text).fill_null(text.str.strip_suffix(".0").cast(pl.Int64, strict=False))
    if shape.part in ("month", "quarter") and (first := int(numbers[0])) > 1:
        year = next(iter(shape.down))
        if not as_text(rows[year]).filter(time["year"].is_not_null()).str.contains(r"\d[-/–]\d").all():
            raise NightcastError(
                f"The years of {where} start at {next(iter(shape.across))!r}, so each spans two calendar years. "
                "Write them with both, as in 2023-24."
            )
        time["year"] = time["year"] + pl.Series(numbers < first).cast(pl.Int64)
    has_time = pl.all_horizontal(pl.col(list(time)).is_not_null())  # Rows of totals and means have none.
    return rows.drop(shape.down).with_columns(values, **time).filter(has_time)


def with_parts_down(table: Table, source: Source) -> Table:
    """Other columns of numbers, such as a year's total, are left out, unless the settings name them."""
    head = table.head
    if (
        head.width > MAX_COLUMNS
        or (shape := _shape(head)) is None
        or any(match(name, shape.across) for name in source.target)
    ):
        return table
    others = head.drop(*shape.across, *shape.down)
    named = {match(name, others.columns) for name in (*source.id, *source.static, *source.past, *source.future)}
    first = head.get_column_index(next(iter(shape.across)))
    numbers = set(numeric_columns(others)) - named - set(head.columns[:first])
    labels = [
        name for name in others.columns if name not in numbers and name not in (VALUE, "clock") and not part_of(name)
    ]

    def batches(columns: Sequence[str], wanted: Sequence[str]) -> Iterator[pl.DataFrame]:
        kept = [*labels, FILE_STEM] if FILE_STEM in columns else labels
        for batch in table.batches([*kept, *shape.down], list(shape.across)):
            if batch.height:
                yield _unpivoted(batch, shape, kept, table.name)[[*columns, *wanted]]

    tall = _unpivoted(head, shape, labels, table.name)
    time = [name for name in tall.columns if name not in (*labels, VALUE)]
    note = Note(f"Read {shape.words}.")
    return replace(table, head=tall, batches=batches, notes=(*table.notes, note), time=tuple(time))
