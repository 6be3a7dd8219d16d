"""Forecasts many time series every night.

    forecaster = nightcast.fit("views.csv", horizon=62)
    forecaster.predict()

Importing this is instant: PyTorch and Polars load with the first call.
"""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from nightcast.data_contracts.errors import ContractError, NightcastError

if TYPE_CHECKING:
    from nightcast.forecaster import Forecaster

__all__ = ["ContractError", "NightcastError", "fit", "load"]


def fit(data: Any, horizon: int | None = None, **settings: Any) -> Forecaster:
    """Backtest, train and combine a preset's models, with no server and no tracking.

    `data` is a Polars, pandas or Arrow table, a path to data or to a YAML config, or a built-in config's name.
    The keywords are those of a config file, such as `metric`, `preset`, `models`, `id`, `time` and `target`.
    Only with the keyword `out` are any files written: the same folder as `nightcast run` writes.
    """
    from nightcast.data_contracts.settings.config import OF_FIT, Config, refuse_unused
    from nightcast.data_contracts.settings.loading import overridden, settings_of
    from nightcast.forecaster import Forecaster
    from nightcast.tasks import pipeline
    from nightcast.tasks.stage import Executor

    refuse_unused(settings, OF_FIT, "`fit`, which runs once and in this process")
    base, frame = (settings_of(data), None) if isinstance(data, str | PathLike) else ({}, data)
    config, execute = Config.parse(overridden(base, settings | {"horizon": horizon})), Executor()
    if settings.get("out") is None:
        reading, _ = pipeline.read(execute, config, frame)
        trained = pipeline.fit(execute, config, reading)
    else:
        findings, _ = pipeline.run(execute, config, frame)
        trained = findings.trained
    return Forecaster.of(trained.predictor, trained.reading.panel)


def load(folder: str | PathLike[str], models: str | Iterable[str] = ()) -> Forecaster:
    """Open what `Forecaster.save` wrote, or the model in a run's folder.

    A folder never chooses what is imported, so `models` must name any custom model in it, as in "blend:Blend".
    """
    from nightcast.forecaster import Forecaster
    from nightcast.tasks.ensemble.saving import load_model

    return Forecaster.of(load_model(folder, models.split(",") if isinstance(models, str) else models))
