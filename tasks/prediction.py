"""Forecasts newer data with a saved model, for every interface that does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from pydantic import TypeAdapter, ValidationError

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.periods import Over, Periods, parse_over
from nightcast.data_contracts.settings.config import OF_PREDICT, OF_PREDICT_TO_FILE, Config, refuse_unused
from nightcast.data_contracts.settings.loading import overridden
from nightcast.data_contracts.settings.training import Grouping
from nightcast.tasks import pipeline
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage import delivery
from nightcast.tasks.totals import joint, tables
from nightcast.tasks.totals.forecasting import Sampling
from nightcast.tasks.totals.groups import Hierarchy

MAX_PATHS, MAX_PATH_ROWS = 10_000, 100_000_000
_GROUPING: TypeAdapter[tuple[str, ...] | None] = TypeAdapter(Grouping | None)


@dataclass(frozen=True)
class Request:
    """What is wanted in place of the forecast of each series and step."""

    by: tuple[str, ...] | None = None
    over: Over | None = None
    paths: int | None = None
    seed: int = 0
    days: bool = False

    @classmethod
    def of(
        cls, by: object = None, over: object = None, paths: object = None, seed: int = 0, days: bool = False
    ) -> Self:
        """From what a user gave."""
        try:
            columns = _GROUPING.validate_python(by)
        except ValidationError:
            raise NightcastError(
                f"`by` cannot be {by!r}: give the names of columns, or [] for the grand total."
            ) from None
        if paths is not None and not (str(paths).isdecimal() and 0 < int(str(paths)) <= MAX_PATHS):
            raise NightcastError(f"`paths` cannot be {paths!r}: give a number from 1 to {MAX_PATHS:,}.")
        if (by is not None or over is not None) + (paths is not None) + days > 1:
            raise NightcastError("Ask for sums, for paths or for daily chances: each is a table of its own.")
        return cls(
            columns, None if over is None else parse_over(over), None if paths is None else int(str(paths)), seed, days
        )

    def check(self, predictor: Predictor) -> None:
        if self.days and not predictor.forecasts_days:
            raise NightcastError("Daily chances need data finer than a day, and a model trained with `thresholds`.")


def reading_config(
    predictor: Predictor, settings: Mapping[str, Any], path: object = None, used: Sequence[str] = OF_PREDICT
) -> Config:
    """The settings with which the training data was read, under those given now. Without a path, there is no `data`."""
    takes = "a trained model, which takes only `quantiles`, `thresholds` and the settings that say how to read data"
    refuse_unused(settings, used, takes)
    kept = predictor.config.model_dump(exclude_unset=True, exclude={"data"})
    return Config.parse(overridden(kept, {**settings, "data": path}))


def answer(
    execute: Executor, predictor: Predictor, panel: Panel, config: Config, request: Request
) -> ForecastTables | pl.DataFrame:
    """The forecast, or the table that is wanted in its place."""
    predictor = predictor.with_settings(config, "quantiles", "thresholds", "minimum", "maximum")
    request.check(predictor)
    if request.paths:
        return _paths(execute, predictor, panel, request.paths, request.seed)
    if request.by is not None or request.over:
        return _sums(execute, predictor, panel, request.by, request.over or 1)
    forecast = pipeline.forecast(execute, predictor, panel, config, request.days)
    return forecast if forecast.days is None else forecast.days


def _sums(
    execute: Executor, predictor: Predictor, panel: Panel, by: tuple[str, ...] | None, over: Over
) -> pl.DataFrame:
    config = predictor.config.model_copy(update={"metric": predictor.goal.metric})
    predictor.check_fits(panel)
    for end in np.unique(panel.ends).tolist():  # A period that does not fit is refused before any work.
        Periods.of(panel.grid, end + config.gap, config.horizon, over, config.hours_end)
    if by is None:
        each = Hierarchy.of(panel, (), each_series=True)
        sampling = Sampling.of(predictor, panel, each, joint.PATHS)
        forecast, parts, _ = pipeline.forecast_jointly(execute, predictor, panel, sampling)
        return execute(tables.sums_over_time, parts, forecast.reasons, config, over)
    hierarchy = Hierarchy.of(panel, [*config.totals, by])
    _, parts, _ = pipeline.forecast_jointly(execute, predictor, panel, Sampling.of(predictor, panel, hierarchy))
    return execute(tables.sums_across, parts, hierarchy, config, over)


def _paths(execute: Executor, predictor: Predictor, panel: Panel, count: int, seed: int) -> pl.DataFrame:
    config = predictor.config
    if (rows := len(panel) * config.horizon * count) > MAX_PATH_ROWS:
        raise NightcastError(
            f"{count:,} paths of {len(panel):,} series would take {rows:,} rows, and the limit is {MAX_PATH_ROWS:,}. "
            "Ask for fewer, or for sums with `by` and `over`."
        )
    hierarchy = Hierarchy.of(panel, config.totals, each_series=True)
    sampling = Sampling.of(predictor, panel, hierarchy, count, seed)
    forecast, parts, _ = pipeline.forecast_jointly(execute, predictor, panel, sampling)
    return execute(tables.path_table, parts, hierarchy, forecast.reasons, config)


def predict_to_file(
    execute: Executor, predictor: Predictor, data: str, out: str, settings: Mapping[str, Any], request: Request
) -> tuple[int, int]:
    """Return how many rows were written, from how many series. No file that is or was an input is overwritten."""
    config = reading_config(predictor, settings, data, OF_PREDICT_TO_FILE)
    config = Config.parse(overridden(config.model_dump(exclude_unset=True), {"write": out}))
    assert config.write
    delivery.check(config.write, [*config.locations, *predictor.config.locations])
    request.check(predictor.with_settings(config, "thresholds"))
    panel = pipeline.read(execute, config, by=request.by or ())[0].panel
    found = answer(execute, predictor, panel, config, request)
    rows, table = (
        (len(found), found.lazy()) if isinstance(found, pl.DataFrame) else (len(panel) * config.horizon, found.table)
    )
    execute(delivery.deliver, config.write, config.write_table, table)
    return rows, len(panel)
