"""The series that move most like each one, and how far they stand above it."""

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, signed_log
from nightcast.models.statistics import centred

STEPS = 5000
MIN_CORRELATION = 0.5


def nearest(history: Panel, count: int) -> pl.DataFrame:
    """For each series, the rows of its neighbours, and the moments that make their values comparable."""
    width = int(np.clip(history.lengths.max(), 1, STEPS))
    first = np.full(len(history), history.ends.max() - width)
    logged = signed_log(history.window(slice(None), first, width))
    x, _ = centred(logged)
    directions = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    rows = []
    for row in range(len(history)):
        similarity = directions @ directions[row]
        similarity[row] = -1
        best = np.argsort(-similarity, kind="stable")[:count]
        rows.append(best[similarity[best] >= MIN_CORRELATION].tolist())
    mean = row_mean(logged)
    deviation = np.sqrt(row_mean(np.square(logged - mean[:, None]))) + 1e-9
    return pl.DataFrame({"rows": pl.Series(rows, dtype=pl.List(pl.Int64)), "mean": mean, "deviation": deviation})


def gap(panel: Panel, neighbours: pl.DataFrame) -> np.ndarray:
    """At each step, how far a series' neighbours stand above it, in standard deviations. Laid out like its values."""
    mean, deviation = (neighbours[name].to_numpy()[:, None] for name in ("mean", "deviation"))
    gaps = np.full(len(panel.values), np.nan, dtype=np.float32)
    for row, others in enumerate(neighbours["rows"].to_list()):
        if others:
            rows, length = np.array([row, *others]), int(panel.lengths[row])
            values = panel.window(rows, np.full(len(rows), panel.starts[row]), length)
            standard = (signed_log(values) - mean[rows]) / deviation[rows]
            gaps[panel.offsets[row] : panel.offsets[row] + length] = row_mean(standard[1:].T) - standard[0]
    return gaps
