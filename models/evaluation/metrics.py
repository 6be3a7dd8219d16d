"""The one scorer. Arrays are [windows, steps], and a point whose actual is NaN is not scored."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.traits import mase_scale

LABELS = {"smape": "sMAPE", "mase": "MASE", "mae": "MAE", "rmse": "RMSE", "mse": "MSE", "mape": "MAPE"}


def error_scale(history: Panel, season: int) -> np.ndarray:
    """What MASE divides each series' errors by. A constant series is not scored, unless all of them are constant."""
    scale = mase_scale(history, season)
    return np.ones_like(scale) if np.isnan(scale).all() else scale


def point_errors(metric: str, forecast: np.ndarray, truth: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
    """Each point's error, NaN where it is not scored. MASE needs each window's `scale`. RMSE's are squared."""
    miss = np.abs(forecast - truth)
    match metric:
        case "mae":
            return miss
        case "mse" | "rmse":
            return np.square(miss, dtype=np.float64)
        case "smape":
            return 200 * (miss / np.maximum(np.abs(forecast) + np.abs(truth), np.finfo(np.float32).tiny))
        case "mape":
            return 100 * miss / np.where(truth == 0, np.nan, np.abs(truth))
        case "mase" if scale is not None:
            return miss / scale[:, None]
    raise ValueError(f"Cannot score {metric!r}")


def average(metric: str, errors: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The metric from point errors; NaN where no point is scored."""
    scored = ~np.isnan(errors)
    count = np.count_nonzero(scored, axis=axis)
    mean = np.where(scored, errors, 0).sum(axis=axis, dtype=np.float64) / np.where(count > 0, count, np.nan)
    return np.sqrt(mean) if metric == "rmse" else mean


def score(metric: str, forecast: np.ndarray, truth: np.ndarray, scale: np.ndarray | None = None) -> float:
    return float(average(metric, point_errors(metric, forecast, truth, scale)))


def pinball_losses(levels: np.ndarray, quantiles: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each point's mean loss over [levels, windows, steps] quantiles."""
    miss = truth - quantiles
    return (levels.astype(miss.dtype)[:, None, None] * miss - np.minimum(miss, 0)).mean(axis=0)


def pinball(level: float, quantile: np.ndarray, truth: np.ndarray) -> float:
    return float(average("mae", pinball_losses(np.array([level]), quantile[None], truth)))


def coverage(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The share of observed points that lie inside their interval."""
    return average("mae", np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper)), axis)
