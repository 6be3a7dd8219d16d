"""Forecasts a panel in chunks, so that memory does not grow with the number of series."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from nightcast.data_contracts import buffers
from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name, step_table
from nightcast.data_contracts.settings.config import Config
from nightcast.models.local.fallback import CLOSED, EMPTY
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.tasks.ensemble.predictor import Predictor, reason_column
from nightcast.tasks.stage import stage
from nightcast.tasks.validate.profiles import profile_forecast

CHUNK_ROWS = 1_000_000

logger = logging.getLogger(__name__)


def number_columns(config: Config) -> list[str]:
    return ["forecast", *map(quantile_name, config.quantiles), *map(chance_name, config.thresholds), "mean"]


@dataclass(frozen=True)
class Numbers:
    """The published forecast of some series, without their ids and times."""

    values: np.ndarray  # [number_columns, series, steps]
    reasons: np.ndarray  # For each series, the index of its fallback reason.
    closed: np.ndarray  # [series, steps], as packed bits.

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        values = np.concatenate([part.values for part in parts], axis=1)
        return cls(values, *(np.concatenate([getattr(part, name) for part in parts]) for name in ("reasons", "closed")))

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(self.values[:, rows], self.reasons[rows], self.closed[rows])

    def table(self, panel: Panel, config: Config) -> pl.DataFrame:
        """Without the id columns."""
        columns = dict(zip(number_columns(config), self.values.astype(np.float64), strict=True))
        is_closed = np.unpackbits(self.closed, axis=1, count=config.horizon)
        why = reason_column(np.where(is_closed, CLOSED, self.reasons[:, None]).ravel())
        return step_table(panel.grid, panel.ids, panel.ends + config.gap, columns).select(
            pl.exclude("mean"), why, "mean"
        )


@dataclass(frozen=True)
class Chunk:
    numbers: Numbers
    profile: pl.DataFrame
    days: pl.DataFrame | None
    marginals: Marginals | None  # Of the series whose paths will be drawn.


def chunk_rows(series: int, horizon: int) -> list[slice]:
    return slices(series, CHUNK_ROWS // horizon)


def _forecast_block(predictor: Predictor, panel: Panel, days: bool, drawn: np.ndarray | None, rows: slice) -> Chunk:
    config, gap = predictor.config, predictor.goal.gap
    series = predictor.with_own_features(panel.take(rows).packed())
    outlook, reasons = predictor.outlook(series)
    columns = [outlook.forecast, *map(outlook.quantile, config.quantiles), *map(outlook.above, config.thresholds)]
    values = np.array([*columns, outlook.mean])[..., gap:]
    values[:, reasons == EMPTY] = np.nan
    closed = np.zeros(values.shape[1:], bool) if outlook.closed is None else outlook.closed[:, gap:]
    numbers, marginals = Numbers(values, reasons.astype(np.int8), np.packbits(closed, axis=1)), None
    if drawn is not None:
        kept = np.flatnonzero(drawn[rows])
        marginals = outlook.marginals.take(kept).after(gap).zero_at(reasons[kept, None] == EMPTY)
    profile = profile_forecast(numbers.table(series, config), series, config)
    return Chunk(numbers, profile, predictor.day_table(outlook) if days else None, marginals)


@stage("predict-from-{first}", cached=True)
def predict(predictor: Predictor, panel: Panel, first: int, days: bool, drawn: np.ndarray | None = None) -> Chunk:
    """`panel` holds the series from the row `first` on. `drawn` marks those whose paths will be drawn."""
    parts = predictor.by_block(partial(_forecast_block, predictor, panel, days, drawn), len(panel))
    numbers = Numbers.concatenate([part.numbers for part in parts])
    if first:
        numbers = replace(numbers, values=buffers.on_disk(numbers.values))
    logger.info("Forecast series %s to %s", f"{first + 1:,}", f"{first + len(panel):,}")
    return Chunk(
        numbers,
        pl.concat([part.profile for part in parts], rechunk=True),
        pl.concat(part.days for part in parts if part.days is not None) if days else None,
        None if drawn is None else Marginals.concatenate([one.marginals for one in parts if one.marginals is not None]),
    )
