"""What `fit` and `load` return."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Self

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks import pipeline, prediction
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.saving import save_model
from nightcast.tasks.stage import Executor


@dataclass(frozen=True)
class Forecaster(Predictor):
    panel: Panel | None = field(default=None, repr=False)  # The training data, if it is still at hand.

    @classmethod
    def of(cls, predictor: Predictor, panel: Panel | None = None) -> Self:
        return cls(**vars(predictor), panel=panel)

    def predict(self, data: Any = None, **reading: Any) -> pl.DataFrame:
        """Forecast from the end of `data`: a frame or a path, by default the data that `fit` was given.

        Keywords override the settings with which the training data was read, such as `target`.
        """
        return pipeline.forecast(Executor(), self, *self._read(data, reading)).table.collect()

    def predict_days(self, data: Any = None, **reading: Any) -> pl.DataFrame:
        """For each calendar day that ends within the horizon, its mean and the chance that it passes each threshold."""
        prediction.check_days(self)
        days = pipeline.forecast(Executor(), self, *self._read(data, reading), days=True).days
        assert days is not None
        return days

    def save(self, folder: str | PathLike[str]) -> None:
        """Write JSON and arrays, no pickles. An earlier model in the folder is replaced, and other files kept."""
        save_model(self, folder)

    def _read(self, data: Any, settings: dict[str, Any]) -> tuple[Panel, Config]:
        path, frame = (data, None) if isinstance(data, str | PathLike) else (None, data)
        config = prediction.reading_config(self, settings, path)
        if data is not None:
            return pipeline.read(Executor(), config, frame)[0].panel, config
        if self.panel is None:
            raise NightcastError("A loaded model keeps no data: pass predict the history to forecast from.")
        if given := [name for name, value in settings.items() if value is not None]:
            raise NightcastError(f"{given[0]!r} says how to read data, so pass predict the data as well.")
        return self.panel, config
