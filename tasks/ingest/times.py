"""Reads the distinct cells of a table's time columns, all together, as times."""

import re
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.table import as_text, listed, without_unit

SECOND = 1_000_000
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
PARTS = {
    "year": ("year", "yr", "yyyy", "년", "연도", "년도"),
    "quarter": ("quarter", "qtr", "분기"),
    "month": ("month", "mon", "mo", "mm", "월"),
    "day": ("day", "dd", "일"),
    "hour": ("hour", "hr", "hh", "시"),
    "minute": ("minute", "min", "분"),
}
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WORDED = rf"(?i:.{{0,16}}?(?:\b|\d)(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}[-. ,/]*\d\d?.*)"
_CLOCK = (
    r"(?:(?:[T_:,]|\s)\s*(?P<early>오전|오후)?\s*(?P<hour>\d\d?)(?:시|(?:[:.h-]|시\s*)?(?P<minute>\d\d)분?"
    r"(?:[:.-]?(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?\s*(?P<half>(?i:[ap])\.?(?i:m)\.?)?"
    r"\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?)?$"
)
_DATE = r"^(?P<a>\d{1,4})[-/.년年]\s*(?P<b>\d\d?)[-/.월月]\s*(?P<c>\d{1,4})[.일日]?" + _CLOCK
_COMPACT = r"^(1[6-9]\d\d|2[0-2]\d\d)(0[1-9]|1[0-2])"
_REWRITES = (
    (_COMPACT + "$", "$1-$2-01"),
    (_COMPACT + r"([0-3]\d)$", "$1-$2-$3"),
    (_COMPACT + r"([0-3]\d)[T _]?([0-2]\d)", "$1-$2-$3 $4"),
    (r"^(\d{4})\s*[-/.M년年]\s*(\d\d?)[.월月]?$", "$1-$2-01"),
    (r"^(\d\d?)[-/](\d{4})$", "$2-$1-01"),
    (r"^(?i:q)([1-4])[-/ ]?(\d{4})$", "${2}Q$1"),
    *((rf"^(\d{{4}})[-/ ]?(?i:q){quarter + 1}$", f"$1-{3 * quarter + 1}-01") for quarter in range(4)),
    (r"^(\d{4})(?: \[YR\d{4}\]|년)$", "$1-01-01"),
)
LOOKS_LIKE_DATE = (
    rf"^(?:\d{{1,4}}[-/년年]\s*\d\d?[-/월月]\s*\d|\d{{1,4}}\.\s*\d\d?\.\s*\d|\d{{4}}\s*(?:[-/M년年]\s*\d\d?[월月]?|[-/ ]?[Qq][1-4]|-?W\d\d| \[YR\d{{4}}\]|년)$"
    rf"|\d\d?[-/]\d{{4}}$|[Qq][1-4][-/ ]?\d{{4}}$|\d{{8}}[T _]\d|{_WORDED}$)"
)


@dataclass(frozen=True)
class Stamps:
    """A time per cell, in microseconds on the wall clock, or as given if `integer`."""

    wall: np.ndarray
    known: np.ndarray
    integer: bool = False
    instant: np.ndarray | None = None  # In UTC, if the cells say how their clock relates to it.
    zone: str | None = None
    day_first: bool | None = None

    def label(self, wall: int) -> str:
        text = str(wall) if self.integer else str(np.datetime64(int(wall) // SECOND, "s"))
        return text.replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class Style:
    """What the user, or else an earlier reading, says of how times are written."""

    pattern: str | None = None
    day_first: bool | None = None
    hint: bool | None = None


def part_of(name: str) -> str | None:
    return next((part for part, names in PARTS.items() if without_unit(name) in names), None)


def _stamps(times: pl.Series) -> Stamps:
    known, zone = times.is_not_null().to_numpy(), getattr(times.dtype, "time_zone", None)
    times = times.cast(pl.Datetime("us", zone))

    def micros(column: pl.Series) -> np.ndarray:
        values = column.to_physical().fill_null(0).to_numpy()
        nearest = (values + SECOND // 2) // SECOND * SECOND  # Spreadsheets store times as inexact fractions of a day.
        return np.where(np.abs(values - nearest) <= 5000, nearest, values)

    if zone:
        return Stamps(micros(times.dt.replace_time_zone(None)), known, instant=micros(times), zone=zone)
    return Stamps(micros(times), known)


def parse_times(cells: pl.DataFrame, style: Style) -> Stamps:
    """One column of times, a date with its clock time, or columns such as year, month, day and hour."""
    if cells.width == 1:
        return _one_column(cells.to_series(), style)
    parts = {part_of(column.name): column for column in cells}
    if style.pattern and style.pattern not in ("excel", "unix", "integer"):
        return _one_column(pl.select(pl.concat_str([as_text(c) for c in cells], separator=" ")).to_series(), style)
    if None not in parts and "year" in parts and len(parts) == cells.width:
        return _from_parts({str(part): column for part, column in parts.items()})
    if cells.width > 2 and all(_whole_numbers(column) is not None for column in cells) and cells.width <= 5:
        if (first := _whole_numbers(cells.to_series())) is not None and first.is_between(1000, 2999).all():
            return _from_parts(dict(zip(("year", "month", "day", "hour", "minute"), cells, strict=False)))
    date, *clocks = sorted(cells, key=_is_clock)
    stamps = _one_column(date, style)
    if stamps.integer or len(clocks) > 2 or not all(map(_is_clock, clocks)):
        raise NightcastError(
            f"Cannot make one time of the columns {listed(cells.columns)}. Give a date and its clock time, "
            "or year, month, day and hour, or set `time_format`."
        )
    shifts = [_clock(column, 60 * SECOND if index else HOUR) for index, column in enumerate(clocks)]
    shift = sum(column.fill_null(0).to_numpy() for column in shifts) - stamps.wall % DAY
    known = stamps.known & np.all([column.is_not_null().to_numpy() for column in shifts], axis=0)
    return Stamps(stamps.wall + shift, known, day_first=stamps.day_first)


def _whole_numbers(column: pl.Series) -> pl.Series | None:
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
    if (numbers := _whole_numbers(column)) is not None:
        if unit == HOUR and (numbers > 99).any():  # As in 1830.
            numbers, unit = numbers // 100 * 60 + numbers % 100, 60 * SECOND
        return numbers.set((numbers < 0) | (numbers > DAY // unit), None) * unit
    text = as_text(column).str.strip_chars().str.replace(r"^(1899-12-3[01]|1900-01-01|1970-01-01) ", "")
    text = text.set(
        ~text.str.contains(r"^(오[전후] ?)?\d\d?(([:.h]\d\d){1,2}(\.\d+)?|시)? ?(?i:[ap]\.?m\.?)?$").fill_null(False),
        None,
    )
    stamps = _from_text("1970-01-01 " + text, Style())
    return pl.Series(stamps.wall).set(pl.Series(~stamps.known), None)


def _is_clock(column: pl.Series) -> bool:
    return 2 * _clock(column, 60 * SECOND).count() > column.count() or 2 * _clock(column).count() > column.count()


def is_clock_text(column: pl.Series) -> bool:
    """Whether a column holds clock times such as 18:00, rather than plain numbers."""
    return column.dtype == pl.Time or (
        column.dtype == pl.String and _whole_numbers(column) is None and _is_clock(column)
    )


def _dates(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
    text = year.cast(pl.String).str.zfill(4) + "-" + month.cast(pl.String) + "-" + day.cast(pl.String)
    return text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))


def _from_parts(parts: dict[str, pl.Series]) -> Stamps:
    def number(part: str, default: int) -> pl.Series:
        if part not in parts:
            return pl.repeat(default, len(parts["year"]), dtype=pl.Int64, eager=True)
        text = as_text(parts[part]).str.strip_chars().str.to_lowercase()
        text = text.str.slice(0, 3).replace(_MONTHS, [str(n + 1) for n in range(12)]) if part == "month" else text
        return text.str.strip_prefix("q").str.strip_suffix(".0").cast(pl.Int64, strict=False)

    month = number("month", 1) if "month" in parts else number("quarter", 1) * 3 - 2
    clock = number("minute", 0) * 60 * SECOND + (_clock(parts["hour"]) if "hour" in parts else 0)
    return _stamps(_dates(number("year", 0), month, number("day", 1)) + clock.cast(pl.Duration("us")))


def _one_column(column: pl.Series, style: Style) -> Stamps:
    if column.dtype in (pl.Date, pl.Datetime):
        return _stamps(column)
    pattern, numbers = style.pattern, _whole_numbers(column)
    if pattern not in (None, "integer", "excel", "unix"):
        return _by_pattern(as_text(column).str.strip_chars(), str(pattern))
    if numbers is None and pattern is None and not column.dtype.is_float():
        reals = as_text(column).cast(pl.Float64, strict=False)
        if not (2 * reals.count() > column.count() and reals.is_between(20_000, 70_000).all()):
            return _from_text(as_text(column), style)
    reals = (
        as_text(column).str.strip_chars().cast(pl.Float64, strict=False)
        if numbers is None or pattern or column.dtype == pl.String
        else column.cast(pl.Float64)
    )
    reals = reals.set(~reals.is_finite().fill_null(True), None)
    if pattern is None and numbers is not None:
        if part_of(column.name) == "year" and numbers.is_between(1, 9999).all():
            return _from_parts({"year": numbers})
        if (
            (numbers >= 160_001).any()
            and 10 * (dated := _from_text(numbers.cast(pl.String), style)).known.sum() > 9 * numbers.count() - 10
            and dated.known.any()
        ):
            return dated
    if pattern is None:
        named = re.search("date|day|일", column.name.lower()) or numbers is None
        if reals.is_between(20_000, 70_000).all() and named:
            pattern = "excel"
        elif (reals >= 3e8).all():
            pattern = "unix"
    if pattern == "excel":
        seconds = ((reals - 25_569) * 86_400).round()
    elif pattern == "unix":
        seconds = reals / next(unit for unit in (1, 1e3, 1e6, 1e9, np.inf) if not (reals.abs() / unit >= 3e10).any())
    else:
        numbers = reals.set((reals % 1 != 0).fill_null(False) | (reals.abs() > 1e15).fill_null(False), None).cast(
            pl.Int64
        )
        return Stamps(numbers.fill_null(0).to_numpy(), numbers.is_not_null().to_numpy(), integer=True)
    times = (seconds * SECOND).round().cast(pl.Int64, strict=False).cast(pl.Datetime("us"))
    return _stamps(times.dt.replace_time_zone("UTC") if pattern == "unix" else times)


def _by_pattern(text: pl.Series, pattern: str) -> Stamps:
    if "%H" in pattern and "%M" not in pattern:  # Polars takes no hour without its minutes.
        text, pattern = text + " 00", pattern + " %M"
    try:
        return _stamps(text.str.to_datetime(pattern, time_unit="us", strict=False))
    except pl.exceptions.PolarsError as error:
        raise NightcastError(f"Cannot use the `time_format` {pattern!r}: {str(error).splitlines()[0]}") from None


def _from_words(text: str) -> str | None:
    from dateutil import parser

    try:
        if re.fullmatch(r"\d{4}-?W\d\d", text):
            return parser.isoparse(text).isoformat()
        text = re.sub(r"^([A-Za-z]+)[- ](\d\d)$", r"\1 '\2", text)  # Jan-20 is a month, as spreadsheets write one.
        time = parser.parse(text, default=datetime(4, 1, 1), tzinfos=lambda name, offset: offset)
    except (ValueError, OverflowError):
        return None
    return time.isoformat() if time.year != 4 else None


def _from_text(text: pl.Series, style: Style) -> Stamps:
    text = text.str.strip_chars(" \t'\"\xa0")
    if not text.str.contains(r"^\d{4}-\d\d-\d\d").all():
        for pattern, replacement in _REWRITES:
            text = text.str.replace(pattern, replacement)
        worded = text.str.contains(rf"^(?:{_WORDED}|\d{{4}}-?W\d\d)$").arg_true()
        if len(worded):
            text = text.scatter(worded, pl.Series([_from_words(cell) for cell in text[worded]], dtype=pl.String))
    elif (
        iso := text.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
    ).count() == text.count():
        return _stamps(iso)
    cells = text.str.extract_groups(_DATE).struct.unnest()
    a, b, c, hour, minute, second = (
        cells[name].cast(pl.Int64, strict=False) for name in ("a", "b", "c", "hour", "minute", "second")
    )
    half = (
        cells["half"].str.slice(0, 1).str.to_lowercase().fill_null(cells["early"].replace({"오전": "a", "오후": "p"}))
    )
    hour, minute, second = (
        (hour % 12 + 12 * (half == "p").cast(pl.Int64)).fill_null(hour).fill_null(0),
        minute.fill_null(0),
        second.fill_null(0),
    )
    fraction = (cells["fraction"].str.replace(",", ".").cast(pl.Float64) * SECOND).round().cast(pl.Int64).fill_null(0)
    clock = (hour * 3600 + minute * 60 + second) * SECOND + fraction
    clock = clock.set((clock > DAY) | (minute > 59) | (second > 59), None).cast(pl.Duration("us"))
    year_first = (cells["a"].str.len_bytes() > 2).fill_null(False)
    short = cells["c"].str.len_bytes() == 2
    year = c.zip_with(~short.fill_null(False), c + 1900 + 100 * (c < 69).cast(pl.Int64))
    year = year.set((cells["c"].str.len_bytes() % 2 == 1).fill_null(False), None)
    dates, day_first = _dates(a, b, c), None
    if not (year_first | a.is_null()).all():
        orders = {
            first: dates.zip_with(year_first, _dates(year, *((b, a) if first else (a, b)))) for first in (True, False)
        }
        if short.filter(~year_first).all() and style.day_first is None:
            _refuse_year_first(text, _dates(a + 2000, b, c), orders)
        day_first = _day_first(text, orders, style)
        dates = orders[day_first]
    stamps = replace(_stamps(dates + clock), day_first=day_first)
    if cells["offset"].count() == 0:
        return stamps
    if (bare := (cells["offset"].is_null().to_numpy() & stamps.known)).any():
        raise NightcastError(
            f"Some times give their offset from UTC and {text.filter(bare)[0]!r} does not; write all alike."
        )
    offset = cells["offset"].str.extract_groups(r"([+-])(\d\d):?(\d\d)?").struct.unnest()
    sign, hours, minutes = offset.get_columns()
    shift = ((sign + "1").cast(pl.Int64) * (hours.cast(pl.Int64) * 60 + minutes.cast(pl.Int64).fill_null(0))).fill_null(
        0
    )
    return replace(stamps, instant=stamps.wall - shift.to_numpy() * 60 * SECOND)


def _unevenness(dates: pl.Series) -> int:
    """The number of different gaps between dates, with the lengths of months and years counted as one."""
    gaps = dates.drop_nulls().unique().sort().diff().drop_nulls().dt.total_days()
    return (gaps / 30.44).round().zip_with(gaps >= 28, -gaps.cast(pl.Float64)).n_unique()


def _refuse_year_first(text: pl.Series, dates: pl.Series, orders: dict[bool, pl.Series]) -> None:
    """24-01-31 is also a day of 2031, so a column of such dates would read without complaint."""
    rivals = [_unevenness(order) for order in orders.values() if order.count() >= dates.count()]
    span = (dates.drop_nulls().dt.year().n_unique(), orders[True].drop_nulls().dt.year().n_unique())
    if (
        all(order.count() <= dates.count() for order in orders.values())
        and span[0] < span[1]
        and _unevenness(dates) <= min(rivals, default=10**9)
    ):
        raise NightcastError(
            f"The date {text.drop_nulls()[0]!r} may begin with its year. Set `time_format`, as in --time-format %y-%m-%d, "
            "or else --day-first or --no-day-first."
        )


def _day_first(text: pl.Series, orders: dict[bool, pl.Series], style: Style) -> bool:
    """The order under which the whole column makes sense."""
    if style.day_first is not None:
        return style.day_first
    days, months = orders[True], orders[False]
    if days.count() != months.count():
        return days.count() > months.count()
    if style.hint is not None:
        return style.hint
    differ = (days != months).fill_null(False)
    if not differ.any() or text.filter(differ).str.contains(r"^\d+\.").all():  # Nobody writes month.day.year.
        return True
    if (_unevenness(days) == 1) != (_unevenness(months) == 1) and days.n_unique() > 12:
        return _unevenness(days) == 1
    first = differ.arg_true()[0]
    raise NightcastError(
        f"The date {text[first]!r} may be {days[first]:%d %B %Y} or {months[first]:%d %B %Y}, and no other date "
        "settles it. Set `day_first`, with --day-first or --no-day-first."
    )
