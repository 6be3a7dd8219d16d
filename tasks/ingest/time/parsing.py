"""Reads the distinct cells of a table's time columns, all together, as times."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.schemas import as_text
from nightcast.tasks.ingest.column_names import without_unit
from nightcast.tasks.ingest.time.date_text import by_pattern, from_text
from nightcast.tasks.ingest.time.month_names import month_number
from nightcast.tasks.ingest.time.parsed import (
    DAY,
    HOUR,
    SECOND,
    ParsedTimes,
    TimeStyle,
    dates_of,
    from_datetimes,
    run_to_24,
)

COUNTS = {"integer": "steps", "excel": "a spreadsheet's day numbers", "unix": "Unix time"}
EXCEL_EPOCH = 25_569  # A spreadsheet's number for 1970-01-01.
EXCEL_DAYS = (25_000, 60_000)  # From 1968 to 2064.
UNIX_SECONDS = (3e8, 3e10)  # From 1979 to 2920. Larger numbers count smaller units.
FIRST_COMPACT_DATE = 160_000  # 160001 is January 1600.
COMPACT_SAMPLE, COMPACT_SHARE = 1000, 0.9  # Numbers are compact dates if this share of so many are.
MAX_STEP = 1e15  # A float holds every whole number up to here.
TIME_PARTS = {
    "year": ("year", "yr", "yyyy", "년", "연도", "년도"),
    "quarter": ("quarter", "qtr", "분기"),
    "month": ("month", "mon", "mo", "mm", "월"),
    "week": ("week", "wk", "주"),
    "day": ("day", "dd", "일"),
    "hour": ("hour", "hr", "hh", "시"),
    "minute": ("minute", "min", "분"),
}


def part_of(name: str) -> str | None:
    return next((part for part, names in TIME_PARTS.items() if without_unit(name) in names), None)


def parse_times(cells: pl.DataFrame, style: TimeStyle) -> ParsedTimes:
    """One column of times, a date with its clock time, or columns such as year, month, day and hour."""
    if cells.width == 1:
        return _one_column(cells.to_series(), style)
    parts = {"hour" if column.dtype == pl.Duration else part_of(column.name): column for column in cells}
    if style.pattern and style.pattern not in COUNTS:
        return _one_column(pl.select(pl.concat_str([as_text(c) for c in cells], separator=" ")).to_series(), style)
    if None not in parts and "year" in parts and len(parts) == cells.width:
        return _from_parts({str(part): column for part, column in parts.items()})
    numbers = [column for column in map(whole_numbers, cells) if column is not None]
    if 2 < cells.width == len(numbers) <= 5 and numbers[0].is_between(1000, 2999).all():
        return _from_parts(dict(zip(("year", "month", "day", "hour", "minute"), cells, strict=False)))
    date, *clocks = sorted(cells, key=_is_clock)
    parsed = _one_column(date, style)
    if parsed.integer or len(clocks) > 2 or not all(map(_is_clock, clocks)):
        raise NightcastError(
            f"Cannot make one time of the columns {listed(cells.columns)}. Give a date and its clock time, "
            "or year, month, day and hour, or set `time_format`."
        )
    shifts = [_clock(column, 60 * SECOND if index else HOUR) for index, column in enumerate(clocks)]
    shift = sum(column.fill_null(0).to_numpy() for column in shifts) - parsed.wall % DAY
    known = parsed.known & np.all([column.is_not_null().to_numpy() for column in shifts], axis=0)
    hours_end = clocks[0].dtype != pl.Duration and run_to_24(sum(shifts[1:], shifts[0]))
    return ParsedTimes(parsed.wall + shift, known, day_first=parsed.day_first, hours_end=hours_end)


def whole_numbers(column: pl.Series) -> pl.Series | None:
    """The column as integers, if most of its cells are."""
    if column.dtype.is_integer():
        return column.cast(pl.Int64, strict=False)
    if column.dtype.is_temporal():
        return None
    numbers = as_text(column).str.strip_chars().str.strip_suffix(".0").cast(pl.Int64, strict=False)
    return numbers if 2 * numbers.count() > column.count() else None


def _clock(column: pl.Series, unit: int = HOUR) -> pl.Series:
    """Microseconds after midnight, from clock times or from counts of `unit`."""
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds()
    if (numbers := whole_numbers(column)) is not None:
        if unit == HOUR and (numbers > 99).any():  # As in 1830.
            numbers, unit = numbers // 100 * 60 + numbers % 100, 60 * SECOND
        return numbers.set((numbers < 0) | (numbers > DAY // unit), None) * unit
    text = as_text(column).str.strip_chars().str.replace(r"^(1899-12-3[01]|1900-01-01|1970-01-01) ", "")
    text = text.str.replace(r"^(\d\d?(?:[:.h]\d\d){0,2})\s*(?:[-–~]|to)\s*\d\d?(?:[:.h]\d\d){0,2}$", "$1")
    text = text.set(
        ~text.str.contains(r"^(오[전후] ?)?\d\d?(([:.h]\d\d){1,2}(\.\d+)?|시)? ?(?i:[ap]\.?m\.?)?$").fill_null(False),
        None,
    )
    parsed = from_text("1970-01-01 " + text, TimeStyle())
    return pl.Series(parsed.wall).set(pl.Series(~parsed.known), None)


def _is_clock(column: pl.Series) -> bool:
    return (
        column.dtype == pl.Duration
        or 2 * _clock(column, 60 * SECOND).count() > column.count()
        or 2 * _clock(column).count() > column.count()
    )


def is_clock_text(column: pl.Series) -> bool:
    """Whether a column holds clock times such as 18:00, rather than plain numbers."""
    return column.dtype == pl.Time or (
        column.dtype == pl.String and whole_numbers(column) is None and _is_clock(column)
    )


def _from_parts(parts: dict[str, pl.Series]) -> ParsedTimes:
    def number(part: str, default: int) -> pl.Series:
        if part not in parts:
            return pl.repeat(default, len(parts["year"]), dtype=pl.Int64, eager=True)
        text = as_text(parts[part]).str.strip_chars().str.to_lowercase()
        if part == "month":
            text = month_number(text).cast(pl.String).fill_null(text)
        return text.str.strip_prefix("q").str.strip_suffix(".0").cast(pl.Int64, strict=False)

    if "week" in parts and "day" not in parts:
        weeks = number("year", 0).cast(pl.String) + "-" + number("week", 1).cast(pl.String) + "-1"
        return from_datetimes(weeks.str.to_date("%G-%V-%u", strict=False))
    month = number("month", 1) if "month" in parts else number("quarter", 1) * 3 - 2
    clock = number("minute", 0) * 60 * SECOND + (_clock(parts["hour"]) if "hour" in parts else 0)
    times = dates_of(number("year", 0), month, number("day", 1)) + clock.cast(pl.Duration("us"))
    return replace(from_datetimes(times), hours_end=run_to_24(clock))


def _one_column(column: pl.Series, style: TimeStyle) -> ParsedTimes:
    if column.dtype in (pl.Date, pl.Datetime):
        return from_datetimes(column)
    if style.pattern not in (None, *COUNTS):
        return by_pattern(as_text(column).str.strip_chars(), str(style.pattern))
    numbers = column if column.dtype.is_numeric() else as_text(column).str.strip_chars()
    numbers = numbers.cast(pl.Float64, strict=False)
    numbers = numbers.set(~numbers.is_finite().fill_null(True), None)
    if style.pattern:
        return _from_numbers(numbers, style.pattern)
    if 2 * numbers.count() <= column.count():
        return from_text(as_text(column), style)
    low, high, whole = numbers.min(), numbers.max(), (numbers % 1 == 0).all()
    assert isinstance(low, float) and isinstance(high, float)
    if whole and part_of(column.name) == "year" and low >= 1 and high <= 9999:
        return _from_parts({"year": numbers})
    if high > FIRST_COMPACT_DATE and _are_compact_dates(numbers, style):
        return from_text(as_text(numbers.cast(pl.Int64, strict=False)), style)
    if not whole and column.dtype == pl.String and column.str.contains(r"^\s*\d{4}\.\d\d\s*$").all():
        return from_text(column, style)  # 2024.10 is a month.
    name = column.name.lower()
    may_be_days = re.search("date|day|일", name) or not whole or (style.saved and name not in ("step", "t", "index"))
    if may_be_days and low >= EXCEL_DAYS[0] and high < EXCEL_DAYS[1]:
        return _from_numbers(numbers, "excel")
    return _from_numbers(numbers, "unix" if low >= UNIX_SECONDS[0] else "integer")


def _are_compact_dates(numbers: pl.Series, style: TimeStyle) -> bool:
    return bool(from_text(as_text(numbers.drop_nulls().head(COMPACT_SAMPLE)), style).known.mean() > COMPACT_SHARE)


def _from_numbers(numbers: pl.Series, kind: str) -> ParsedTimes:
    if kind == "integer":
        steps = numbers.set(((numbers % 1 != 0) | (numbers.abs() > MAX_STEP)).fill_null(False), None).cast(pl.Int64)
        return ParsedTimes(steps.fill_null(0).to_numpy(), steps.is_not_null().to_numpy(), integer=True)
    if kind == "excel":
        seconds = ((numbers - EXCEL_EPOCH) * 86_400).round()
    else:
        seconds = numbers / next(
            (unit for unit in (1, 1e3, 1e6) if (numbers.abs() < UNIX_SECONDS[1] * unit).all()), 1e9
        )
    times = (seconds * SECOND).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    return replace(from_datetimes(times.dt.replace_time_zone("UTC") if kind == "unix" else times), counted=COUNTS[kind])
