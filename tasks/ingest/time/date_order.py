"""Whether a column of dates such as 01/02/24 gives the day, the month or the year first."""

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.time.parsed import TimeStyle
from nightcast.tasks.ingest.time.spacing import SHORTEST_MONTH

MEAN_MONTH = 30.44  # Days.


def _unevenness(dates: pl.Series) -> int:
    """The number of different gaps between dates, with the lengths of months and years counted as one."""
    gaps = dates.drop_nulls().unique().sort().diff().drop_nulls().dt.total_days()
    return (gaps / MEAN_MONTH).round().zip_with(gaps >= SHORTEST_MONTH, -gaps.cast(pl.Float64)).n_unique()


def refuse_year_first(text: pl.Series, dates: pl.Series, orders: dict[bool, pl.Series]) -> None:
    """24-01-31 is also a day of 2031, so a column of such dates would read without complaint."""
    rivals = [_unevenness(order) for order in orders.values() if order.count() >= dates.count()]
    reads_as_many = all(order.count() <= dates.count() for order in orders.values())
    has_fewer_years = dates.drop_nulls().dt.year().n_unique() < orders[True].drop_nulls().dt.year().n_unique()
    if reads_as_many and has_fewer_years and all(_unevenness(dates) <= rival for rival in rivals):
        raise NightcastError(
            f"The date {text.drop_nulls()[0]!r} may begin with its year. Set `time_format`, "
            "as in --time-format %y-%m-%d, or else --day-first or --no-day-first."
        )


def is_day_first(text: pl.Series, orders: dict[bool, pl.Series], style: TimeStyle) -> bool:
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
