"""Finds columns by name: those that the settings give, and those that have a usual name."""

from collections.abc import Sequence

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match, require
from nightcast.tasks.ingest.table import Table

FILE_COLUMN = "file"  # Stands for a column that holds each file's name.
COUNT = "count"  # Stands for a column of ones, under `aggregate: count`.
NO_ID = "none"
ID_NAMES = ("series_id", "unique_id", "item_id")
TIME_NAMES = (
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
VALUE = "value"
TARGET_NAMES = ("y", "target", VALUE)
QUANTITY_NAMES = ("quantity", "qty", "units", "units sold", "quantity ordered", "order quantity", "menge", "수량")


def columns_of(tables: Sequence[Table]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table.head.columns))


def require_columns(names: Sequence[str], columns: Sequence[str], setting: str, where: str) -> list[str]:
    return list(dict.fromkeys(require(name, columns, setting, where) for name in names))


def configured_columns(
    given: Sequence[str], source: Source, setting: str, columns: Sequence[str], where: str
) -> list[str]:
    """The columns that the user named. For a trained model's newer data, they count only if the table has them."""
    before = getattr(source.inferred, setting, ())
    if not before or (given and not all(match(name, before) for name in given)):
        return require_columns(given, columns, setting, where)
    for names in (given, before):
        if names and all(found := [match(name, columns) for name in names]):
            return [name for name in found if name]
    return []


def usual_column(words: Sequence[str], columns: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """The first free column that has one of the usual names."""
    return [name for word in words if (name := match(word, columns)) and name not in taken][:1]
