"""The one backtester: takes a model through folds, carrying its weights from each cutoff to the next."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nightcast.data_contracts.batches import even_parts, slices
from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, Goal, History, Model, Probabilistic
from nightcast.models.evaluation.folds import Fold, Points
from nightcast.models.evaluation.metrics import error_scale, point_errors, ratio, terms
from nightcast.models.traits import Traits

# Shares of the first fit's training, spent at each later fold and on all the data.
FOLD_EFFORT, FINAL_EFFORT = 0.25, 0.5
POINTS_AT_ONCE = 2_000_000  # All the windows of a long test period would fill the memory.
POINTS_IN_CACHE = 40_000


@dataclass(frozen=True)
class Split:
    """A fold of a panel, whose features are those of the fold's cutoff."""

    panel: Panel
    fold: Fold
    others: Panel | None = None  # Other series to learn from, in place of this panel's history.

    @property
    def training(self) -> Panel:
        return self.fold.history(self.panel) if self.others is None else self.others


@dataclass(frozen=True)
class Scoring:
    metrics: tuple[str, ...]
    keep_forecasts: bool = True
    counts: bool = False  # Round forecasts of counts before scoring them.
    needs: int = 0  # Score only windows with a value among this many last steps; 0 for all.


@dataclass(frozen=True)
class FoldResult:
    errors: dict[str, float]
    forecast: np.ndarray | None  # [windows, horizon], in the order of the fold's points.
    fit_seconds: float  # Of the processor, as are the next.
    score_seconds: float
    distribution: Forecast | None = None  # Kept with the forecast, if the model gives one.


@dataclass(frozen=True)
class Backtest:
    folds: list[FoldResult]
    histories: list[History]  # Of each fit, the final one included.
    final: Fitted | None
    trainable_weights: int | None
    seconds: float  # On the clock.
    tested: Fitted | None = None  # The last fold's fit, where there are covariates to rank with it.

    @property
    def forecasts(self) -> list[np.ndarray]:
        """Each fold's, if they were kept."""
        return [fold.forecast for fold in self.folds if fold.forecast is not None]

    @property
    def results(self) -> list[Forecast | np.ndarray]:
        """The same, as distributions where the model gives them."""
        return [fold.distribution or fold.forecast for fold in self.folds if fold.forecast is not None]

    @property
    def ran_out_of_time(self) -> bool:
        return any(history.stopped == "time limit" for history in self.histories)

    @property
    def curve(self) -> list[dict[str, float]]:
        """The learning curves of all the fits, end to end."""
        points, done = [], 0
        for history in self.histories:
            points += [point | {"step": point["step"] + done} for point in history.curve]
            done += history.steps
        return points


class Scorer:
    """Sums a split's errors, a group of series at a time."""

    def __init__(self, split: Split, goal: Goal, scoring: Scoring) -> None:
        self.split, self.goal, self.scoring = split, goal, scoring
        self.totals, self.counts = dict.fromkeys(scoring.metrics, 0.0), dict.fromkeys(scoring.metrics, 0.0)
        history = split.fold.history(split.panel)
        self.scale = error_scale(history, goal.season) if "mase" in scoring.metrics else np.ones(len(history))

    def groups(self) -> Iterator[Points]:
        panel, fold = self.split.panel, self.split.fold
        size = len(panel) * self.goal.horizon * len(fold.shifts(self.goal))
        for series in even_parts(len(panel), size, POINTS_AT_ONCE):
            points = fold.points(panel, self.goal, series)
            if self.scoring.needs:
                for windows, block in points.inputs.blocks(self.scoring.needs):
                    points.truth[windows[np.isnan(block).all(axis=1)]] = np.nan
            yield points

    def add(self, points: Points, forecast: np.ndarray) -> None:
        if self.scoring.counts:
            forecast = Traits.of(points.inputs).conform(forecast)
        scale, size = self.scale[points.rows], POINTS_IN_CACHE // self.goal.horizon + 1
        forecast, truth = points.inputs.with_base(forecast), points.inputs.with_base(points.truth)
        for part in slices(len(forecast), size):
            weights = None if points.inputs.weights is None else points.inputs.weights[part]
            for metric in self.scoring.metrics:
                errors = point_errors(metric, forecast[part], truth[part], scale[part])
                above, below = terms(metric, errors, truth[part], weights)
                self.totals[metric] += float(above.sum(dtype=np.float64))
                self.counts[metric] += float(below.sum(dtype=np.float64))

    def errors(self) -> dict[str, float]:
        """NaN where no point could be scored."""
        return {metric: float(ratio(metric, total, self.counts[metric])) for metric, total in self.totals.items()}


def score_forecast(forecast: np.ndarray, split: Split, goal: Goal, scoring: Scoring) -> dict[str, float]:
    """The errors of a forecast that a backtest kept, or of a blend of such."""
    scorer, done = Scorer(split, goal, scoring), 0
    for points in scorer.groups():
        scorer.add(points, forecast[done : done + len(points.rows)])
        done += len(points.rows)
    return scorer.errors()


def backtest(
    model: Model, splits: Sequence[Split], scoring: Scoring, final: Panel | None = None, time_limit: float | None = None
) -> Backtest:
    """Fit up to each fold, and forecast its windows. With `final`, go on to fit on that panel, and keep the fit."""
    efforts = [1.0] + [FOLD_EFFORT] * (len(splits) - 1) + ([] if final is None else [FINAL_EFFORT])
    started, results, histories = time.monotonic(), [], list[History]()

    def fit(panel: Panel, warm: Fitted | None) -> Fitted:
        effort, *later = efforts[len(histories) :]
        allowance = None
        if time_limit is not None:
            allowance = max(time_limit - (time.monotonic() - started), 1e-3) * effort / (effort + sum(later))
        fitted = model.fit(panel, warm, effort, allowance)
        histories.append(fitted.history)
        return fitted

    fitted = None
    for split in splits:
        before = time.process_time()
        fitted = fit(split.training, fitted)
        after, scorer, forecasts, distributions = time.process_time(), Scorer(split, model.goal, scoring), [], []
        for points in scorer.groups():
            if scoring.keep_forecasts and isinstance(fitted, Probabilistic):
                distributions.append(fitted.forecast(points.inputs))
                forecast = distributions[-1].point(model.goal.metric)
            else:
                forecast = fitted.predict(points.inputs)
            scorer.add(points, forecast)
            if scoring.keep_forecasts:
                forecasts.append(forecast)
        kept = np.concatenate(forecasts) if forecasts else None
        distribution = Forecast.concatenate(distributions) if distributions else None
        results.append(FoldResult(scorer.errors(), kept, after - before, time.process_time() - after, distribution))
    weights = fitted.trainable_weights if fitted else None
    last = None if final is None else fit(final, fitted)
    tested = fitted if final is not None and (final.future or final.past) else None
    return Backtest(results, histories, last, weights, time.monotonic() - started, tested)
