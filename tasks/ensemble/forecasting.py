"""Forecasts a panel in chunks, so that memory does not grow with the number of rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import id_table, with_labels
from nightcast.models.local.fallback import EMPTY
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.stage import stage
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.validate.profiles import profile_forecast
from nightcast.tasks.validate.verdicts import Verdict

CHUNK_ROWS = 1_000_000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Chunk:
    """Its table is lazy, so that the stage cache can leave it on disk."""

    table: pl.LazyFrame
    profile: pl.DataFrame
    days: pl.DataFrame | None
    reasons: np.ndarray  # For each series, the index of its fallback reason.
    marginals: Marginals | None  # Of the series whose paths will be drawn.


@dataclass(frozen=True)
class TotalsForecast:
    table: pl.DataFrame
    history: Panel  # A series for each total, in the table's order.


@dataclass(frozen=True)
class ForecastTables:
    """A whole forecast that has met its contract."""

    chunks: Sequence[Chunk]
    verdicts: list[Verdict]
    totals: TotalsForecast | None = None

    @property
    def table(self) -> pl.LazyFrame:
        return pl.concat(chunk.table for chunk in self.chunks)

    @property
    def days(self) -> pl.DataFrame | None:
        days = [chunk.days for chunk in self.chunks if chunk.days is not None]
        return pl.concat(days) if days else None

    @property
    def reasons(self) -> np.ndarray:
        return np.concatenate([chunk.reasons for chunk in self.chunks])

    @property
    def marginals(self) -> Marginals:
        return Marginals.concatenate([chunk.marginals for chunk in self.chunks if chunk.marginals is not None])

    def with_means(self, means: np.ndarray, metric: str) -> Self:
        """With other [series, steps] means. Under RMSE, they are the forecast too."""
        chunks, parts = [], np.split(means, np.cumsum([len(chunk.reasons) for chunk in self.chunks])[:-1])
        for chunk, part in zip(self.chunks, parts, strict=True):
            if (is_empty := chunk.reasons == EMPTY).any():
                part = np.where(is_empty[:, None], np.nan, part)
            column = pl.Series(part.ravel(), nan_to_null=True)
            columns = dict.fromkeys(["mean", "forecast"] if metric == "rmse" else ["mean"], column)
            chunks.append(replace(chunk, table=chunk.table.with_columns(**columns)))
        return replace(self, chunks=chunks)

    def write(self, path: Path) -> None:
        """As Parquet, a chunk at a time."""
        schema = self.table.clear().collect().to_arrow().schema
        with atomic(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd") as writer:
            for chunk in self.chunks:
                writer.write_table(chunk.table.collect().to_arrow())


def chunk_rows(series: int, horizon: int) -> list[slice]:
    size = max(CHUNK_ROWS // horizon, 1)
    return [slice(first, first + size) for first in range(0, series, size)]


@stage("predict-from-{first}", cached=True)
def predict(predictor: Predictor, panel: Panel, first: int, days: bool, drawn: np.ndarray | None = None) -> Chunk:
    """`panel` holds the featurized series from the row `first` on. `drawn` marks those whose paths will be drawn."""
    tables, reasons, marginals = [], [], []
    for rows, outlook, why in predictor.outlooks(panel):
        tables.append(predictor.table(outlook, why))
        reasons.append(why)
        if drawn is not None:
            kept = np.flatnonzero(drawn[rows])
            marginals.append(outlook.marginals.take(kept).after(predictor.goal.gap).zero_at(why[kept, None] == EMPTY))
    profile = profile_forecast(table := pl.concat(tables), panel, predictor.config)
    logger.info("Forecast series %s to %s", f"{first + 1:,}", f"{first + len(panel):,}")
    return Chunk(
        with_labels(table, id_table(panel.labels)).lazy(),
        profile,
        predictor.day_table(panel) if days else None,
        np.concatenate(reasons),
        Marginals.concatenate(marginals) if marginals else None,
    )
