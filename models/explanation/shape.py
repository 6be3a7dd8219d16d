"""Splits a forecast into a level, a trend and seasons, with its series' history as the guide."""

from collections.abc import Sequence

import numpy as np

from nightcast.models.arrays import row_mean

CYCLES = 8  # The last so many give a season's shape.
PRIOR_STEPS = 0.25  # The history's own slope and shapes count as so many steps of the forecast.


def _moving_mean(values: np.ndarray, width: int) -> np.ndarray:
    """Centred, and NaN where it would reach past either end."""
    kernel = np.ones(width) if width % 2 else np.r_[0.5, np.ones(width - 1), 0.5]
    sums, counts = (np.convolve(one, kernel, "valid") for one in (np.nan_to_num(values), ~np.isnan(values)))
    return np.pad(sums / np.where(counts > 0, counts, np.nan), len(kernel) // 2, constant_values=np.nan)


def _by_phase(values: np.ndarray, season: int, first: int) -> np.ndarray:
    """The mean at each phase, less their own mean. The values start `first` steps after the origin."""
    padded = np.pad(values, (first % season, -(first % season + len(values)) % season), constant_values=np.nan)
    means = row_mean(padded.reshape(-1, season).T)
    return np.nan_to_num(means - row_mean(means))


def split(
    forecast: np.ndarray, history: np.ndarray, seasons: Sequence[int]
) -> tuple[float, np.ndarray, dict[int, np.ndarray]]:
    """The level at the origin, the trend since, and each season that the history holds twice.

    The history gives each season's shape, and least squares finds how much of it the forecast has. A forecast that
    holds a season twice shows that season's shape itself.
    """
    steps, smooth, shapes = np.arange(len(forecast)), history, {}
    for season in seasons:
        if 1 < season <= (len(history) - 1) // 2:
            rest = _moving_mean(smooth, season)
            moves = (smooth - rest)[-CYCLES * season :]
            shapes[season], smooth = _by_phase(moves, season, -len(moves))[steps % season], rest
    known = np.flatnonzero(~np.isnan(smooth))[-max(2 * max(shapes, default=6), len(forecast)) :]
    slope = np.polyfit(known, smooth[known], 1)[0] if len(known) > 2 else 0.0
    columns = np.array([steps + 1.0, *shapes.values()])
    design, pull = (
        np.vstack([np.ones(len(steps)), columns]).T,
        PRIOR_STEPS**0.5 * (columns.std(axis=1) + 1e-9 * abs(columns).max(axis=1)),
    )
    priors = np.hstack([np.zeros((len(pull), 1)), np.diag(pull)])
    targets = np.r_[forecast, pull * np.r_[slope, np.ones(len(shapes))]]
    level, *sizes = np.linalg.lstsq(np.vstack([design, priors]), targets)[0]
    trend, *parts = columns * np.array(sizes)[:, None]
    found, left = dict(zip(shapes, parts, strict=True)), forecast - level - trend - sum(parts)
    if (shortest := min(shapes, default=len(forecast))) * 2 <= len(forecast):
        found[shortest] = found[shortest] + _by_phase(left, shortest, 0)[steps % shortest]
    return float(level), trend, found
