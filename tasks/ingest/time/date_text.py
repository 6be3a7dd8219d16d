"""Times written as text. The whole column decides what one cell leaves open, and hour 24 is the next midnight."""

import re
from dataclasses import replace
from datetime import datetime

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.time.date_order import is_day_first, refuse_year_first
from nightcast.tasks.ingest.time.parsed import DAY, SECOND, ParsedTimes, TimeStyle, dates_of, from_datetimes

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WORDED = rf"(?i:.{{0,16}}?(?:\b|\d)(?:{'|'.join(MONTHS)})[a-z]{{0,6}}[-. ,/]*\d\d?.*)"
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
_DATE_SHAPES = (
    r"\d{1,4}[-/년年]\s*\d\d?[-/월月]\s*\d",
    r"\d{1,4}\.\s*\d\d?\.\s*\d",
    r"\d{4}\s*(?:[-/M년年]\s*\d\d?[월月]?|[-/ ]?[Qq][1-4]|-?W\d\d| \[YR\d{4}\]|년)$",
    r"(?:\d\d?[-/]|[Qq][1-4][-/ ]?)\d{4}$",
    r"\d{8}[T _]\d",
    _WORDED + "$",
)
LOOKS_LIKE_DATE = f"^(?:{'|'.join(_DATE_SHAPES)})"


def by_pattern(text: pl.Series, pattern: str) -> ParsedTimes:
    if "%H" in pattern and "%M" not in pattern:  # Polars takes no hour without its minutes.
        text, pattern = text + " 00", pattern + " %M"
    try:
        return from_datetimes(text.str.to_datetime(pattern, time_unit="us", strict=False))
    except pl.exceptions.PolarsError as error:
        raise NightcastError(f"Cannot use the `time_format` {pattern!r}: {str(error).splitlines()[0]}") from None


def _from_words(text: str) -> str | None:
    from dateutil import parser

    try:
        if re.fullmatch(r"\d{4}-?W\d\d", text):
            return parser.isoparse(text).isoformat()
        if month := re.fullmatch(r"([A-Za-z]+)[- ](\d\d)", text):  # Jan-20 is a month, as spreadsheets write one.
            text = f"{month[1]} {datetime.strptime(month[2], '%y').year}"
        time = parser.parse(text, default=datetime(4, 1, 1), tzinfos=lambda name, offset: offset)
    except (ValueError, OverflowError):
        return None
    return time.isoformat() if time.year != 4 else None


def from_text(text: pl.Series, style: TimeStyle) -> ParsedTimes:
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
        return from_datetimes(iso)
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
    dates, day_first = dates_of(a, b, c), None
    if not (year_first | a.is_null()).all():
        orders = {
            first: dates.zip_with(year_first, dates_of(year, *((b, a) if first else (a, b)))) for first in (True, False)
        }
        if short.filter(~year_first).all() and style.day_first is None:
            refuse_year_first(text, dates_of(a + 2000, b, c), orders)
        day_first = is_day_first(text, orders, style)
        dates = orders[day_first]
    parsed = replace(from_datetimes(dates + clock), day_first=day_first)
    if cells["offset"].count() == 0:
        return parsed
    if (bare := (cells["offset"].is_null().to_numpy() & parsed.known)).any():
        raise NightcastError(
            f"Some times give their offset from UTC and {text.filter(bare)[0]!r} does not; write all alike."
        )
    offset = cells["offset"].str.extract_groups(r"([+-])(\d\d):?(\d\d)?").struct.unnest()
    sign, hours, minutes = offset.get_columns()
    shift = ((sign + "1").cast(pl.Int64) * (hours.cast(pl.Int64) * 60 + minutes.cast(pl.Int64).fill_null(0))).fill_null(
        0
    )
    return replace(parsed, instant=parsed.wall - shift.to_numpy() * 60 * SECOND)
