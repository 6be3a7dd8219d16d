"""Decides a table's layout, and which columns say what, when and how much."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.source import Source
from nightcast.tasks.ingest.headers import UNNAMED, repeated_name
from nightcast.tasks.ingest.numbers import numeric_columns
from nightcast.tasks.ingest.table import Table, as_text, listed, match, plain, require, without_unit
from nightcast.tasks.ingest.times import LOOKS_LIKE_DATE, PARTS, is_clock_text, part_of

FILE = "file"  # Stands for a column that holds each file's name.
IDS = ("series_id", "unique_id", "item_id")
TIMES = (
    "time",
    "ds",
    "timestamp",
    "datetime",
    "date time",
    "date_time",
    "date",
    "측정일시",
    "일시",
    "날짜",
    "일자",
    "period",
    "week",
    "step",
    "t",
)
TARGETS = ("y", "target", "value")
SAMPLE_ROWS = 2_000_000
_NAMES_A_SERIES = re.compile(
    r"(^|[ _.])(id|station|site|store|sku|item|product|page|series|sensor|location|meter|poc)($|[ _.](id|code|name|no|nbr|number)$)|^(측정소|지점) ?(명|코드|번호)?$"
)
_COUNTS_ROWS = re.compile(rf"no\.?|#|index|row|unnamed: \d+|{UNNAMED}1|__index_level_0__|")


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
    date = next((name for name in [*named, *names] if _holds_dates(head[name]) and not is_clock_text(head[name])), None)
    if date is None:
        whole = [parts[part] for part in PARTS if part in parts and (part != "quarter" or "month" not in parts)]
        if "year" in parts:
            return whole if "day" in parts else [name for name in whole if part_of(name) not in ("hour", "minute")]
        return (named + [name for part, name in parts.items() if part])[:1] if by_name else []
    column = head[date].head(500)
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
    if source.inferred is None:
        return chosen(given, columns, setting, where)
    for names in (given, getattr(source.inferred, setting)):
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


def find_roles(tables: Sequence[Table], source: Source, covariates: Sequence[str], notes: list[str]) -> Roles:
    """The roles in a table with a row per time."""
    if tables[0].layout:
        return Roles(["series_id"], ["time"], ["y"])
    columns, where = columns_of(tables), tables[0].name
    shared = (
        [name for name in columns if all(name in table.columns for table in tables)] if len(tables) > 1 else columns
    )
    time = time_columns(tables, usable(source.time, source, "time", columns, where))
    ids = usable(source.id, source, "id", [*columns, *[FILE] * (FILE not in columns and len(tables) > 1)], where)
    target = usable(source.target, source, "target", columns, where)
    if not ids:
        ids = [name for word in IDS if (name := match(word, columns[:50])) and name not in (*time, *target)][:1]
    if not target and (ids or time == ["ds"]) and not source.target[1:]:
        target = [
            name for word in TARGETS if (name := match(word, columns)) and name not in (*covariates, *ids, *time)
        ][:1]
    taken = {*ids, *time, *target, *covariates}
    if not (ids and target):
        heads = [table.head.drop(taken, strict=False) for table in tables]
        numbers = {name for head in heads for name in numeric_columns(head, source.missing)}
        counters = {column.name for column in heads[0][:, :3] if is_row_counter(column)}
        labels = [
            name for name in shared if name not in taken | counters and not tables[0].head[name].dtype.is_nested()
        ]
        labels = [
            name for name in labels if name not in numbers or (len(labels) < 60 and _is_code(tables[0].head[name]))
        ]
        if not ids:
            ids = _find_ids(
                tables,
                time,
                [*labels[:60], *(n for n in shared if n in covariates and _NAMES_A_SERIES.search(plain(n)))],
            )
            notes += [f"Took {listed(ids)} to name the series; `id` chooses other columns."] * bool(ids)
        if not target:
            left = {*counters, *labels, *ids} | {
                n for head in heads for n in head.columns if n.startswith(UNNAMED) and not head[n].count()
            }
            target = [name for name in columns if name in numbers and name not in left]
            if ids and (usual := [name for word in TARGETS for name in target if plain(name) == word]):
                target = usual[:1]
            if (
                source.target
                and (ids or len(target) < 2)
                and not (ids and len(target) == 1 and plain(target[0]) in TARGETS)
            ):
                chosen(source.target, columns, "target", where)
    if not target:
        raise NightcastError(
            f"Found no column of numbers in {where}; name one with `target`, or set `separator` or `decimal`. "
            f"The columns are {listed(columns, 20)}."
        )
    for name in {*target} & {*ids, *time} | {*ids} & {*time}:
        raise NightcastError(f"The column {name!r} has two roles among `id`, `time` and `target`; give it one.")
    for name in {repeated_name(name) for name in columns if name.rpartition(" #")[2].isdecimal()} & {
        *source.target,
        *ids,
        *time,
    }:
        raise NightcastError(f"{where} has several columns called {name!r}; rename all but one.")
    return Roles(ids, time, target)


def _is_code(column: pl.Series) -> bool:
    """Whether a column of numbers is named and filled like labels: store 1, 1, 1, 2, 2, 2."""
    name = plain(column.name)
    if not (_NAMES_A_SERIES.search(name) and column.count() == len(column)):
        return False
    return column.n_unique() <= len(column) / 2 and bool(as_text(column).str.contains(r"^\s*\d+\s*$").all())


def across_ids(table: Table, times: Sequence[str], given: list[str]) -> list[str]:
    """The columns that name the rows of a table with a column per time."""
    if given:
        return given
    others = table.head.drop(times)
    if usual := [name for word in (*IDS, "page", "id") if (name := match(word, others.columns))]:
        return usual[:1]
    numbers = set(numeric_columns(others))
    labels = [column for column in others if column.count() and not (is_row_counter(column) and others.width > 1)]
    labels = [column for column in labels if column.name not in numbers] or labels[:1]
    unique = [
        column.name for column in labels if column.drop_nulls().is_unique().all() and column.count() > 0.9 * len(column)
    ]
    return unique[:1] or [column.name for column in labels]
