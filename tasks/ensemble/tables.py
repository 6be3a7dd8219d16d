"""A whole forecast. It stays as arrays, and becomes rows only a part at a time, as those are wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from nightcast.data_contracts.batches import even_parts
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import id_table, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.local.fallback import EMPTY, MODELLED
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.tasks.ensemble.forecasting import Chunk, Numbers
from nightcast.tasks.storage.tables import in_parts
from nightcast.tasks.validate.verdicts import Verdict

PART_ROWS = 250_000


def written_together(series: int, horizon: int) -> list[np.ndarray]:
    """The rows of the series in each part of a table."""
    return even_parts(series, series * horizon, PART_ROWS)


def steps_of(series: np.ndarray, horizon: int) -> np.ndarray:
    """Where some series' rows lie in a forecast's table."""
    return (series[:, None] * horizon + np.arange(horizon)).ravel()


@dataclass(frozen=True)
class TotalsForecast:
    table: pl.DataFrame
    history: Panel  # A series for each total, in the table's order.

    def of_series(self, rows: np.ndarray) -> pl.DataFrame:
        return self.table[steps_of(rows, len(self.table) // len(self.history))]


@dataclass(frozen=True)
class ForecastTables:
    """It has met its contract."""

    panel: Panel
    config: Config
    chunks: Sequence[Chunk]
    verdicts: list[Verdict]
    totals: TotalsForecast | None = None
    reconciled: np.ndarray | None = None  # [series, steps] means, in place of the chunks' own.

    @cached_property
    def _labels(self) -> pl.DataFrame:
        return id_table(self.panel.labels)

    def _numbers(self, rows: np.ndarray) -> Numbers:
        firsts = np.cumsum([0, *(len(chunk.numbers.reasons) for chunk in self.chunks)])
        owners = firsts.searchsorted(rows, "right") - 1
        numbers = Numbers.concatenate(
            [self.chunks[k].numbers.take(rows[owners == k] - firsts[k]) for k in np.unique(owners)]
        )
        if self.reconciled is None:
            return numbers
        values = numbers.values.astype(np.float64)
        columns = [0, -1] if self.config.metric == "rmse" else [-1]  # Under RMSE, the mean is the forecast too.
        values[columns] = np.where(numbers.reasons[:, None] == EMPTY, np.nan, self.reconciled[rows])
        return replace(numbers, values=values)

    def of_series(self, rows: np.ndarray) -> pl.DataFrame:
        """The table of some series, without the id columns. Their rows must ascend."""
        return self._numbers(rows).table(self.panel.take(rows), self.config)

    def _labelled(self, rows: np.ndarray) -> pl.DataFrame:
        return with_labels(self.of_series(rows), self._labels, rows.repeat(self.config.horizon))

    def parts(self) -> Iterator[pl.DataFrame]:
        return map(self._labelled, written_together(len(self.panel), self.config.horizon))

    @property
    def table(self) -> pl.LazyFrame:
        return in_parts(self.parts, self._labelled(np.zeros(1, int)).schema)

    @property
    def days(self) -> pl.DataFrame | None:
        days = [chunk.days for chunk in self.chunks if chunk.days is not None]
        return pl.concat(days) if days else None

    @cached_property
    def reasons(self) -> np.ndarray:
        return np.concatenate([chunk.numbers.reasons for chunk in self.chunks])

    @property
    def marginals(self) -> Marginals:
        return Marginals.concatenate([chunk.marginals for chunk in self.chunks if chunk.marginals is not None])

    def means(self) -> np.ndarray:
        """[series, steps], as they are published, with zeros for a series that has no forecast."""
        parts = [chunk.numbers.values[-1] for chunk in self.chunks] if self.reconciled is None else [self.reconciled]
        means = np.concatenate(parts, dtype=np.float64)
        means[self.reasons == EMPTY] = 0
        return means

    def is_modelled(self) -> np.ndarray:
        """[series, steps]: where the table names no fallback."""
        closed = np.concatenate([chunk.numbers.closed for chunk in self.chunks])
        return (np.unpackbits(closed, axis=1, count=self.config.horizon) == 0) & (self.reasons == MODELLED)[:, None]
