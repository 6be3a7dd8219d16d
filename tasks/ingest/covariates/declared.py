"""Static, past and known-future covariates, by their declared names."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.layouts.named_columns import columns_of
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.values.gridding import GriddedValues
from nightcast.tasks.ingest.values.numbers import NumberParser, is_blank, numeric_columns

MAX_LEVELS = 64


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


@dataclass
class Covariates:
    """Covariates by their declared names: an entry per key if static, otherwise laid out like `gridded`."""

    source: Source
    main: TableScan
    gridded: GriddedValues
    static: dict[str, np.ndarray] = field(default_factory=dict)
    dynamic: dict[str, np.ndarray] = field(default_factory=dict)
    categories: list[str] = field(default_factory=list)

    def role(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        return {
            key: values
            for name in names
            for key, values in sorted(self.dynamic.items())
            if key == name or (name in self.categories and key.startswith(f"{name}="))
        }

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
            self.categories += [name] * (name not in self.categories)
            columns = {f"{name}={levels[c]}": np.where(np.isnan(values), values, values == c) for c in codes}
        for key, column in columns.items():
            if np.isinf(column).any():
                raise NightcastError(
                    f"The covariate {name!r} holds an infinity; correct it, or list inf under `missing`."
                )
            self.dynamic[key] = (
                np.where(np.isnan(self.dynamic[key]), column, self.dynamic[key]) if key in self.dynamic else column
            )

    def add_static(self, name: str, cells: pl.Series, keys: np.ndarray, table: Table, column: str) -> None:
        """Add a covariate from cells that belong to `keys`. Labels such as 007 and a category's codes stay text."""
        hints, text = self.source.inferred, cells.filter(~is_blank(cells) | (cells == "NA"))
        is_number = column in numeric_columns(cells.to_frame(column)) and not text.str.contains(r"^0\d").any()
        is_number &= column not in self.main.ids and table.head.schema.get(column) not in (pl.Categorical, pl.Enum)
        if hints:
            is_number = name not in hints.categories
        if is_number:
            numbers = NumberParser(table.name, table.separator or ",", self.source.decimal, self.source.missing)
            cells = pl.Series(numbers.matrix(cells.to_frame())[0], nan_to_null=True)
        else:
            self.categories += [name] * (name not in self.categories)
        pairs = pl.DataFrame({"key": keys, "cell": cells}).drop_nulls().unique(maintain_order=True)
        if (twice := pairs.filter(pl.col("key").is_duplicated()).sort("key")).height:
            raise NightcastError(
                f"The static covariate {name!r} is both {twice[0, 'cell']!r} and {twice[1, 'cell']!r} for the series "
                f"{self.main.names[twice[0, 'key']]!r}. Give it one value, or declare it as past or future."
            )
        blank = np.full(len(self.main.names), np.nan, np.float32) if is_number else np.full(len(self.main.names), None)
        self.static.setdefault(name, blank)[pairs["key"].to_numpy()] = pairs["cell"].to_numpy()
