"""Row-wise statistics that skip NaN. Unlike NumPy's, they are quick on many rows and silent on empty ones."""

import numpy as np


def row_mean(block: np.ndarray) -> np.ndarray:
    seen = ~np.isnan(block)
    count = np.count_nonzero(seen, axis=-1).astype(block.dtype)
    return np.where(seen, block, 0).sum(axis=-1) / np.where(count > 0, count, np.nan)


def row_median(block: np.ndarray) -> np.ndarray:
    ordered, rows = np.sort(block, axis=1), np.arange(len(block))  # NaN sorts last.
    count = np.count_nonzero(~np.isnan(block), axis=1)
    return ordered[rows, np.maximum(count - 1, 0) // 2] / 2 + ordered[rows, count // 2] / 2


def last_observed(block: np.ndarray) -> np.ndarray:
    """The last value along the last axis that is not NaN, or NaN if there is none."""
    backwards = block[..., ::-1]
    return np.take_along_axis(backwards, np.isnan(backwards).argmin(axis=-1)[..., None], axis=-1)[..., 0]


def signed_log(values: np.ndarray) -> np.ndarray:
    """log1p, mirrored for negative values."""
    return np.copysign(np.log1p(np.abs(values)), values)


def signed_exp(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.expm1(np.minimum(np.abs(values), 80)), values)


def spread_rows(count: int, most: int) -> np.ndarray:
    """A fixed sample of at most `most` of `count` rows, in order."""
    return np.arange(count) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Where any of the keys differs from the row before."""
    changes = np.zeros(len(keys[0]), dtype=bool)
    changes[:1] = True
    for key in keys:
        changes[1:] |= key[1:] != key[:-1]
    return np.flatnonzero(changes)


def steps_within(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... within each of some series that lie end to end."""
    return np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
