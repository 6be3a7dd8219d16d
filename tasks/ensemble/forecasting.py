"""Forecasts a panel in chunks, so that memory does not grow with the number of rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts.panel import Panel
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.stage import stage
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.tables import write_table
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


@dataclass(frozen=True)
class ForecastTables:
    """A whole forecast that has met its contract."""

    chunks: Sequence[Chunk]
    verdicts: list[Verdict]

    @property
    def table(self) -> pl.LazyFrame:
        return pl.concat(chunk.table for chunk in self.chunks)

    @property
    def days(self) -> pl.DataFrame | None:
        days = [chunk.days for chunk in self.chunks if chunk.days is not None]
        return pl.concat(days) if days else None

    def write(self, path: Path) -> None:
        if path.suffix.lower() != ".parquet":
            write_table(self.table.collect(), path)
            return
        schema = self.table.clear().collect().to_arrow().schema
        with atomic(path) as draft, pq.ParquetWriter(draft, schema, compression="zstd") as writer:
            for chunk in self.chunks:
                writer.write_table(chunk.table.collect().to_arrow())


def chunk_rows(series: int, horizon: int) -> list[slice]:
    size = max(CHUNK_ROWS // horizon, 1)
    return [slice(first, first + size) for first in range(0, series, size)]


@stage("predict-from-{first}", cached=True)
def predict(predictor: Predictor, panel: Panel, first: int, days: bool) -> Chunk:
    """`panel` holds the featurized series from the row `first` on."""
    table = predictor.table(panel)
    profile = profile_forecast(table, panel, predictor.config)
    logger.info("Forecast series %s to %s", f"{first + 1:,}", f"{first + len(panel):,}")
    return Chunk(table.lazy(), profile, predictor.day_table(panel) if days else None)
