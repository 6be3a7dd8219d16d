"""The one scorer. Arrays are [windows, steps], and a point whose actual is NaN is not scored."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.traits import mase_scale

LABELS = {"smape": "sMAPE", "mase": "MASE", "mae": "MAE", "rmse": "RMSE", "mse": "MSE", "mape": "MAPE"}
LABELS |= {"wape": "WAPE", "pinball": "Pinball"}


def error_scale(history: Panel, season: int) -> np.ndarray:
    """What MASE divides each series' errors by. A constant series is not scored, unless all of them are constant."""
    scale = mase_scale(history, season)
    return np.ones_like(scale) if np.isnan(scale).all() else scale


def point_errors(metric: str, forecast: np.ndarray, truth: np.ndarray, scale: np.ndarray | None = None) -> np.ndarray:
    """Each point's error, NaN where it is not scored. MASE needs each window's `scale`. RMSE's are squared.

    WAPE's are in the data's units, until `average` divides them by the actuals.
    """
    miss = np.abs(forecast - truth)
    match metric:
        case "mae" | "wape":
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


def terms(
    metric: str, errors: np.ndarray, truth: np.ndarray | None = None, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """What each point adds above and below the line. WAPE needs the `truth`, and `weights` are by window."""
    scored = ~np.isnan(errors)
    above, below = np.where(scored, errors, 0), scored
    if metric == "wape":
        assert truth is not None
        above, below = 100 * above, np.where(scored, np.abs(truth), 0)
    return (above, below) if weights is None else (above * weights[:, None], below * weights[:, None])


def ratio(metric: str, above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """The metric from the sums of its `terms`; NaN where no point is scored."""
    mean = above / np.where(np.greater(below, 0), below, np.nan)
    return np.sqrt(mean) if metric == "rmse" else mean


def average(
    metric: str,
    errors: np.ndarray,
    axis: int | None = None,
    truth: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> np.ndarray:
    """The metric from point errors."""
    above, below = (one.sum(axis=axis, dtype=np.float64) for one in terms(metric, errors, truth, weights))
    return ratio(metric, above, below)


def score(
    metric: str,
    forecast: np.ndarray,
    truth: np.ndarray,
    scale: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> float:
    return float(average(metric, point_errors(metric, forecast, truth, scale), None, truth, weights))


def pinball_losses(levels: np.ndarray, quantiles: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Each point's mean loss over [levels, windows, steps] quantiles."""
    miss = truth - quantiles
    return (levels.astype(miss.dtype)[:, None, None] * miss - np.minimum(miss, 0)).mean(axis=0)


def pinball(level: float, quantile: np.ndarray, truth: np.ndarray) -> float:
    return float(average("mae", pinball_losses(np.array([level]), quantile[None], truth)))


def coverage(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray, axis: int | None = None) -> np.ndarray:
    """The share of observed points that lie inside their interval."""
    return average("mae", np.where(np.isnan(truth), np.nan, (lower <= truth) & (truth <= upper)), axis)
