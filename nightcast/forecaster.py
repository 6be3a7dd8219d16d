"""What `fit` and `load` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import Any, Self

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, counted
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import READING, Config
from nightcast.tasks import pipeline, prediction
from nightcast.tasks.ensemble.backtest_rows import backtest_rows
from nightcast.tasks.ensemble.evaluation import Evaluation, evaluate, no_errors
from nightcast.tasks.ensemble.explanation import explain
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.saving import save_model
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.prediction import Request
from nightcast.tasks.report.explanation import explanation_page
from nightcast.tasks.report.explorer import examples, explorer
from nightcast.tasks.report.page import Findings
from nightcast.tasks.report.results import Results, row_named
from nightcast.tasks.report.templates import Page, render
from nightcast.tasks.report.verdict import leaderboard_text
from nightcast.tasks.stage import Executor
from nightcast.tasks.validate.verdicts import Verdict


def _row_of(panel: Panel, series: object) -> int:
    return row_named(pl.Series(panel.ids.tolist()), str(series), may_guess=True)


@dataclass(frozen=True)
class Training:
    trained: Trained
    verdicts: list[Verdict]

    @cached_property
    def evaluation(self) -> Evaluation:
        return evaluate(self.trained)


@dataclass(frozen=True, repr=False)
class Forecaster(Predictor):
    panel: Panel | None = field(default=None, repr=False)  # The training data, if it is still at hand.
    training: Training | None = field(default=None, repr=False)  # And what was found in training on it.

    @classmethod
    def of(cls, predictor: Predictor, training: Training | None = None) -> Self:
        return cls(**vars(predictor), panel=training.trained.reading.panel if training else None, training=training)

    def __repr__(self) -> str:
        return f"A forecaster of {counted(self.config.horizon, f'{self.grid.name} step')}.\n{leaderboard_text(self)}"

    @property
    def errors(self) -> pl.DataFrame:
        """Each series' error and bias in the backtest's last fold."""
        return self._trained("errors").evaluation.by_series.select("series_id", "error", "bias")

    @property
    def backtest(self) -> pl.DataFrame:
        """Every model's forecasts of every fold, with the actuals."""
        trained = self._trained("backtest").trained
        return backtest_rows(trained.combination.folds, trained.combination.priors, trained.plan, self.config.quantiles)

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

    def explain(self, series: object, data: Any = None) -> pl.DataFrame:
        """One series' forecast as a level, a trend, seasons, each covariate and the rest, which add up to it."""
        panel, config = self._history(data, {})
        return self._explained(panel, config, _row_of(panel, series))

    def plot(self, series: object = None, data: Any = None, *, explain: bool = False) -> Page:
        """One series or total: its history, backtest, forecast and interval. By default, a typical one.

        With `explain`, the parts of a series' forecast instead.
        """
        panel, config = self._history(data, {})
        if explain:
            row = 0 if series is None else _row_of(panel, series)
            return explanation_page(panel.ids[row], self._explained(panel, config, row), panel.grid)
        errors = self.training.evaluation.by_series if self.training and data is None else no_errors(self.goal)
        results = Results.of(self, panel, pipeline.forecast(Executor(), self, panel, config), errors)
        row = next(iter(examples(results).values())) if series is None else results.row_of(str(series), may_guess=True)
        one = explorer(results, {"": row}, only=True)
        return Page(render("plot.html", title=results.index[row, "series_id"], explorer=one), 520)

    def report(self, path: str | PathLike[str] | None = None) -> Page:
        """The report that `nightcast run` writes. With a path, it is saved there too."""
        training, (panel, config) = self._trained("report"), self._history(None, {})
        tables = pipeline.forecast(Executor(), self, panel, config, self.forecasts_days)
        page = Page(Findings(training.verdicts, training.trained, training.evaluation, tables).page(alone=True), 900)
        if path is not None:
            page.save(path)
        return page

    def read(self, data: Any, by: Sequence[str] = ()) -> Panel:
        """The data as `predict` reads it."""
        return self._history(data, {}, by)[0]

    def save(self, folder: str | PathLike[str]) -> None:
        """Write JSON and arrays, no pickles. An earlier model in the folder is replaced, and other files kept."""
        save_model(self, folder)

    def _explained(self, panel: Panel, config: Config, row: int) -> pl.DataFrame:
        series = self.ready(panel, slice(row, row + 1))
        published = self.outlook(series)[0].forecast[0, self.goal.gap :].astype(float)
        if self.totals and self.goal.metric == "rmse":  # Then the totals have moved it.
            table = pipeline.forecast(Executor(), self, panel, config).of_series(np.array([row]))
            published = table["forecast"].to_numpy()
        return explain(self, series, published)

    def _trained(self, wanted: str) -> Training:
        if self.training is None:
            raise NightcastError(
                f"A loaded model keeps no `{wanted}`: find it in the run's folder, or call `fit` again."
            )
        return self.training

    def _history(self, data: Any, settings: dict[str, Any], by: Sequence[str] = ()) -> tuple[Panel, Config]:
        path, frame = (data, None) if isinstance(data, str | PathLike) else (None, data)
        config = prediction.reading_config(self, settings, path)
        if data is not None:
            return pipeline.read(Executor(), config, frame, by)[0].panel, config
        if self.panel is None:
            raise NightcastError("A loaded model keeps no data: pass it the history to forecast from.")
        if given := [name for name, value in settings.items() if value is not None and name in READING]:
            raise NightcastError(f"{given[0]!r} says how to read data, so pass predict the data as well.")
        return self.panel, config

    def _answer(self, data: Any, settings: dict[str, Any], request: Request) -> pl.DataFrame:
        found = prediction.answer(Executor(), self, *self._history(data, settings, request.by or ()), request)
        return found if isinstance(found, pl.DataFrame) else pl.concat(found.parts())
