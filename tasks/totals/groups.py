"""Which totals each series is in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import as_text, label_table
from nightcast.data_contracts.settings.training import GRAND_TOTAL
from nightcast.models.uncertainty.sums import add_up, adding
from nightcast.tasks.datasets.page_names import page_features
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.layouts.series_names import joined_ids

Grouping = Sequence[str]


def labels_named(panel: Panel, names: Sequence[str]) -> dict[str, pl.Series]:
    """For each name, its column: one of the panel's labels, or else a part of a Wikipedia page's name."""
    own = {name: match(name, panel.labels.columns) for name in names}
    found = {name: label_table(panel.labels, [column]).to_series() for name, column in own.items() if column}
    if len(found) < len(own):
        derived = pl.DataFrame([*page_features(panel.ids), pl.Series("series_id", panel.ids.tolist(), pl.String)])
        for name in [name for name in own if name not in found]:
            if not (column := match(name, derived.columns)):
                raise NightcastError(
                    f"There is no column {name!r} by which to group the series. "
                    f"{suggest(name, [*panel.labels.columns, *derived.columns])} "
                    "Another column serves if the data that you pass has it, with one value for each series."
                )
            found[name] = derived[column]
    return found


@dataclass(frozen=True)
class Groups:
    """`labels` has a row for each group, in order; with no column, there is one group."""

    labels: pl.DataFrame
    of_member: np.ndarray

    @classmethod
    def of(cls, members: pl.DataFrame, count: int) -> Self:
        if not members.width:
            return cls(pl.DataFrame(), np.zeros(count, np.int64))
        index = members.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy().astype(np.int64)
        return cls(members[np.unique(index, return_index=True)[1]], index)

    def __len__(self) -> int:
        return max(len(self.labels), 1)

    @property
    def name(self) -> str:
        return ", ".join(self.labels.columns) or GRAND_TOTAL

    @property
    def ids(self) -> list[str]:
        """As in "state=CA/store=1"."""
        parts = [f"{column.name}=" + as_text(column).fill_null("") for column in self.labels]
        named = [part.alias(str(index)) for index, part in enumerate(parts)]
        return joined_ids(pl.DataFrame(named)).to_list() if named else [GRAND_TOTAL]


@dataclass(frozen=True)
class Hierarchy:
    """`cells` group the series by all the columns together, and each of `levels` groups the cells."""

    cells: Groups
    levels: Sequence[Groups]

    @classmethod
    def of(cls, panel: Panel, groupings: Sequence[Grouping], each_series: bool = False) -> Self:
        """With `each_series`, every series is a cell of its own."""
        if groupings and (ends := panel.ends).min() < ends.max():
            early, late = (
                f"{panel.ids[r]!r} at {panel.grid.label(ends[r] - 1)}" for r in (ends.argmin(), ends.argmax())
            )
            raise NightcastError(
                f"Series can be summed only if they end together, and these do not: {early}, and {late}. "
                "Set `ends: shared` to forecast all of them from one present."
            )
        columns = labels_named(panel, list(dict.fromkeys(name for grouping in groupings for name in grouping)))

        def table(names: Grouping) -> pl.DataFrame:
            return pl.DataFrame({columns[name].name: columns[name] for name in names})

        members = table(list(columns))
        cells = Groups(members, np.arange(len(panel))) if each_series else Groups.of(members, len(panel))
        count = int(cells.of_member.max()) + 1
        return cls(cells, [Groups.of(cells.labels.select(table(grouping).columns), count) for grouping in groupings])

    @cached_property
    def cell_count(self) -> int:
        return int(self.cells.of_member.max()) + 1

    def of_cells(self) -> Self:
        """With the cells in the place of the series."""
        return type(self)(Groups(self.cells.labels, np.arange(self.cell_count)), self.levels)

    def rows(self, level: int) -> slice:
        """Where a level's totals lie among those of all levels."""
        first = sum(map(len, self.levels[:level]))
        return slice(first, first + len(self.levels[level]))

    def totals_of(self, cells: np.ndarray) -> np.ndarray:
        """The sums of [cells, ...] values, level after level."""
        return np.concatenate([add_up(adding(level.of_member), cells) for level in self.levels])

    def cells_of(self, series: np.ndarray) -> np.ndarray:
        """The sums of [series, ...] values."""
        return add_up(adding(self.cells.of_member), series)
