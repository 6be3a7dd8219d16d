"""Forecasts many time series every night.

    forecaster = nightcast.fit("views.csv", horizon=62)
    forecaster.predict()

Importing this is instant: PyTorch and Polars load with the first call.
"""

from __future__ import annotations

from os import PathLike
from typing import TYPE_CHECKING, Any

from nightcast.data_contracts.errors import ContractError, NightcastError

if TYPE_CHECKING:
    from nightcast.tasks.forecaster import Forecaster

__all__ = ["ContractError", "NightcastError", "fit", "load"]


def fit(data: Any, horizon: int | None = None, **settings: Any) -> Forecaster:
    """Backtest, train and combine a preset's models, with no server and no tracking.

    `data` is a Polars, pandas or Arrow table, a path to data or to a YAML config, or a built-in config's name.
    The keywords are those of a config file, such as `metric`, `preset`, `models`, `id`, `time` and `target`.
    """
    from nightcast.data_contracts.config import Config, load_config
    from nightcast.tasks import inputs, pipeline

    if isinstance(data, str | PathLike):
        config, data = load_config(str(data), horizon=horizon, **settings), None
    else:
        config = Config.parse({key: v for key, v in (settings | {"horizon": horizon}).items() if v is not None})
    reading = inputs.checked_reading(config, data)
    return pipeline.fit(reading.panel, pipeline.pinned(config, reading))


def load(folder: str | PathLike[str]) -> Forecaster:
    """Open what `Forecaster.save` wrote, or the model in a run's folder."""
    from nightcast.tasks.forecaster import Forecaster

    return Forecaster.load(folder)
