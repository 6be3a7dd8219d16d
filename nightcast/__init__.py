"""Forecasts many time series every night.

    forecaster = nightcast.fit("views.csv", horizon=62)
    forecaster.predict()

Importing this is instant: PyTorch and Polars load with the first call.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any

from nightcast.data_contracts.errors import ContractError, NightcastError

if TYPE_CHECKING:
    import polars as pl

    from nightcast.data_contracts.settings.config import Config
    from nightcast.forecaster import Forecaster

__all__ = ["ContractError", "NightcastError", "backtest", "fit", "load"]

# Read as PyTorch loads. Threads that spin as they wait make two runs on one machine over ten times as slow.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def fit(data: Any, horizon: int | None = None, **settings: Any) -> Forecaster:
    """Backtest, train and combine a preset's models, with no server and no tracking.

    `data` is a Polars, pandas or Arrow table, a path to data or to a YAML config, or a built-in config's name.
    The keywords are those of a config file, such as `metric`, `preset`, `models`, `id`, `time` and `target`.
    Only with the keyword `out` are any files written: the same folder as `nightcast run` writes.
    """
    from nightcast.forecaster import Forecaster, Training
    from nightcast.tasks import pipeline
    from nightcast.tasks.stage import Executor

    (config, frame), execute = _settings(data, horizon, settings, "`fit`"), Executor()
    if settings.get("write") and settings.get("out") is None:
        raise NightcastError("`fit` writes nothing without `out`, so give that too, or use the table from `predict`.")
    if settings.get("out") is None:
        reading, verdicts = pipeline.read(execute, config, frame)
        trained = pipeline.fit(execute, config, reading)
    else:
        findings, _ = pipeline.run(execute, config, frame)
        trained, verdicts = findings.trained, findings.verdicts
    return Forecaster.of(trained.predictor, Training(trained, verdicts))


def backtest(data: Any, horizon: int | None = None, *, cutoffs: Any, **settings: Any) -> pl.DataFrame:
    """Every model's forecasts, and the ensemble's, from each of your own cutoffs, with the actuals.

    A cutoff is the last time that is seen; a bare date includes its whole day. The rest is as for `fit`.
    """
    from nightcast.tasks import pipeline
    from nightcast.tasks.cutoffs import backtest_at
    from nightcast.tasks.stage import Executor

    config, frame = _settings(
        data, horizon, settings, "`backtest`", "out", "write", "write_table", "compare", "totals", "thresholds"
    )
    cutoffs = list(cutoffs) if isinstance(cutoffs, Iterable) and not isinstance(cutoffs, str) else [cutoffs]
    return backtest_at(Executor(), config, pipeline.read(Executor(), config, frame)[0], cutoffs)


def _settings(data: Any, horizon: int | None, settings: dict[str, Any], job: str, *unused: str) -> tuple[Config, Any]:
    """The config, and the data if it is a frame."""
    from nightcast.data_contracts.settings.config import OF_FIT, Config, refuse_unused
    from nightcast.data_contracts.settings.loading import overridden, settings_of

    refuse_unused(
        settings, [name for name in OF_FIT if name not in unused], f"{job}, which runs once and in this process"
    )
    base, frame = (settings_of(data), None) if isinstance(data, str | PathLike) else ({}, data)
    return Config.parse(overridden(base, settings | {"horizon": horizon})), frame


def load(folder: str | PathLike[str], models: str | Iterable[str] = ()) -> Forecaster:
    """Open what `Forecaster.save` wrote, or the model in a run's folder.

    A folder never chooses what is imported, so `models` must name any custom model in it, as in "blend:Blend".
    """
    from nightcast.forecaster import Forecaster
    from nightcast.tasks.ensemble.saving import load_model

    return Forecaster.of(load_model(folder, models.split(",") if isinstance(models, str) else models))
