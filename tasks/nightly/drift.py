"""Flags a last day that is unlike those before it, in the inputs or in the errors."""

from dataclasses import dataclass

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, row_median, signed_log, spread_rows
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.ledger import Ledger

DAYS = 56  # What is usual is judged from this many, or from this many steps if they are longer.
MIN_DAYS = 14
DEVIATIONS = 4
MAD_TO_SD = 1.4826
MIN_SHARE = 0.1
SPIKE = np.log(10)
MIN_NIGHTS, NIGHTS = 5, 28
ERROR_RISE = 1.5
MIN_POINTS = 20
SHOWN = 5


def _departures(panel: Panel, covariate: str | None) -> tuple[np.ndarray, np.ndarray]:
    """[series, days]: how far each day's mean log lies from the series' median, and whether that is far for it."""
    day = steps_in(panel.grid, 1)
    width = min(DAYS + 1, int(panel.lengths.max()) // day) * day
    values = signed_log(panel.window(slice(None), panel.ends - width, width, covariate))
    days = row_mean(values.reshape(len(panel), -1, day))
    gaps = days - row_median(days[:, :-1])[:, None]
    spread = MAD_TO_SD * row_median(np.abs(gaps[:, :-1]))
    gaps[((~np.isnan(days[:, :-1])).sum(axis=1) < MIN_DAYS) | ~(spread > 0)] = np.nan
    return gaps, np.abs(gaps) > DEVIATIONS * spread[:, None]


def _shift(name: str, gaps: np.ndarray, far: np.ndarray) -> list[str]:
    shares = far.sum(axis=0) / np.maximum((~np.isnan(gaps)).sum(axis=0), 1)
    usual = float(np.quantile(shares[:-1], 0.9))  # High enough to take in a weekly cycle.
    if shares[-1] <= max(MIN_SHARE, 2 * usual):
        return []
    return [f"{name} is far from its usual level in {shares[-1]:.0%} of series, against {usual:.0%} on a bad day."]


@dataclass(frozen=True)
class InputDrift:
    shifts: list[str]  # A sentence on each input that has shifted.
    spike_count: int  # Of the series that have leapt tenfold.
    worst_spikes: list[str]


def find_drift(panel: Panel, covariate_series: int) -> InputDrift:
    if panel.lengths.max() <= MIN_DAYS * steps_in(panel.grid, 1):
        return InputDrift([], 0, [])
    gaps, far = _departures(panel, None)
    found, sample = _shift("The target", gaps, far), panel.take(spread_rows(len(panel), covariate_series))
    for name in (*panel.past, *panel.future):
        found += _shift(f"The covariate {name!r}", *_departures(sample, name))
    spikes = np.flatnonzero(far[:, -1] & (gaps[:, -1] > SPIKE))
    return InputDrift(found, len(spikes), panel.ids[spikes[np.argsort(-gaps[spikes, -1])[:SHOWN]]].tolist())


def in_errors(ledger: Ledger) -> list[str]:
    """Compares the last forecast's first day with those of earlier nights; until there are five, with the backtest."""
    if not (last := ledger.last) or not last.first_day:
        return []
    alike = [night for night in ledger.regular[:-1] if night.is_like(last)]
    earlier = np.array([night.first_day.error for night in alike if night.first_day][-NIGHTS:])
    if len(earlier) >= MIN_NIGHTS:
        usual = float(np.median(earlier))
        limit = max(ERROR_RISE * usual, usual + DEVIATIONS * MAD_TO_SD * float(np.median(np.abs(earlier - usual))))
    elif last.backtest is not None and last.first_day.points >= MIN_POINTS:
        usual, limit = last.backtest, 2 * last.backtest
    else:
        return []
    if last.first_day.error <= limit:
        return []
    return [f"The last forecast's {LABELS[last.metric]} began at {last.first_day.error:.4g}, and {usual:.4g} is usual."]
