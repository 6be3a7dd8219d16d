"""Whether one forecast's lower error is more than chance would give."""

import numpy as np

STRETCHES = 8


def _error_of_mean(differences: np.ndarray, groups: np.ndarray) -> tuple[float, int]:
    """The standard error if only whole groups are independent, and the number of groups."""
    _, groups = np.unique(groups, return_inverse=True)
    sums = np.bincount(groups, differences - differences.mean())
    return float(np.sqrt(np.square(sums).sum() * len(sums) / max(len(sums) - 1, 1)) / len(differences)), len(sums)


def p_value(ours: np.ndarray, theirs: np.ndarray, series: np.ndarray, origins: np.ndarray, aligned: bool) -> float:
    """Of a paired, two-sided t-test on [windows, steps] errors; NaN if too few points are independent.

    A series' errors go together, and so do those of one stretch of time, if the series share their dates. The test is
    made with each as the unit, and the less sure result stands.
    """
    from scipy.special import stdtr

    windows, steps = np.nonzero(~np.isnan(ours - theirs))
    differences = (ours[windows, steps] - theirs[windows, steps]).astype(np.float64)
    if not differences.any():
        return 1.0 if len(differences) else np.nan
    units, times = [series[windows]], origins[windows] + steps
    if aligned:
        # From one origin, a lone series' errors are all of a piece.
        is_wide, span = len(np.unique(series)) >= STRETCHES, int(np.ptp(times)) + 1
        length = max(span / STRETCHES, 1 if is_wide else ours.shape[1])
        units = [(times - times.min()) // length, *(units if is_wide else [])]
    tests = [_error_of_mean(differences, groups) for groups in units]
    found = [2 * stdtr(count - 1, -abs(differences.mean()) / (error + 1e-300)) for error, count in tests if count > 2]
    return float(max(found, default=np.nan))
