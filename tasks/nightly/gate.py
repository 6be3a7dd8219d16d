"""Compares the champion and the challenger on the last steps, on which neither has trained."""

from collections.abc import Iterator

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Goal
from nightcast.models.evaluation.metrics import LABELS, average, error_scale, point_errors
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.nightly.ledger import Gate, is_far_worse
from nightcast.tasks.nightly.monitoring import baseline
from nightcast.tasks.report.verdict import baseline_errors
from nightcast.tasks.train.presets import budget_of

MIN_ORIGINS, MAX_ORIGINS = 4, 24
MIN_SERIES, MAX_SERIES = 300, 2000
WINDOWS = MIN_ORIGINS * MIN_SERIES


def _forecast(predictor: Predictor, history: Panel) -> np.ndarray:
    predictor.check_fits(history)
    shared = predictor.with_shared_features(history)

    def of_block(rows: slice) -> np.ndarray:
        return predictor.outlook(predictor.with_own_features(shared.take(rows)))[0].forecast

    return np.concatenate(predictor.by_block(of_block, len(history)))


def _windows(panel: Panel, goal: Goal, held: int) -> Iterator[tuple[Panel, np.ndarray]]:
    """Histories, and their actuals among the held steps. Several origins let those test the whole horizon."""
    unseen, reach = panel.cutoff(held), min(held, goal.horizon - goal.gap)
    count = int(np.clip(WINDOWS // len(panel), MIN_ORIGINS, MAX_ORIGINS))
    backs = np.linspace(goal.gap + reach, held + goal.horizon - reach, count).round().astype(int)
    for back in np.unique(backs).tolist():
        origins = panel.cutoff(back)
        history, truth = panel.until(origins), panel.exact_window(slice(None), origins, goal.horizon)
        truth[origins[:, None] + np.arange(goal.horizon) < unseen[:, None]] = np.nan
        truth[history.lengths == 0] = np.nan
        truth[:, : goal.gap] = np.nan
        if not np.isnan(truth).all():
            yield history, truth


def contest(champion: Predictor, challenger: Predictor, panel: Panel, held: int) -> Gate:
    goal, end = champion.goal, int(panel.ends.max())
    assert max(champion.trained_until, challenger.trained_until) <= end - held
    affordable = np.clip(budget_of(challenger.config, panel, goal).backtest_series, MIN_SERIES, MAX_SERIES)
    sample = panel.take(spread_rows(len(panel), min(challenger.config.backtest_series, int(affordable))))
    defended, challenged, seasonal, naive, champion_is_finite = [], [], [], [], True
    actuals, weights = [], []
    for history, truth in _windows(sample, goal, held):
        scale = error_scale(history, goal.season)
        actuals.append(truth)
        weights.append(np.ones(len(history)) if history.weights is None else history.weights)
        challenged.append(point_errors(goal.metric, _forecast(challenger, history), truth, scale))
        seasonal.append(point_errors(goal.metric, baseline("seasonal-naive", goal, history), truth, scale))
        naive.append(point_errors(goal.metric, baseline("naive", goal, history), truth, scale))
        try:
            defended.append(point_errors(goal.metric, _forecast(champion, history), truth, scale))
        except FloatingPointError:
            champion_is_finite = False
    if not (points := sum(int((~np.isnan(errors)).sum()) for errors in challenged)):
        raise NightcastError(f"The last {held} steps have no values to compare the models on; raise `gate_steps`.")

    def error(parts: list[np.ndarray]) -> float:
        return float(
            average(goal.metric, np.concatenate(parts), None, np.concatenate(actuals), np.concatenate(weights))
        )

    return Gate(
        first=panel.grid.label(end - held),
        last=panel.grid.label(end - 1),
        points=points,
        champion=error(defended) if champion_is_finite and np.isfinite(error(defended)) else None,
        challenger=error(challenged),
        seasonal_naive=error(seasonal),
        naive=error(naive),
    )


def ruling(gate: Gate, metric: str) -> tuple[bool, str]:
    """Whether the challenger is promoted, and why."""
    if gate.champion is None:
        return True, "The champion's forecasts were not finite, and the challenger's were."
    if is_far_worse(gate.challenger, gate.baseline):
        return False, (
            f"From {gate.first} to {gate.last} the challenger was far worse than a naive forecast: {LABELS[metric]} "
            f"{gate.challenger:.5g} against {gate.baseline:.5g} (the champion's {gate.champion:.5g})."
        )
    promoted = gate.challenger <= gate.champion
    return promoted, (
        f"From {gate.first} to {gate.last} the challenger was {'no worse' if promoted else 'worse'}: {LABELS[metric]} "
        f"{gate.challenger:.5g} against the champion's {gate.champion:.5g} (seasonal naive {gate.seasonal_naive:.5g})."
    )


def check_unopposed(challenger: Predictor) -> None:
    """With no champion to beat, a challenger must at least not be far worse than both baselines in its backtest."""
    error, baseline = challenger.of_ensemble("error"), max(baseline_errors(challenger).values(), default=0)
    if is_far_worse(error, baseline):
        raise NightcastError(
            f"The new model is far worse than both naive forecasts in its backtest: {LABELS[challenger.metric]} "
            f"{error:.5g} against {baseline:.5g}. Choose other `models`, or publish it with --accept."
        )
