"""Headers of several rows, each of which has a label for every column."""

import re
from collections.abc import Sequence

import polars as pl

from nightcast.tasks.ingest.column_names import YEAR
from nightcast.tasks.ingest.time.month_names import month_number, quarter_number

Stack = tuple[list[str], int]  # The columns' names, and the index of the first row of data.


def filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _carried(row: Sequence[str], width: int) -> list[str]:
    """A merged cell's name, in each column that it covers."""
    cells = [*row, *[""] * (width - len(row))][:width]
    return pl.Series(cells, dtype=pl.String).replace("", None).forward_fill().fill_null("").to_list()


def stacked_header(rows: Sequence[Sequence[str]], last: int, width: int) -> Stack | None:
    """Years over their months, or fields over tickers. `last` is the row that would otherwise be the header."""
    return (
        _years_over_parts(rows, last, width) or _years_over_parts(rows, last + 1, width) or _levels(rows, last, width)
    )


def _years_over_parts(rows: Sequence[Sequence[str]], last: int, width: int) -> Stack | None:
    if not (0 < last < len(rows) and any(re.fullmatch(YEAR, cell) for cell in rows[last - 1])):
        return None
    upper, lower = _carried(rows[last - 1], width), [*rows[last], *[""] * width][:width]
    years = pl.Series(upper).str.contains(f"^{YEAR}$")
    months, quarters = month_number(pl.Series(lower)), quarter_number(pl.Series(lower))
    if (years & months.fill_null(quarters).is_not_null()).sum() >= max(width / 2, 2):
        parts = zip(upper, lower, years, months.fill_null(3 * quarters - 2), strict=True)
        names = [
            f"{year}-{month:02}" if is_year and month else name or year * (not is_year)
            for year, name, is_year, month in parts
        ]
        return names, last + 1
    return None


def _levels(rows: Sequence[Sequence[str]], last: int, width: int) -> Stack | None:
    """The first column's own name may stand alone in the row below them."""
    top = last
    while top and filled(rows[top - 1][1:]) == width - 1 == filled(rows[top][1:]):
        top -= 1
    levels = [row[1:width] for row in rows[top : last + 1]]
    is_titled = last + 1 < len(rows) and filled(rows[last + 1]) == 1 and bool(re.fullmatch(r"\D+", rows[last + 1][0]))
    if top == last or not (is_titled or len(set(levels[0])) < width - 1 == len(set(zip(*levels, strict=True)))):
        return None
    telling = [level for level in levels if len(set(level)) > 1] or levels[:1]
    first = rows[last + is_titled][0] or rows[top][0]
    return [first, *map(" ".join, zip(*telling, strict=True))], last + 1 + is_titled
