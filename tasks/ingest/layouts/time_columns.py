"""Finds where a table keeps its times: in its header, or in one or more columns."""

from collections.abc import Sequence

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.schemas import as_text
from nightcast.tasks.ingest.column_names import YEAR, plain, without_unit
from nightcast.tasks.ingest.files.headers import repeated_name
from nightcast.tasks.ingest.layouts.named_columns import ID_NAMES, TIME_NAMES
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.time.date_text import LOOKS_LIKE_DATE
from nightcast.tasks.ingest.time.parsing import TIME_PARTS, is_clock_text, part_of

FIRST_COLUMNS, LAST_COLUMNS = 200, 5  # Where a wide table's time column is looked for.
DATE_SAMPLE, CLOCK_SAMPLE = 50, 500  # The cells that show whether a column holds dates, or clock times.
CLOCK_NAMES = ("time", "time local", "시간", "시각", "zeit", "uhrzeit", "heure", "hora", *TIME_PARTS["hour"])


def time_headers(table: Table) -> list[str]:
    """The columns that are named for times, if the table has a column per time."""
    names = table.head.columns
    if table.layout or table.time or sum(name[:1].isdigit() or name[-1:].isdigit() for name in names) < 2:
        return []
    cells = pl.Series([repeated_name(name).strip() for name in names])
    dated = cells.str.contains(LOOKS_LIKE_DATE) | cells.str.contains(rf"^{YEAR}(\d\d){{0,3}}$")
    counted = cells.str.contains(r"^(?:[dFt]_?)?\d+$")
    are_steps = counted.sum() > dated.sum()
    is_time = counted if are_steps else dated
    times = pl.Series(names).filter(is_time).to_list()
    others = table.head[pl.Series(names).filter(~is_time).to_list()]
    if len(times) < 2 or (are_steps and len(times) <= others.width):
        return []
    if cells.filter(is_time).str.contains(r"^\w+$").all() and find_time(others, by_name=are_steps):
        return []  # Series that are named by numbers, beside a time column.
    return times


def holds_dates(column: pl.Series) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.dtype.is_nested() or column.dtype.is_temporal():
        return False
    if (cells := column.drop_nulls().head(DATE_SAMPLE)).is_empty():
        return False
    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d(\d\d){0,2})?$"
    cells = as_text(cells).str.strip_chars(" \t'\"")
    return 2 * (cells.str.contains(LOOKS_LIKE_DATE) | cells.str.contains(compact)).sum() > len(cells)


def find_time(head: pl.DataFrame, by_name: bool = True) -> list[str]:
    """The column or columns that give the time, or none."""
    names = head.columns[:FIRST_COLUMNS] + head.columns[FIRST_COLUMNS:][-LAST_COLUMNS:]
    parts = {part: name for name in reversed(names) if (part := part_of(name))}
    named = [name for word in TIME_NAMES for name in names if without_unit(name) == word]
    for name in [*named, *names]:
        if plain(name) not in map(plain, ID_NAMES) and holds_dates(head[name]) and not is_clock_text(head[name]):
            return [name, *_clock_columns(head, name, names, parts)]
    if "year" in parts:
        return _calendar_columns(parts)
    return [*named, *parts.values()][:1] if by_name else []


def _calendar_columns(parts: dict[str, str]) -> list[str]:
    """The columns of a year, a month and so on that make one time together."""
    unused = set()
    if "month" in parts:
        unused.add("quarter")
    if "day" not in parts:
        unused |= {"hour", "minute"}
    if "hour" not in parts:  # `min` is then the day's lowest value.
        unused.add("minute")
    return [parts[part] for part in TIME_PARTS if part in parts and part not in unused]


def _clock_columns(head: pl.DataFrame, date: str, names: list[str], parts: dict[str, str]) -> list[str]:
    """The columns that give the time of day, if the column `date` needs any."""
    dates = head[date].head(CLOCK_SAMPLE)
    if 2 < dates.count() == dates.drop_nulls().n_unique():
        return []
    text = dates.cast(pl.String).str.strip_chars()
    has_clock = text.str.contains(r"[ T:_]\d\d?[:.]\d\d|\d{10}|:\d\d$").any()
    if has_clock and not text.str.contains(r" 0?0:00(:00)?(\.0+)?$").all():  # Midnight throughout says nothing.
        return []
    for name in names:
        word = without_unit(name)
        if name == date or word not in CLOCK_NAMES:
            continue
        counts_hours = (part_of(name) == "hour" or word == "시간") and dates.n_unique() < len(dates)
        if counts_hours and "minute" in parts:
            return [name, parts["minute"]]
        if counts_hours or is_clock_text(head[name].head(CLOCK_SAMPLE)):
            return [name]
    beside = names[names.index(date) + 1 :][:1]  # Under any name, such as "From", if it tells a day's rows apart.
    return [name for name in beside if dates.n_unique() < len(dates) and is_clock_text(head[name].head(CLOCK_SAMPLE))]


def time_columns(tables: Sequence[Table], given: list[str]) -> list[str]:
    table = tables[0]
    if table.time:
        return list(table.time)
    found = given or find_time(table.head)
    if len(given) == 1 and given[0] in table.head.columns and (both := find_time(table.head))[:1] == given:
        found = both  # A date that was named alone still needs the clock time beside it.
    if not found:
        raise NightcastError(
            f"Cannot tell which column of {table.name} gives the time; name it with `time`, as in --time Date. "
            f"The columns are {listed(table.head.columns, 20)}."
        )
    return found
