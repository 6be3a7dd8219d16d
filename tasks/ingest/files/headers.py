"""Finds the header of a sheet or a text file, among titles, notes and rows of units."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.reading import Note
from nightcast.tasks.ingest.column_names import plain
from nightcast.tasks.ingest.files.stacked_headers import filled, stacked_header
from nightcast.tasks.ingest.time.date_text import LOOKS_LIKE_DATE
from nightcast.tasks.ingest.values.numbers import NO_VALUE

UNNAMED = "column_"
HEAD_ROWS = 400  # The rows among which a header is looked for.
COLUMNS_SEEN = 80
_TIMES_FILL = 0.8  # Years in a row outrank a row of names that has under this share of their cells.
_NUMBER = re.compile(r"[-+−<('$€£¥₩₹\s]*[\d.,][\d.,'’\s]*(e[-+]?\d+)?[-%)$€\s]*|[-+]?inf(inity)?", re.IGNORECASE)
_LEVEL_NAMES = ("time", "time period", "period", "year", "date", "month", "quarter")
_DATE = re.compile(LOOKS_LIKE_DATE)
_UNIT = re.compile(r"[(\[].*[)\]]|(?i:units?|[ymd]{2,4}[-/. ].*)")


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int  # The index of the first row of data.
    notes: tuple[Note, ...]


def _kind(cell: str) -> str:
    if cell.lower() in NO_VALUE:
        return ""
    return "date" if _DATE.match(cell) else "number" if _NUMBER.fullmatch(cell) else "text"


def _counts_time(row: Sequence[str]) -> bool:
    """Whether a row ends in years, compact dates or steps in order, as the header of a table with times across does."""
    cells = [cell for cell in row[1:] if cell.isdecimal()]
    steps = {int(b) - int(a) for a, b in pairwise(cells)}
    dated = all(re.fullmatch(r"(1[89]|2[01])\d\d(\d\d){0,3}", cell) for cell in cells)
    return bool(steps) and (steps == {1} or (dated and (min(steps) > 0 or max(steps) < 0)))


def _usual_kinds(kinds: Sequence[Sequence[str]], width: int) -> list[str]:
    columns = (Counter(row[c] for row in kinds if c < len(row) and row[c]) for c in range(min(width, COLUMNS_SEEN)))
    return [seen.most_common(1)[0][0] if seen else "" for seen in columns]


def _is_record(kinds: Sequence[str], usual: Sequence[str]) -> bool:
    pairs = list(zip(kinds, usual, strict=False))
    if "date" in usual:
        return ("date", "date") in pairs and (("number", "number") in pairs or len(kinds) >= len(usual))
    misfits = sum(kind in ("text", "date") for kind, wanted in pairs if wanted == "number")
    return pairs.count(("number", "number")) > misfits and ("text", "number") not in pairs[:2]


def find_header(rows: Sequence[Sequence[str]]) -> Header:
    """The header of a table's first rows, whose cells are stripped: the last row of names above the first record."""
    kinds = [[_kind(cell) for cell in row[:COLUMNS_SEEN]] for row in rows]
    valued = [index for index, row in enumerate(kinds) if {"date", "number"} & set(row)]
    sample = valued[len(valued) // 2 :]
    width = Counter(len(rows[index]) for index in sample).most_common(1)[0][0] if sample else 0
    usual = _usual_kinds([kinds[index] for index in sample], width)
    first = next((index for index in valued if _is_record(kinds[index], usual)), len(rows))
    last = _last_row_of_names(rows[:first], kinds, usual, width)
    if "date" not in usual:  # No column holds the times, so the header may.
        wide = [index for index in valued if index <= first and len(rows[index]) >= width - 1]
        dated = [index for index in wide if kinds[index].count("date") >= max(2, len(usual) / 2)]
        counting = [index for index in wide if _counts_time(rows[index])]
        if last is not None:
            counting = [index for index in counting if _TIMES_FILL * filled(rows[index]) > filled(rows[last])]
        last = next(iter(dated + counting), last)
    if last is None:
        if first < len(rows):
            return Header(_unique([""] * width), first, (Note("There is no header, so the columns are numbered."),))
        last = next((index for index, row in enumerate(rows) if filled(row) > 1), 0)
    if stacked := stacked_header(rows, last, width):
        return Header(_unique(stacked[0]), stacked[1], ())
    top = last
    while top and filled(rows[top - 1]) > 1 and _is_subheader(rows[top], rows[top - 1], usual):
        top -= 1
    names = _names(rows[top : last + 1], usual, max(width, len(rows[top])))
    if last + 1 < len(rows) and _names_the_rows(rows[last + 1], rows[last]) and "date" not in usual:
        names, last = _unique([rows[last + 1][0], *names[1:]]), last + 1
    if skipped := sum(any(row) for row in rows[:top]):
        return Header(names, last + 1, (Note(f"Skipped {counted(skipped, 'line')} above the header."),))
    return Header(names, last + 1, ())


def _names_the_rows(row: Sequence[str], above: Sequence[str]) -> bool:
    """Whether a row has only a title for the first column, as the header's own first cell names the header."""
    return len(row) > 1 and _kind(row[0]) == "text" and filled(row) == 1 and plain(above[0]) in _LEVEL_NAMES


def _last_row_of_names(
    rows: Sequence[Sequence[str]], kinds: Sequence[Sequence[str]], usual: Sequence[str], width: int
) -> int | None:
    """Of the rows above the first record, the last that has words or dates where the records have something else."""

    def names_columns(index: int) -> bool:
        row, pairs = rows[index], zip(kinds[index], usual, strict=False)
        fits = width / 2 < len(row) < 2 * width and (filled(row) > 1 or not row[0])
        return fits and any(kind in ("text", "date") and wanted not in (kind, "") for kind, wanted in pairs)

    def has_values(index: int) -> bool:
        return ("number", "number") in zip(kinds[index], usual, strict=False)

    last = next((index for index in reversed(range(len(rows))) if names_columns(index)), None)
    if last is not None and has_values(last):  # It may be a record with a mistyped cell, which must not pass unseen.
        start = next((index for index in reversed(range(last)) if not has_values(index)), None)
        if start is not None and names_columns(start) and filled(rows[start]) >= filled(rows[last]):
            return start
    return last


def _is_subheader(row: Sequence[str], above: Sequence[str], usual: Sequence[str]) -> bool:
    cells = [cell for cell in row if cell]
    time = usual.index("date") if "date" in usual else 0
    if len(above) <= time or len(row) <= time or not above[time] or 2 * len(above) <= len(row):
        return False
    if row[time]:
        return bool(_UNIT.fullmatch(row[time])) or 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)
    return 2 * filled(above) >= len(cells)


def _names(rows: Sequence[Sequence[str]], usual: Sequence[str], width: int) -> list[str]:
    """Column names from a header of one or more rows. A merged cell's name goes to its one column of numbers."""
    top, bottom = ([*row, *[""] * (width - len(row))] for row in (rows[0], rows[-1]))
    names = list(top)
    if len(rows) > 1:
        for start, stop in pairwise([*(index for index, name in enumerate(top) if name), width]):
            group = [index for index in range(start, stop) if bottom[index]]
            if len(group) < 2:
                continue
            numbers = [index for index in group if index < len(usual) and usual[index] == "number"]
            for index in group:
                names[index] = top[start] if numbers == [index] else f"{top[start]} {bottom[index]}"
    return _unique(names)


def _unique(names: Sequence[str]) -> list[str]:
    """A repeated name gets a suffix that `repeated_name` takes off again."""
    seen: Counter[str] = Counter()
    out = []
    for index, name in enumerate(names):
        name = " ".join(name.splitlines()) or f"{UNNAMED}{index + 1}"
        seen[name] += 1
        out.append(name if seen[name] == 1 else f"{name} (repeat {seen[name] - 1})")
    return out


def repeated_name(name: str) -> str:
    return re.sub(r" \(repeat \d+\)$", "", name)
