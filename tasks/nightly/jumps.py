"""Finds a change of unit: new values that leap in most series at once, as nothing in the history did."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, row_median, spread_rows
from nightcast.tasks.nightly.clock import steps_in

DAYS, USUAL_DAYS, MIN_DAYS = 400, 15, 6  # A step stands for a day where it is longer, or the history is short.
SERIES, CELLS = 500, 20_000_000
LEAST_FACTOR, LEAST_OF_COVARIATE = 7, 30
BEYOND_PRECEDENT = 2
PART, MIN_SERIES_FOR_PART = 0.15, 20  # In a larger panel, this share of the series is enough.
RARE = 0.01  # This share of the days sets no precedent, except for the same time of year.


@dataclass(frozen=True)
class Jump:
    factor: float
    days_back: int  # 0 is the newest day.
    day: int  # In steps.
    of_most: bool


def _jumps(levels: np.ndarray) -> np.ndarray:
    """[series, days]: each log level over the last one or the usual one, whichever is nearer. Zeros tell no unit."""
    logs = np.log(np.where(levels > 0, levels, np.nan))
    last_seen = np.maximum.accumulate(np.where(np.isnan(logs), 0, np.arange(logs.shape[1])), axis=1)
    before = np.pad(np.take_along_axis(logs, last_seen, 1), ((0, 0), (USUAL_DAYS, 0)), constant_values=np.nan)[:, :-1]
    windows = sliding_window_view(before, USUAL_DAYS, axis=1)
    over_last, over_usual = (
        logs - windows[..., -1],
        logs - row_median(windows.reshape(-1, USUAL_DAYS)).reshape(logs.shape),
    )
    return np.clip(0, np.minimum(over_last, over_usual), np.maximum(over_last, over_usual))


def _shared(jumps: np.ndarray, share: float, least_series: float) -> np.ndarray:
    """For each day, the rise that this share of the series reach."""
    counts = (~np.isnan(jumps)).sum(axis=0)
    ranked = -np.sort(-jumps, axis=0)
    reached = ranked[np.minimum((counts * share).astype(int), len(jumps) - 1), np.arange(jumps.shape[1])]
    return np.where(counts >= max(least_series, np.median(counts) / 4, 1), reached, np.nan)


def _precedent(rises: np.ndarray, day: int, year: int) -> float:
    """The largest rise that is ordinary, given those of the days before `day`."""
    known = np.sort(rises[~np.isnan(rises)])
    if len(known) < MIN_DAYS:
        return np.inf
    margin = max(year // 36, 1)
    anniversary = np.nan_to_num(rises[max(day - year - margin, 0) : max(day - year + margin + 1, 0)])
    return max(known[-1 - int(RARE * len(known))], anniversary.max(initial=0))


def find_jump(panel: Panel, fresh: int, covariate: str | None = None) -> Jump | None:
    """Within the last `fresh` steps, of the target or of a covariate."""
    longest, day = int(panel.lengths.max(initial=0)), steps_in(panel.grid, 1)
    day = day if longest - fresh >= 2 * MIN_DAYS * day else 1
    new_days = -(-fresh // day)
    days = min(DAYS + new_days, longest // day)
    if days - new_days <= MIN_DAYS:
        return None
    sample = panel.take(spread_rows(len(panel), int(np.clip(CELLS // (days * day), 1, SERIES))))
    values = sample.window(slice(None), sample.ends - days * day, days * day, covariate)
    jumps = _jumps(row_mean(np.abs(values).reshape(len(sample), days, day)[..., -fresh:]))
    if min(fresh, day) < MIN_DAYS:  # A few values of a series with both signs may be near zero by chance.
        jumps[((values < 0).mean(axis=1, keepdims=True) > RARE) & (jumps < 0)] = 0
    least, year = np.log(LEAST_OF_COVARIATE if covariate else LEAST_FACTOR), round(steps_in(panel.grid, 365) / day)
    for share, least_series in ((0.5, 1), (PART, MIN_SERIES_FOR_PART)):
        for sign in (1, -1):
            rises = _shared(sign * jumps, share, least_series)
            for new in days - new_days + np.flatnonzero(rises[-new_days:] > least):
                if rises[new] > _precedent(rises[:-new_days], int(new), year) + np.log(BEYOND_PRECEDENT):
                    return Jump(float(np.exp(sign * rises[new])), int(days - 1 - new), day, share == 0.5)
    return None
