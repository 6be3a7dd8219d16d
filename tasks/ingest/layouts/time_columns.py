"""Finds where a table keeps its times: in its header, or in one or more columns."""

from collections.abc import Sequence

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.tasks.ingest.column_names import plain, without_unit
from nightcast.tasks.ingest.files.headers import repeated_name
from nightcast.tasks.ingest.layouts.named_columns import ID_NAMES, TIME_NAMES
from nightcast.tasks.ingest.table import Table, as_text
from nightcast.tasks.ingest.time.date_text import LOOKS_LIKE_DATE
from nightcast.tasks.ingest.time.parsing import TIME_PARTS, is_clock_text, part_of


def time_headers(table: Table) -> list[str]:
    """The columns that are named for times, if the table has a column per time."""
    names = table.head.columns
    if table.layout or sum(name[:1].isdigit() or name[-1:].isdigit() for name in names) < 2:
        return []
    cells = pl.Series([repeated_name(name).strip() for name in names])
    dated = cells.str.contains(LOOKS_LIKE_DATE) | cells.str.contains(r"^(1[6-9]|2[0-2])\d\d(\d\d){0,3}$")
    counted = cells.str.contains(r"^(?:[dFt]_?)?\d+$")
    chosen = counted if counted.sum() > dated.sum() else dated
    others = table.head[[name for name, is_time in zip(names, chosen, strict=True) if not is_time]]
    if chosen.sum() < 2 or (chosen is counted and chosen.sum() <= others.width):
        return []
    if cells.filter(chosen).str.contains(r"^\w+$").all() and (find_time(others, by_name=chosen is counted) or []):
        return []  # Series that are named by numbers, beside a time column.
    return [name for name, is_time in zip(names, chosen, strict=True) if is_time]


def _holds_dates(column: pl.Series) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    if column.dtype.is_nested() or column.dtype.is_temporal() or not len(cells := column.drop_nulls().head(50)):
        return False
    compact = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d(\d\d){0,2})?$"
    cells = as_text(cells).str.strip_chars(" \t'\"")
    return 2 * (cells.str.contains(LOOKS_LIKE_DATE) | cells.str.contains(compact)).sum() > len(cells)


def find_time(head: pl.DataFrame, by_name: bool = True) -> list[str]:
    """The column or columns that give the time, or none."""
    names = head.columns[:200] + head.columns[200:][-5:]
    parts = {part_of(name): name for name in reversed(names)}
    named = [name for word in TIME_NAMES for name in names if without_unit(name) == word]
    dated = (name for name in [*named, *names] if plain(name) not in map(plain, ID_NAMES) and _holds_dates(head[name]))
    date = next((name for name in dated if not is_clock_text(head[name])), None)
    if date is None:
        whole = [parts[part] for part in TIME_PARTS if part in parts and (part != "quarter" or "month" not in parts)]
        if "year" in parts:
            return whole if "day" in parts else [name for name in whole if part_of(name) not in ("hour", "minute")]
        return (named + [name for part, name in parts.items() if part])[:1] if by_name else []
    column = head[date].head(500)
    if 2 < column.count() == column.drop_nulls().n_unique():
        return [date]
    text = column.cast(pl.String).str.strip_chars()
    if (
        text.str.contains(r"[ T:_]\d\d?[:.]\d\d|\d{10}|:\d\d$").any()
        and not text.str.contains(r" 0?0:00(:00)?(\.0+)?$").all()
    ):
        return [date]
    for name in names:
        word = without_unit(name)
        if name != date and word in (
            "time",
            "time local",
            "시간",
            "시각",
            "zeit",
            "uhrzeit",
            "heure",
            "hora",
            *TIME_PARTS["hour"],
        ):
            counts_hours = (part_of(name) == "hour" or word == "시간") and column.n_unique() < len(column)
            if is_clock_text(head[name].head(500)) or counts_hours:
                return [date, name, *([parts["minute"]] if counts_hours and "minute" in parts else [])]
    return [date]


def time_columns(tables: Sequence[Table], given: list[str]) -> list[str]:
    table = tables[0]
    found = given or find_time(table.head)
    if len(given) == 1 and given[0] in table.head.columns and (both := find_time(table.head))[:1] == given:
        found = both  # A date that was named alone still needs the clock time beside it.
    if not found:
        raise NightcastError(
            f"Cannot tell which column of {table.name} gives the time; name it with `time`, as in --time Date. "
            f"The columns are {listed(table.head.columns, 20)}."
        )
    return found
