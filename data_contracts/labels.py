"""The columns that name and group a panel's series."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

ColumnType = str | tuple[str, ...]  # A Polars type's name, or an Enum's categories.


@dataclass(frozen=True, eq=False)
class Labels:
    """The id columns, the static ones and those that totals name. No model sees them.

    Each holds a text or None for each series. `types` says what it was in the user's table.
    """

    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    types: Mapping[str, ColumnType] = field(default_factory=dict)
    ids: tuple[str, ...] = ()

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, columns={name: column[rows] for name, column in self.columns.items()})
