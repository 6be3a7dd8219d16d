"""Times written as text. The whole column decides what one cell leaves open, and hour 24 is the next midnight."""

import re
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.column_names import YEAR
from nightcast.tasks.ingest.time.date_order import is_day_first, refuse_year_first
from nightcast.tasks.ingest.time.parsed import DAY, SECOND, ParsedTimes, TimeStyle, dates_of, from_datetimes, run_to_24

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CENTURY_PIVOT = 69  # Two-digit years from this one on are of the 1900s, as for strptime.
_NO_YEAR = 4  # Shows that a text gave none. It is a leap year, so that 29 February parses.
_WORDED = rf"(?i:.{{0,16}}?(?:\b|\d)(?:{'|'.join(MONTHS)})[a-z]{{0,6}}[-. ,/]*\d\d?.*)"
_CLOCK = (
    r"(?:(?:[T_:,]|\s)\s*(?P<early>오전|오후)?\s*(?P<hour>\d\d?)(?:시|(?:[:.h-]|시\s*)?(?P<minute>\d\d)분?"
    r"(?:[:.-]?(?P<second>\d\d)(?P<fraction>[.,]\d+)?)?)?\s*(?P<half>(?i:[ap])\.?(?i:m)\.?)?"
    r"\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?)?$"
)
_DATE = r"^(?P<a>\d{1,4})[-/.년年]\s*(?P<b>\d\d?)[-/.월月]\s*(?P<c>\d{1,4})[.일日]?" + _CLOCK
_COMPACT = rf"^({YEAR})(0[1-9]|1[0-2])"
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
_INTERVALS = (
    r"^(.*\d.{5,}?)\s+(?:[-–~]|to|bis)\s+.*\d.*$",
    r"^(\d{4}-\d\d-\d\d[^/~]*?)\s*[/~]\s*(?:\d{4}-|P).*$",
    r"^(.*[ T]\d\d?:\d\d)\s*[–~]\s*\d\d?:\d\d$",
)
_LONGER_THAN_A_DAY = {
    "1y": r"^\d{4}(?: \[YR\d{4}\]|년)?$",
    "1q": r"(?i)q[1-4]",
    "1mo": r"^(?:\d{6}|\d{4}\s*[-/.M년年]\s*\d\d?[.월月]?|\d\d?[-/]\d{4}|[A-Za-z]+[-., ]+\d+|\d{4}[- ][A-Za-z]+)$",
    "1w": r"W\d\d$",
}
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
        time = parser.parse(text, default=datetime(_NO_YEAR, 1, 1), tzinfos=lambda name, offset: offset)
    except (ValueError, OverflowError):
        return None
    return time.isoformat() if time.year != _NO_YEAR else None


def lengths_of(dates: pl.Series) -> pl.Series:
    """Whether each names a year, a quarter, a month, a week or a day, as Polars writes those durations."""
    text = dates.str.strip_chars()
    longer = [pl.when(text.str.contains(pattern)).then(pl.lit(one)) for one, pattern in _LONGER_THAN_A_DAY.items()]
    return pl.select(pl.coalesce(*longer, pl.lit("1d"))).to_series()


def interval_starts(text: pl.Series) -> pl.Series:
    """An interval's time is its start. The first cells show whether there are any."""
    sample = text.drop_nulls().head(20)
    for pattern in _INTERVALS:
        if sample.str.contains(pattern).any():
            return text.str.replace(pattern, "$1").str.replace(r"\s*\([A-Z]{2,5}\)$", "")
    return text


def from_text(text: pl.Series, style: TimeStyle) -> ParsedTimes:
    text = interval_starts(text.str.strip_chars(" \t'\"\xa0"))
    if text.str.contains(r"^\d{4}-\d\d-\d\d").all():
        iso = text.str.replace("T", " ").str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
        if iso.count() == text.count():
            return from_datetimes(iso)
    else:
        text = _as_numeric_dates(text)
    fields = text.str.extract_groups(_DATE).struct.unnest()
    dates, day_first = _dates(text, fields, style)
    clock = _time_of_day(fields)
    parsed = replace(from_datetimes(dates + clock), day_first=day_first, hours_end=run_to_24(clock.to_physical()))
    if fields["offset"].count() == 0:
        return parsed
    if (bare := (fields["offset"].is_null().to_numpy() & parsed.known)).any():
        raise NightcastError(
            f"Some times give their offset from UTC and {text.filter(bare)[0]!r} does not; write all alike."
        )
    return replace(parsed, instant=parsed.wall - _utc_offsets(fields["offset"]))


def _as_numeric_dates(text: pl.Series) -> pl.Series:
    """Rewrite compact dates, months, quarters, weeks and worded dates as three numbers with marks between."""
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    worded = text.str.contains(rf"^(?:{_WORDED}|\d{{4}}-?W\d\d)$").arg_true()
    if worded.is_empty():
        return text
    return text.scatter(worded, pl.Series([_from_words(cell) for cell in text[worded]], dtype=pl.String))


def _dates(text: pl.Series, fields: pl.DataFrame, style: TimeStyle) -> tuple[pl.Series, bool | None]:
    """The dates of the three numbers a, b and c, and whether the day comes first where the year does not."""
    a, b, c = (fields[name].cast(pl.Int64, strict=False) for name in "abc")
    year_first = (fields["a"].str.len_bytes() > 2).fill_null(False)
    dates = dates_of(a, b, c)
    if (year_first | a.is_null()).all():
        return dates, None
    digits = fields["c"].str.len_bytes()
    short = digits == 2
    full_year = (c + 2000).zip_with(c < CENTURY_PIVOT, c + 1900)
    year = full_year.zip_with(short.fill_null(False), c).set((digits % 2 == 1).fill_null(False), None)
    orders = {
        True: dates.zip_with(year_first, dates_of(year, month=b, day=a)),
        False: dates.zip_with(year_first, dates_of(year, month=a, day=b)),
    }
    if short.filter(~year_first).all() and style.day_first is None:
        refuse_year_first(text, dates_of(a + 2000, b, c), orders)
    day_first = is_day_first(text, orders, style)
    return orders[day_first], day_first


def _time_of_day(fields: pl.DataFrame) -> pl.Series:
    """The duration since midnight, or null where the clock time is impossible."""
    hour, minute, second = (fields[name].cast(pl.Int64, strict=False) for name in ("hour", "minute", "second"))
    minute, second = minute.fill_null(0), second.fill_null(0)
    korean_half = fields["early"].replace({"오전": "a", "오후": "p"})
    half = fields["half"].str.slice(0, 1).str.to_lowercase().fill_null(korean_half)
    half_starts = half.replace_strict({"a": 0, "p": 12}, default=None, return_dtype=pl.Int64)
    hour = (hour % 12 + half_starts).fill_null(hour).fill_null(0)
    fraction = (fields["fraction"].str.replace(",", ".").cast(pl.Float64) * SECOND).round().cast(pl.Int64).fill_null(0)
    clock = (hour * 3600 + minute * 60 + second) * SECOND + fraction
    return clock.set((clock > DAY) | (minute > 59) | (second > 59), None).cast(pl.Duration("us"))


def _utc_offsets(offsets: pl.Series) -> np.ndarray:
    """Offsets such as +09:00, in microseconds."""
    sign, hours, minutes = offsets.str.extract_groups(r"([+-])(\d\d):?(\d\d)?").struct.unnest().get_columns()
    size = hours.cast(pl.Int64) * 60 + minutes.cast(pl.Int64).fill_null(0)
    return ((sign + "1").cast(pl.Int64) * size).fill_null(0).to_numpy() * 60 * SECOND
