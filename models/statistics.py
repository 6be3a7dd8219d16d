"""Statistics of each series' history. They change with the cutoff, so they are computed for each."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, row_median, signed_log, spread_rows
from nightcast.models.seasons import quarter_lags

# Taken over all the training data, this feature would tell a training window where its series is heading.
LOOKS_AHEAD = "median_popularity"
SMOOTHING = ((-1, 0.25), (0, 0.5), (1, 0.25))


def centred(block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row less its mean, with 0 in its gaps; and the mask."""
    seen = ~np.isnan(block)
    return np.where(seen, block - row_mean(block)[:, None], 0), seen.astype(np.float32)


def correlation(x: np.ndarray, square: np.ndarray, seen: np.ndarray, lag: int) -> np.ndarray:
    """Pearson's correlation of each row with itself `lag` steps before, over observed pairs; 0 if constant."""
    if not 0 < lag < x.shape[1]:
        return np.zeros(len(x), dtype=np.float32)
    a, b, seen_a, seen_b = x[:, lag:], x[:, :-lag], seen[:, lag:], seen[:, :-lag]
    pairs = np.maximum(np.vecdot(seen_a, seen_b), 1)
    sum_a, sum_b = np.vecdot(a, seen_b), np.vecdot(b, seen_a)
    spread_a = np.vecdot(square[:, lag:], seen_b) - sum_a * sum_a / pairs
    spread_b = np.vecdot(square[:, :-lag], seen_a) - sum_b * sum_b / pairs
    varied = np.minimum(spread_a, spread_b) > 1e-9 * pairs
    covariance = np.vecdot(a, b) - sum_a * sum_b / pairs
    return np.clip(np.where(varied, covariance, 0) / np.sqrt(np.where(varied, spread_a * spread_b, 1)), -1, 1)


def history_features(panel: Panel, seasons: tuple[int, ...]) -> dict[str, np.ndarray]:
    """Popularity (the median of log1p), and the autocorrelation over the longest season and over a quarter of it.

    For daily data those are a year and a quarter, each smoothed over the days on either side.
    """
    quarter, *_, full = quarter_lags(seasons).tolist()
    daily = (panel.grid.unit, panel.grid.step) == ("day", 1)
    lags = {"long_autocorrelation": (365 if daily else full, 1.5), "quarter_autocorrelation": (quarter, 2.0)}
    features = {name: np.zeros(len(panel), dtype=np.float32) for name in (LOOKS_AHEAD, *lags)}
    for rows, block in panel.blocks():
        logged = signed_log(block)
        features[LOOKS_AHEAD][rows] = row_median(logged)
        x, seen = centred(logged)
        square = x * x
        for name, (lag, cycles) in lags.items():
            parts = SMOOTHING if daily else ((0, 1.0),)
            value = sum(weight * correlation(x, square, seen, lag + shift) for shift, weight in parts)
            features[name][rows] = np.where(panel.lengths[rows] > cycles * lag, value, 0)
    return features


def mean_autocorrelation(panel: Panel, lags: int, differenced: bool = False) -> np.ndarray:
    """The autocorrelation of log1p values at lags 0 to `lags`, averaged over a sample of series."""
    total, count = np.zeros(lags + 1), np.zeros(lags + 1)
    sample = panel.take(spread_rows(len(panel), 500))
    for _, block in sample.blocks(min(max(int(sample.lengths.max()), 2), max(20 * lags, 2000))):
        x, seen = centred(np.diff(signed_log(block)) if differenced else signed_log(block))
        size = x.shape[1] + lags + 1
        products, pairs = (
            np.fft.irfft(np.abs(np.fft.rfft(part, size)) ** 2, size)[:, : lags + 1] for part in (x, seen)
        )
        usable = (pairs > np.maximum(pairs[:, :1] / 4, 2.5)) & (products[:, :1] > 1e-9)
        covariance = products / np.maximum(pairs, 1)
        total += np.where(usable, covariance / np.maximum(covariance[:, :1], 1e-20), 0).sum(axis=0)
        count += usable.sum(axis=0)
    return total / np.where(count > 0, count, np.nan)


def find_season(panel: Panel) -> int:
    """The shortest clear cycle in series that have no calendar; 1 if there is none."""
    length = int(np.median(panel.lengths))
    lags = min(length // 3, 400)
    if lags < 4:
        return 1
    strength = np.nan_to_num(mean_autocorrelation(panel, lags, differenced=True))
    after_dip = np.minimum.accumulate(strength) < 0  # A smooth series correlates at short lags without any cycle.
    strength = np.where(after_dip, strength, 0)
    noise = 4 / np.sqrt(length * min(len(panel), 4))
    if strength.max() < max(noise, 0.15):
        return 1
    peaks = (strength >= 0.8 * strength.max()) & (strength >= np.roll(strength, -1))
    return int(peaks.argmax())
