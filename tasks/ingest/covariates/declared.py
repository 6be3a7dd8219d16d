"""Static, past and known-future covariates, by their declared names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.digits import narrowed
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.labels import ColumnType
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.schemas import column_type, typed
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.gridded import GriddedValues
from nightcast.tasks.ingest.values.numbers import NumberParser, numeric_columns

MAX_LEVELS = 64


@dataclass
class Covariates:
    """Covariates by their declared names: an entry per key if static, otherwise laid out like `gridded`."""

    source: Source
    scan: TableScan
    gridded: GriddedValues
    static: dict[str, np.ndarray] = field(default_factory=dict)
    dynamic: dict[str, np.ndarray] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)
    labels: dict[str, np.ndarray] = field(default_factory=dict)  # By their columns' names.
    types: dict[str, ColumnType] = field(default_factory=dict)

    def columns(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The arrays of some past or future covariates. A category has one for each level."""
        return {
            key: values
            for name in names
            for key, values in sorted(self.dynamic.items())
            if key == name or (name in self.categories and key.startswith(f"{name}="))
        }

    def _mark_category(self, name: str) -> None:
        if name not in self.categories:
            self.categories.append(name)

    def add(self, name: str, values: np.ndarray, levels: Sequence[str | None] | None = None) -> None:
        """Add a column. Where several files have it, an earlier one's values stand."""
        columns = {name: values}
        if levels is not None:
            codes = np.unique(values[~np.isnan(values)]).astype(int)
            if len(codes) > MAX_LEVELS:
                raise NightcastError(
                    f"The covariate {name!r} has {len(codes):,} different texts, such as {levels[codes[0]]!r}, and the "
                    f"limit is {MAX_LEVELS}. Group them, or give numbers."
                )
            check_size(len(codes) * len(values))
            self._mark_category(name)
            columns = {f"{name}={levels[c]}": np.where(np.isnan(values), values, values == c) for c in codes}
        for key, column in columns.items():
            if np.isinf(column).any():
                raise NightcastError(
                    f"The covariate {name!r} holds an infinity; correct it, or list inf under `missing`."
                )
            if key in self.dynamic:
                column = np.where(np.isnan(self.dynamic[key]), column, self.dynamic[key])
            self.dynamic[key] = column

    def _holds_numbers(self, name: str, cells: pl.Series, table: Table, column: str) -> bool:
        """Labels such as 007, ids and a category's codes stay text. Newer data is read as the first was."""
        if self.source.inferred:
            return name not in self.source.inferred.categories
        if column in self.scan.ids or table.head.schema.get(column) in (pl.Categorical, pl.Enum):
            return False
        return column in numeric_columns(cells.to_frame(column)) and not cells.str.contains(r"^0\d").any()

    def add_static(
        self,
        name: str,
        cells: pl.Series,
        keys: np.ndarray,
        table: Table,
        column: str,
        decimal: Literal[".", ","] | None,
    ) -> None:
        """Add a covariate from cells that belong to `keys`. `decimal` is the setting for their file."""
        is_number, texts = self._holds_numbers(name, cells, table, column), cells
        if is_number:
            numbers = NumberParser(table.name, table.separator or ",", decimal, self.source.missing)
            cells = pl.Series(narrowed(numbers.matrix(cells.to_frame())[0]), nan_to_null=True)
        else:
            self._mark_category(name)
        pairs = self._one_each(cells, keys, f"The static covariate {name!r}", "declare it as past or future")
        count = len(self.scan.names)
        blank = np.full(count, np.nan, np.float32) if is_number else np.full(count, None)
        self.static.setdefault(name, blank)[pairs["key"].to_numpy()] = pairs["cell"].to_numpy()
        rows = pairs["row"].to_numpy()  # One number may have several spellings.
        self.add_label(texts[rows], keys[rows], table, column)

    def add_label(self, cells: pl.Series, keys: np.ndarray, table: Table, column: str) -> None:
        """Add a column that names or groups the series, from cells that belong to `keys`."""
        if column in self.labels and column in self.scan.ids:
            return
        advice = "add the column to `id`, so that a series ends where its group changes"
        pairs = self._one_each(cells, keys, f"The group {column!r}", advice)
        labels = self.labels.setdefault(column, np.full(len(self.scan.names), None))
        labels[pairs["key"].to_numpy()] = pairs["cell"].to_numpy()
        kind = column_type(table.head.schema.get(column, pl.String()))
        if table.separator is not None:  # Text has no types, so those of the first reading hold.
            kind = self.scan.hints.types.get(column, "Int64")
        is_series = self.gridded.spans[pairs["key"].to_numpy()] > 0  # A row of units has a label, and is none.
        self.types[column] = column_type(typed(pairs["cell"].filter(is_series), kind).dtype)

    def _one_each(self, cells: pl.Series, keys: np.ndarray, subject: str, advice: str) -> pl.DataFrame:
        """Each key's one cell, and its first row."""
        pairs = pl.DataFrame({"key": keys, "cell": cells}).with_row_index("row").drop_nulls()
        if pairs["key"].n_unique() == len(pairs):
            return pairs
        pairs = pairs.unique(["key", "cell"], keep="first", maintain_order=True)
        if (twice := pairs.filter(pl.col("key").is_duplicated()).sort("key", "row")).height:
            raise NightcastError(
                f"{subject} is both {twice[0, 'cell']!r} and {twice[1, 'cell']!r} for the series "
                f"{self.scan.names[twice[0, 'key']]!r}. Give it one value, or {advice}."
            )
        return pairs
