"""Decides a table's layout, and which columns say what, when and how much."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.headers import UNNAMED, repeated_name
from nightcast.tasks.ingest.numbers import is_blank, numeric_columns
from nightcast.tasks.ingest.table import Table, as_text, match, plain, require, without_unit
from nightcast.tasks.ingest.time_text import LOOKS_LIKE_DATE
from nightcast.tasks.ingest.times import PARTS, is_clock_text, part_of

FILE = "file"  # Stands for a column that holds each file's name.
IDS = ("series_id", "unique_id", "item_id")
TIMES = (
    "time",
    "ds",
    "timestamp",
    "datetime",
    "date time",
    "date",
    "측정일시",
    "일시",
    "날짜",
    "일자",
    "period",
    "week",
    "ts",
    "epoch",
    "step",
    "t",
)
TARGETS = ("y", "target", "value")
SAMPLE_ROWS = 2_000_000
MAX_LABELS = 60
_NAMES_A_SERIES = re.compile(
    r"(^|[ .])(id|station|site|store|sku|item|product|page|series|sensor|location|meter|poc)"
    r"([ .](id|code|name|no|nbr|number))?$|^(측정소|지점) ?(명|코드|번호)?$"
)
_COUNTS_ROWS = re.compile(r"no\.?|#|index|row|unnamed: \d+|column 1|index level 0|")


@dataclass(frozen=True)
class Roles:
    id: list[str]
    time: list[str]
    target: list[str]


def columns_of(tables: Sequence[Table]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table.head.columns))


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
    named = [name for word in TIMES for name in names if without_unit(name) == word]
    dated = (name for name in [*named, *names] if plain(name) not in map(plain, IDS) and _holds_dates(head[name]))
    date = next((name for name in dated if not is_clock_text(head[name])), None)
    if date is None:
        whole = [parts[part] for part in PARTS if part in parts and (part != "quarter" or "month" not in parts)]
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
            *PARTS["hour"],
        ):
            counts_hours = (part_of(name) == "hour" or word == "시간") and column.n_unique() < len(column)
            if is_clock_text(head[name].head(500)) or counts_hours:
                return [date, name, *([parts["minute"]] if counts_hours and "minute" in parts else [])]
    return [date]


def chosen(names: Sequence[str], columns: Sequence[str], setting: str, where: str) -> list[str]:
    return list(dict.fromkeys(require(name, columns, setting, where) for name in names))


def usable(given: Sequence[str], source: Source, setting: str, columns: Sequence[str], where: str) -> list[str]:
    """The columns that the user named. For a trained model's newer data, they count only if the table has them."""
    before = getattr(source.inferred, setting, ())
    if not before or (given and not all(match(name, before) for name in given)):
        return chosen(given, columns, setting, where)
    for names in (given, before):
        if names and all(found := [match(name, columns) for name in names]):
            return [name for name in found if name]
    return []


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


def is_row_counter(column: pl.Series) -> bool:
    if not _COUNTS_ROWS.fullmatch(plain(column.name)):
        return False
    numbers = as_text(column).cast(pl.Int64, strict=False)
    return numbers.count() == column.count() and numbers.n_unique() > len(numbers) / 2


def _find_ids(tables: Sequence[Table], time: list[str], candidates: list[str]) -> list[str]:
    """The fewest of the candidates that tell apart rows of one time, or else one that names a lone series."""
    named = [name for name in candidates if _NAMES_A_SERIES.search(plain(name))]
    if not candidates and len(tables) == 1:
        return []
    parts = [
        batch.with_columns(pl.lit(table.name).alias("\0")).select(pl.all().hash())
        for table in tables[:50]
        for batch in islice(table.batches([*time, *candidates], ()), 2)
    ]
    sample = pl.concat(part.head(SAMPLE_ROWS // len(parts)) for part in parts)
    levels = {name: sample[name].n_unique() for name in (*candidates, "\0")}
    ids = [name for name, count in levels.items() if 1 < count <= sample.height / 1.5]
    for name in sorted(ids, key=lambda name: (name != "\0", name in named, -levels[name], -ids.index(name))):
        rest = [other for other in ids if other != name]
        full, without = (sample.select(*time, *kept).n_unique() for kept in (ids, rest))
        if without == full or (name not in named and without > 0.9 * full):
            ids = rest
    labels = sorted(
        (name for name in named if levels[name] == 1),
        key=lambda name: as_text(tables[0].head[name]).str.contains(r"^\s*\d+$").all(),
    )
    if not ids and not labels:  # Series may follow one another in time, with no time in common.
        return [name for name in named if levels[name] <= sample.height / 4][:1]
    return [FILE if name == "\0" else name for name in ids] or labels[:1]


def _standard(words: Sequence[str], columns: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The first free column that has one of the usual names."""
    return [name for word in words if (name := match(word, columns)) and name not in taken][:1]


def _free_columns(tables: Sequence[Table], taken: set[str], missing: Sequence[str]) -> tuple[list[str], list[str]]:
    """Of the columns with no role yet, those that may name series and those that hold values."""
    heads = [table.head.drop(taken, strict=False) for table in tables]
    first = heads[0].drop(column.name for column in heads[0][:, :3] if is_row_counter(column))
    numbers = dict.fromkeys(name for head in [first, *heads[1:]] for name in numeric_columns(head, missing))
    shared = [c for c in first if not c.dtype.is_nested() and all(c.name in table.columns for table in tables)]
    labels = [c.name for c in shared if c.name not in numbers or (len(shared) < MAX_LABELS and _is_code(c))]
    empty = {
        name for name in numbers if name.startswith(UNNAMED) and not any(h[name].count() for h in heads if name in h)
    }
    no_values = {*labels, *empty, *set(heads[0].columns) - set(first.columns)}
    return labels[:MAX_LABELS], [name for name in numbers if name not in no_values]


def find_roles(tables: Sequence[Table], source: Source, covariates: Sequence[str], notes: list[str]) -> Roles:
    """The roles in a table with a row per time."""
    columns, where = columns_of(tables), tables[0].name
    if tables[0].layout:
        return Roles([name for given in source.id if (name := match(given, columns))] or ["series_id"], ["time"], ["y"])
    time = time_columns(tables, usable(source.time, source, "time", columns, where))
    ids = usable(source.id, source, "id", [*columns, *[FILE] * (FILE not in columns)], where)
    target = usable(source.target, source, "target", columns, where)
    ids = ids or _standard(IDS, columns, [*time, *target])
    if not target and (ids or (match("y", columns) and not match("x", columns))):
        target = _standard(TARGETS, columns, [*covariates, *ids, *time])
    if not (ids and target):
        labels, numbers = _free_columns(tables, {*ids, *time, *target, *covariates}, source.missing)
        if not ids:
            named = [name for name in source.static and covariates if _NAMES_A_SERIES.search(plain(name))]
            ids = _find_ids(tables, time, labels + [name for name in named if name in tables[0].columns])
            notes += [f"Took {listed(ids)} to name the series; `id` chooses other columns."] * bool(ids)
        if not target:
            target = (ids and _standard(TARGETS, numbers)) or numbers
            _refuse_other_quantity(source, ids, target, columns, where)
    if not target:
        raise NightcastError(
            f"Found no column of numbers in {where}; name one with `target`, or set `separator` or `decimal`. "
            f"The columns are {listed(columns, 20)}."
        )
    for name in {*target} & {*ids, *time} | {*ids} & {*time}:
        raise NightcastError(f"The column {name!r} has two roles among `id`, `time` and `target`; give it one.")
    repeated = {repeated_name(name) for name in columns if repeated_name(name) != name}
    for name in repeated & {*ids, *time, *target, *covariates}:
        raise NightcastError(f"{where} has several columns called {name!r}; rename all but one.")
    return Roles(ids, time, target)


def _refuse_other_quantity(source: Source, ids: list[str], found: list[str], columns: list[str], where: str) -> None:
    """Newer data that lacks the trained target must show that it holds the same thing: a plain `y`, or known series."""
    if not (source.inferred and (before := source.inferred.target)):
        return
    unnamed = any(plain(name) in TARGETS for name in (*before, *(found if len(found) == 1 else ())))
    if not (unnamed or (not ids and set(source.inferred.series) & set(found))):
        chosen(before, columns, "target", where)


def _is_code(column: pl.Series) -> bool:
    """Whether a column of numbers is named or padded like labels, and repeats like them: store 1, 1, 1, 2, 2, 2."""
    named = _NAMES_A_SERIES.search(plain(column.name))
    if not (named or column.dtype == pl.String):
        return False
    text = as_text(column).filter(~is_blank(as_text(column))).str.strip_chars()
    if not (0 < text.n_unique() <= len(text) / 2 and (named or text.str.contains(r"^0\d+$").any())):
        return False
    return not (text.cast(pl.Float64, strict=False) % 1 != 0).any()


def across_ids(table: Table, times: Sequence[str], given: list[str]) -> list[str]:
    """The columns that name the rows of a table with a column per time."""
    if given:
        return given
    others = table.head.drop(times)
    if usual := _standard((*IDS, "page", "id"), others.columns):
        return usual
    numbers = set(numeric_columns(others))
    labels = [column for column in others if column.count() and not (is_row_counter(column) and others.width > 1)]
    labels = [column for column in labels if column.name not in numbers] or labels[:1]
    unique = [
        column.name for column in labels if column.drop_nulls().is_unique().all() and column.count() > 0.9 * len(column)
    ]
    return unique[:1] or [column.name for column in labels]
