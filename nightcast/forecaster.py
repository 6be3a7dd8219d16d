"""What `fit` and `load` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Self

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import READING
from nightcast.tasks import pipeline, prediction
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.saving import save_model
from nightcast.tasks.prediction import Request
from nightcast.tasks.stage import Executor


@dataclass(frozen=True)
class Forecaster(Predictor):
    panel: Panel | None = field(default=None, repr=False)  # The training data, if it is still at hand.

    @classmethod
    def of(cls, predictor: Predictor, panel: Panel | None = None) -> Self:
        return cls(**vars(predictor), panel=panel)

    @property
    def totals_leaderboard(self) -> pl.DataFrame | None:
        """With `totals`, how each level fared in the backtest."""
        return self.totals.leaderboard if self.totals else None

    def predict(
        self, data: Any = None, *, by: str | Sequence[str] | None = None, over: int | str | None = None, **settings: Any
    ) -> pl.DataFrame:
        """Forecast from the end of `data`: a frame or a path, by default the data that `fit` was given.

        `by` sums the series that share these columns, and `by=[]` all of them. `over` sums so many steps, or each whole
        "day", "week", "month", "quarter" or "year". Other keywords override `quantiles`, `thresholds`, and the settings
        with which the training data was read, such as `target`.
        """
        return self._answer(data, settings, Request.of(by, over))

    def predict_days(self, data: Any = None, **settings: Any) -> pl.DataFrame:
        """For each calendar day that ends within the horizon, its mean and the chance that it passes each threshold."""
        return self._answer(data, settings, Request(days=True))

    def sample(self, data: Any = None, paths: int = 200, *, seed: int = 0, **settings: Any) -> pl.DataFrame:
        """Joint sample paths, as rows of series_id, path, time and y. Within a path, series and steps may be added."""
        return self._answer(data, settings, Request.of(paths=paths, seed=seed))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write JSON and arrays, no pickles. An earlier model in the folder is replaced, and other files kept."""
        save_model(self, folder)

    def _answer(self, data: Any, settings: dict[str, Any], request: Request) -> pl.DataFrame:
        path, frame = (data, None) if isinstance(data, str | PathLike) else (None, data)
        config, panel = prediction.reading_config(self, settings, path), self.panel
        request.check(self.with_settings(config, "thresholds"))
        if data is not None:
            panel = pipeline.read(Executor(), config, frame, request.by or ())[0].panel
        elif panel is None:
            raise NightcastError("A loaded model keeps no data: pass predict the history to forecast from.")
        elif given := [name for name, value in settings.items() if value is not None and name in READING]:
            raise NightcastError(f"{given[0]!r} says how to read data, so pass predict the data as well.")
        found = prediction.answer(Executor(), self, panel, config, request)
        return found if isinstance(found, pl.DataFrame) else found.table.collect()
