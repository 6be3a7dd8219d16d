"""Compares the champion and the challenger on the last steps, on which neither has trained."""

from pathlib import Path

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows
from nightcast.models.metrics import LABELS, average, point_errors
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.nightly.ledger import Gate
from nightcast.tasks.nightly.live import baseline, scales
from nightcast.tasks.stages import panel_in

MIN_ORIGINS, MAX_ORIGINS = 4, 24
WINDOWS = 2000


def _forecast(forecaster: Forecaster, history: Panel) -> np.ndarray:
    return forecaster.distribution(forecaster.featurized(history))[0].forecast


def contest(champion: Path, challenger: Path, data: Path, held: int) -> Gate:
    """Forecasts start from several origins, so that the held steps test the far end of the horizon too."""
    old, new, panel = Forecaster.load(champion), Forecaster.load(challenger), panel_in(data)
    goal, end = old.goal, int(panel.ends.max())
    assert max(old.trained_until, new.trained_until) <= end - held
    sample = panel.take(spread_rows(len(panel), new.config.backtest_series))
    unseen, reach = sample.cutoff(held), min(held, goal.horizon - goal.gap)
    count = int(np.clip(WINDOWS // len(sample), MIN_ORIGINS, MAX_ORIGINS))
    backs = np.unique(np.linspace(goal.gap + reach, held + goal.horizon - reach, count).round().astype(int))
    errors: list[list[np.ndarray]] = []
    for back in backs.tolist():
        origins = sample.cutoff(back)
        history, truth = sample.until(origins), sample.window(slice(None), origins, goal.horizon)
        truth[(origins[:, None] + np.arange(goal.horizon) < unseen[:, None]) | (history.lengths == 0)[:, None]] = np.nan
        truth[:, : goal.gap] = np.nan
        if np.isnan(truth).all():
            continue
        try:
            defence = _forecast(old, history)
        except FloatingPointError:
            defence = np.full_like(truth, np.inf)
        forecasts, scale = (
            (defence, _forecast(new, history), baseline("seasonal-naive", goal, history)),
            scales(history, goal),
        )
        with np.errstate(invalid="ignore"):
            errors.append([point_errors(goal.metric, one, truth, scale) for one in forecasts])
        errors[-1][0][np.isinf(defence) & ~np.isnan(errors[-1][1])] = np.inf
    if not errors or np.isnan(stacked := np.concatenate(errors, axis=1))[1].all():
        raise NightcastError(f"The last {held} steps have no values to compare the models on; raise `gate_steps`.")
    defended, challenged, naive = (float(average(goal.metric, one)) for one in stacked)
    return Gate(
        first=panel.grid.label(end - held),
        last=panel.grid.label(end - 1),
        points=int((~np.isnan(stacked[1])).sum()),
        champion=defended if np.isfinite(defended) else None,
        challenger=challenged,
        seasonal_naive=naive,
    )


def ruling(gate: Gate, metric: str) -> tuple[bool, str]:
    """Whether the challenger is promoted, and why."""
    if gate.champion is None:
        return True, "The champion's forecasts were not finite, and the challenger's were."
    promoted = gate.challenger <= gate.champion
    return promoted, (
        f"From {gate.first} to {gate.last} the challenger was {'no worse' if promoted else 'worse'}: {LABELS[metric]} "
        f"{gate.challenger:.5g} against the champion's {gate.champion:.5g} (seasonal naive {gate.seasonal_naive:.5g})."
    )
