"""Each series' features at a cutoff. Lags and calendar phases are gathered per batch, in models/training/windows.py."""

from dataclasses import dataclass, replace

import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models.statistics import history_features
from nightcast.tasks.datasets.page_names import page_features
from nightcast.tasks.featurize import neighbours
from nightcast.tasks.stage import stage

NEIGHBOURS = "neighbours"


@dataclass(frozen=True)
class Features:
    """Both tables have a row for each series."""

    static: pl.DataFrame
    neighbours: pl.DataFrame | None

    def attach(self, panel: Panel) -> Panel:
        """The panel with the features as covariates. The user's own keep their names."""
        static = {column.name: column.to_numpy() for column in self.static}
        past = {} if self.neighbours is None else {NEIGHBOURS: neighbours.gap(panel, self.neighbours)}
        return replace(panel, static=static | dict(panel.static), past=past | dict(panel.past))


@stage(cached=True)
def featurize(history: Panel, seasons: tuple[int, ...], neighbour_count: int) -> Features:
    """`history` must end at the cutoff: nothing later may shape a feature."""
    static = pl.DataFrame(history_features(history, seasons)).hstack(page_features(history.ids).get_columns())
    return Features(static, neighbours.nearest(history, neighbour_count) if neighbour_count else None)
