"""Finds the columns that name a table's series."""

import re
from collections.abc import Sequence
from itertools import islice

import polars as pl

from nightcast.data_contracts.schemas import as_text
from nightcast.tasks.ingest.column_names import plain
from nightcast.tasks.ingest.files.small_files import batches_with_files
from nightcast.tasks.ingest.layouts.named_columns import FILE_COLUMN, ID_NAMES, usual_column
from nightcast.tasks.ingest.table import FILE_STEM, Table
from nightcast.tasks.ingest.values.numbers import is_blank, numeric_columns

SAMPLE_ROWS = 2_000_000
SAMPLE_FILES = 50
SAMPLE_BATCHES, FEW_FILES = 2, 8  # Of each file, if there are few.
MIN_ROWS_PER_ID = 1.5  # A column whose cells repeat less than this names rows, not series.
MIN_ROWS_PER_LONE_ID = 4  # The same, where no two series share a time.
NEARLY_ALL = 0.9
REGULAR_SHARE = 0.8
_NAMES_A_SERIES = re.compile(
    r"(^|[ .])(id|station|site|store|sku|item|product|page|series|sensor|location|meter|customer|poc|stock(?= ?code))"
    r"([ .]?(id|code|name|no|nbr|number))?$|^(측정소|지점) ?(명|코드|번호)?$"
)
_NAMES_A_TRANSACTION = re.compile(
    r"((invoice|order|receipt|transaction|txn|ticket|basket|line|row|customer|user)[ .]?(id|no\.?|nr|number|#))"
    r"|invoice|receipt|transaction|order|customer"
)
_COUNTS_ROWS = re.compile(r"no\.?|#|index|row|unnamed: \d+|column 1|index level 0|")


def names_a_series(name: str) -> bool:
    return bool(_NAMES_A_SERIES.search(plain(name)))


def names_a_transaction(name: str) -> bool:
    """Such a column of a log is neither a series' name nor a quantity."""
    return bool(_NAMES_A_TRANSACTION.fullmatch(plain(name)))


def is_row_counter(column: pl.Series) -> bool:
    if not _COUNTS_ROWS.fullmatch(plain(column.name)):
        return False
    numbers = as_text(column).cast(pl.Int64, strict=False)
    return numbers.count() == column.count() and numbers.n_unique() > len(numbers) / 2


def find_ids(tables: Sequence[Table], time: list[str], candidates: list[str], is_summed: bool = False) -> list[str]:
    """The fewest of the candidates that tell apart rows of one time, or else one that names a lone series.

    The times of a log tell nothing, so there it is the columns that are named like ids, or its only one of labels.
    """
    named = [name for name in candidates if names_a_series(name)]
    if not candidates and len(tables) == 1:
        return []
    sampled = tables[:SAMPLE_FILES]
    batches = SAMPLE_BATCHES if len(sampled) <= FEW_FILES else 1
    parts = [
        batch.head(SAMPLE_ROWS // len(sampled)).select(pl.all().hash())
        for table in sampled
        for batch in islice(batches_with_files(table, [*time, *candidates], ()), batches)
    ]
    sample = pl.concat(part.head(SAMPLE_ROWS // len(parts)) for part in parts)
    levels = {name: sample[name].n_unique() for name in (*candidates, FILE_STEM)}
    ids = [name for name, count in levels.items() if 1 < count <= sample.height / MIN_ROWS_PER_ID]
    if is_summed and (of_events := [name for name in candidates if names_a_transaction(name)]):
        most = sample.height / (REGULAR_SHARE * sample.select(time).n_unique())  # A meter's customer has most times.
        ids, named = (
            [name for name in names if name not in of_events or levels[name] <= most] for names in (ids, named)
        )
    if is_summed and len(ids) == 1 and ids[0] in named:
        return ids
    if is_summed and (of_log := _ids_of_a_log(sample, time, [name for name in ids if name != FILE_STEM], named)):
        return of_log
    # Try to do without each in turn: the file's name first, then columns not named like ids, the most varied first.
    for name in sorted(ids, key=lambda name: (name != FILE_STEM, name in named, -levels[name], -ids.index(name))):
        rest = [other for other in ids if other != name]
        full, without = (sample.select(*time, *kept).n_unique() for kept in (ids, rest))
        if without == full or (name not in named and without > NEARLY_ALL * full):
            ids = rest
    labels = sorted(
        (name for name in named if levels[name] == 1),
        key=lambda name: as_text(tables[0].head[name]).str.contains(r"^\s*\d+$").all(),
    )
    if not ids and not labels:  # Series may follow one another in time, with no time in common.
        return [name for name in named if levels[name] <= sample.height / MIN_ROWS_PER_LONE_ID][:1]
    return [FILE_COLUMN if name == FILE_STEM else name for name in ids] or labels[:1]


def _ids_of_a_log(sample: pl.DataFrame, time: list[str], repeating: list[str], named: list[str]) -> list[str]:
    """None for readings, whose series share their times and never repeat one."""
    if (
        sample.select(time).n_unique()
        < sample.height / MIN_ROWS_PER_ID
        < sample.select(*time, *repeating).n_unique()
        == sample.height
    ):
        return []
    ids = [name for name in repeating if name in named] or (repeating if len(repeating) == 1 else [])
    for name in reversed(ids):  # A product's name says nothing that its code does not.
        if (rest := [one for one in ids if one != name]) and sample.select(
            rest
        ).n_unique() > NEARLY_ALL * sample.select(ids).n_unique():
            ids = rest
    return ids


def numbered_ids(table: Table, time: list[str], numbers: list[str]) -> list[str]:
    """A first column of whole numbers under any name, if it tells apart rows whose times repeat."""
    if not numbers or numbers[0] not in table.head.columns[: len(time) + 1]:
        return []
    sample = next(table.batches([*time, numbers[0]], ()))
    labels, times = as_text(sample[numbers[0]]), sample.select(time).n_unique()
    repeats = times < sample.height / MIN_ROWS_PER_ID and labels.n_unique() <= min(
        sample.height / MIN_ROWS_PER_LONE_ID, 10 * sample.height / times
    )
    return (
        numbers[:1]
        if repeats and labels.str.contains(r"^\s*\d+\s*$").all() and sample.n_unique() > NEARLY_ALL * sample.height
        else []
    )


def holds_codes(column: pl.Series) -> bool:
    """Whether a column of numbers is named or padded like labels, and repeats like them: store 1, 1, 1, 2, 2, 2."""
    named = names_a_series(column.name)
    if not (named or column.dtype == pl.String):
        return False
    text = as_text(column).filter(~is_blank(as_text(column))).str.strip_chars()
    if not (0 < text.n_unique() <= len(text) / 2 and (named or text.str.contains(r"^0\d+$").any())):
        return False
    return not (text.cast(pl.Float64, strict=False) % 1 != 0).any()


def row_ids(table: Table, times: Sequence[str]) -> list[str]:
    """The columns that name the rows of a table with a column per time."""
    others = table.head.drop(times)
    if usual := usual_column((*ID_NAMES, "page", "id"), others.columns):
        return usual
    numbers = set(numeric_columns(others))
    labels = [column for column in others if column.count() and not (is_row_counter(column) and others.width > 1)]
    labels = [column for column in labels if column.name not in numbers] or labels[:1]
    unique = [
        column.name
        for column in labels
        if column.drop_nulls().is_unique().all() and column.count() > NEARLY_ALL * len(column)
    ]
    return unique[:1] or [column.name for column in labels]
