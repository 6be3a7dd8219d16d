"""Scores the forecasts that were issued against the actuals that have come, on a fixed sample of a large panel."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import quantile_name
from nightcast.data_contracts.settings.config import Config
from nightcast.models import registry
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Goal
from nightcast.models.evaluation.metrics import error_scale, point_errors, ratio, terms
from nightcast.models.rebasing import rebased
from nightcast.tasks.ensemble.evaluation import errors_by_series, no_errors
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.segments import segments
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.disk import numbered, numbers_in, root_of
from nightcast.tasks.nightly.ledger import Accuracy, Ledger, Night, Score
from nightcast.tasks.totals.history import LEVEL, sum_history

SAMPLE, TOTALS_SAMPLE = "sample.parquet", "totals.parquet"
SEGMENT = "by "
COMPARED = ("forecast", "naive", "seasonal-naive")


def baseline(name: str, goal: Goal, history: Panel) -> np.ndarray:
    history = rebased(history)
    return history.with_base(registry.create(name, goal).fit(history).predict(history))


def sample_of(predictor: Predictor, panel: Panel, forecast_of: Callable[[np.ndarray], pl.DataFrame]) -> pl.DataFrame:
    """A row per sampled series, with all that scoring needs and that is known only at the time of issue."""
    config, goal = predictor.config, predictor.goal
    rows = np.flatnonzero(panel.lengths > 0)
    rows = rows[spread_rows(len(rows), config.backtest_series)]
    history, levels = panel.take(rows), config.quantiles
    bounds = {"low": quantile_name(levels[0]), "high": quantile_name(levels[-1])} if len(levels) > 1 else {}
    arrays = {name: baseline(name, goal, history)[:, goal.gap :] for name in COMPARED[1:]}
    forecast = forecast_of(rows)
    for name, column in ({"forecast": "forecast"} | bounds).items():
        arrays[name] = forecast[column].to_numpy().reshape(len(rows), -1)
    scale = error_scale(history, goal.season)
    facts = {"series_id": history.ids.tolist(), "first": history.ends + goal.gap, "scale": scale}
    facts |= {} if history.weights is None else {"weight": history.weights}
    groups = {SEGMENT + name: labels.tolist() for name, labels in segments(history)}
    return pl.DataFrame(facts | groups | {name: array.astype(np.float64) for name, array in arrays.items()})


def write_samples(predictor: Predictor, panel: Panel, tables: ForecastTables, folder: Path) -> None:
    sample_of(predictor, panel, tables.of_series).write_parquet(folder / SAMPLE)
    if totals := tables.totals:
        levels = pl.DataFrame({"series_id": totals.history.ids.tolist(), LEVEL: totals.history.static[LEVEL].tolist()})
        sample = sample_of(predictor, totals.history, totals.of_series)
        sample.join(levels, on="series_id", maintain_order="left").write_parquet(folder / TOTALS_SAMPLE)


def _against(sample: pl.DataFrame, panel: Panel, index: Mapping[str, int], metric: str) -> np.ndarray:
    """The `_tallies` of a sample, by the actuals that the panel now has."""
    rows, first = np.array([index[name] for name in sample["series_id"].to_list()]), sample["first"].to_numpy()
    width = min(len(sample["forecast"][0]), int((panel.ends[rows] - first).max()))
    return _tallies(sample, panel.exact_window(rows, first, max(width, 0)), metric)


def _tallies(sample: pl.DataFrame, truth: np.ndarray, metric: str) -> np.ndarray:
    """[7, series, steps]: if a point counts; the three errors; if it has an interval, and lies in it; the divisor."""

    def array(name: str) -> np.ndarray:
        return sample[name].to_numpy()[:, : truth.shape[1]]

    errors = [point_errors(metric, array(name), truth, sample["scale"].to_numpy()) for name in COMPARED]
    scored, bounded = ~np.isnan(errors[0]), "low" in sample.columns
    inside = (array("low") <= truth) & (truth <= array("high")) if bounded else ~scored
    weights = sample["weight"].to_numpy() if "weight" in sample.columns else None
    above, below = zip(*(terms(metric, one, truth, weights) for one in errors), strict=True)
    return np.where(scored, np.stack([scored, *above, scored & bounded, inside, below[0]]), 0)


def _score(sums: np.ndarray, metric: str) -> Score:
    error, naive, seasonal = ratio(metric, sums[1:4], sums[6])
    coverage = sums[5] / sums[4] if sums[4] else None
    return Score(points=round(sums[0]), error=error, naive=naive, seasonal_naive=seasonal, coverage=coverage)


def live_errors(root: Path, ledger: Ledger, panel: Panel, goal: Goal) -> pl.DataFrame:
    """For each series, of the oldest forecast that is within a horizon of the present, and so has the most actuals."""
    end, issued = int(panel.ends.max()), set(numbers_in(root / "issued"))
    kept = [night for night in ledger.regular if night.end < end and night.number in issued]
    night = next((night for night in kept if night.end >= end - goal.horizon), kept[-1] if kept else None)
    if night is None:
        return no_errors(goal)
    index = {name: row for row, name in enumerate(panel.ids.tolist())}
    sample = pl.read_parquet(numbered(root / "issued", night.number) / SAMPLE, glob=False)
    sample = sample.filter(pl.col("series_id").is_in(list(index)))
    rows, forecast = np.array([index[name] for name in sample["series_id"]], int), sample["forecast"].to_numpy()
    truth = panel.exact_window(rows, first := sample["first"].to_numpy(), forecast.shape[1])
    errors = point_errors(goal.metric, forecast, truth, sample["scale"].to_numpy())
    return errors_by_series(panel.ids[rows], first, forecast, truth, errors, goal.metric)


def _score_totals(config: Config, panel: Panel, folders: Sequence[Path], metric: str) -> dict[str, Score]:
    """By level. Their actuals are summed from the series as these are now grouped."""
    files = [folder / TOTALS_SAMPLE for folder in folders if (folder / TOTALS_SAMPLE).exists()]
    if not (config.totals and files):
        return {}
    goal = Goal(config.gap + config.horizon, metric, (config.season or panel.grid.seasons[0],))
    history, levels = sum_history(panel, config.totals, goal), defaultdict[str, np.ndarray](lambda: np.zeros(7))
    index = {name: row for row, name in enumerate(history.ids.tolist())}
    for file in files:
        sample = pl.read_parquet(file, glob=False).filter(pl.col("series_id").is_in(list(index)))
        for (level,), own in sample.group_by(LEVEL, maintain_order=True):
            levels[level] += _against(own, history, index, metric).sum(axis=(1, 2), dtype=np.float64)
    return {level: _score(sums, metric) for level, sums in levels.items() if sums[6]}


def score_issued(config: Config, ledger: Ledger, panel: Panel) -> Ledger:
    """The ledger, with every kept forecast scored afresh, so that late and revised actuals count."""
    from nightcast.models.threads import side_by_side

    ledger, root, quantiles = ledger.model_copy(deep=True), root_of(config.name), config.quantiles
    index, day = {name: row for row, name in enumerate(panel.ids.tolist())}, steps_in(panel.grid, 1)
    steps: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(7))
    groups: dict[str, dict[str, np.ndarray]] = defaultdict(lambda: defaultdict(lambda: np.zeros(7)))
    counted: list[Path] = []
    newest = {night.end: night for night in ledger.nights if not night.undone}  # One that was run again counts once.
    issued = [night for night in map(ledger.night, numbers_in(root / "issued")) if not night.undone]

    def sums_of(night: Night) -> tuple[np.ndarray, np.ndarray, pl.DataFrame]:
        """By step and by series, with each series' segments."""
        sample = pl.read_parquet(numbered(root / "issued", night.number) / SAMPLE, glob=False)
        tallies, labels = _against(sample, panel, index, night.metric), sample.select(pl.selectors.starts_with(SEGMENT))
        return tallies.sum(axis=1, dtype=np.float64), tallies.sum(axis=2, dtype=np.float64), labels

    for night, (by_step, by_series, labels) in zip(issued, side_by_side(sums_of, issued), strict=True):
        night.live, night.first_day = (
            _score(part.sum(axis=1), night.metric) if part[6].any() else None for part in (by_step, by_step[:, :day])
        )
        if newest[night.end] is not night or not (ledger.champions and night.is_like(ledger.published)):
            continue
        counted.append(numbered(root / "issued", night.number))
        for step in np.flatnonzero(by_step[6]):
            steps[int(step) + 1] += by_step[:, step]
        for column in labels:
            for label in column.unique():
                groups[column.name.removeprefix(SEGMENT)][label] += by_series[:, (column == label).to_numpy()].sum(1)
    ledger.accuracy = None
    if steps:
        metric = ledger.published.metric
        ledger.accuracy = Accuracy(
            overall=_score(np.sum(list(steps.values()), axis=0), metric),
            nominal_coverage=round(quantiles[-1] - quantiles[0], 6) or None,
            by_step={step: _score(steps[step], metric) for step in sorted(steps)},
            by_segment={
                by: {label: _score(sums, metric) for label, sums in sorted(group.items()) if sums[6]}
                for by, group in groups.items()
            },
            totals=_score_totals(config, panel, counted, metric),
        )
    return ledger
