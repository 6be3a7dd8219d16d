"""Finds the columns of the declared covariates, and tells numbers from categories."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.layouts.named_columns import columns_of
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.numbers import numeric_columns


@dataclass(frozen=True)
class CovariateColumns:
    """The covariates that a table holds itself: the column of each declared name."""

    static: dict[str, str]
    dynamic: dict[str, str]  # Past and future ones.
    groups: dict[str, str]  # No covariates: they only say which totals a series is in.

    @property
    def constant(self) -> list[str]:
        """The columns with one value for each series."""
        return list(dict.fromkeys([*self.static.values(), *self.groups.values()]))


def find_declared(tables: Sequence[Table], source: Source, groups: Sequence[str]) -> CovariateColumns:
    dynamic = matching_columns(tables, (*source.past, *source.future))
    return CovariateColumns(matching_columns(tables, source.static), dynamic, matching_columns(tables, groups))


def matching_columns(tables: Sequence[Table], names: Sequence[str]) -> dict[str, str]:
    """The declared names that these tables have, each with its column."""
    columns = columns_of(tables) if names else []
    return {name: column for name in names if (column := match(name, columns))}


def split_kinds(tables: Sequence[Table], found: dict[str, str], source: Source) -> tuple[list[str], list[str]]:
    """The columns that hold numbers, and those that hold categories."""
    columns = list(dict.fromkeys(found.values()))
    categories = []
    if source.inferred:
        categories = [column for name, column in found.items() if name in source.inferred.categories]
    elif columns:
        for table in tables:
            head = table.head.select(table.head[column] for column in columns if column in table.columns)
            numbers = numeric_columns(head, source.missing)
            categories += [c.name for c in head if c.name not in numbers or c.dtype in (pl.Categorical, pl.Enum)]
    categories = list(dict.fromkeys(categories))
    return [column for column in columns if column not in categories], categories
