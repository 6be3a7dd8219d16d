"""Gives each model its weight in the ensemble, from the loss of its backtest forecasts as they would be published."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from nightcast.data_contracts.forecast import ODD_DECILES, Forecast
from nightcast.models.uncertainty.actuals import Actuals

ROUNDS = 16
MAX_POINTS = 20_000
PRIOR_WINDOWS = 50  # At this many windows, a backtest has half of the say that it can have.
SELECTED = 0.2  # The most that greedy selection decides.
CLOSE = 0.07  # With many windows, a model whose loss is this share above the best keeps 1/e of its prior weight.
MIN_WEIGHT = 0.04

Loss = Callable[[Forecast], float]


def relative_loss(forecasts: Sequence[Forecast], actuals: Actuals, metric: str) -> Loss:
    """The mean of the metric and the pinball loss, each as a multiple of the best that these forecasts reach."""

    def both(forecast: Forecast) -> np.ndarray:
        return np.array([actuals.error(forecast, metric), actuals.pinball(forecast, ODD_DECILES)])

    best = np.min([both(forecast) for forecast in forecasts], axis=0) + 1e-12
    return lambda forecast: float(np.mean((both(forecast) + 1e-12) / best))


def select(forecasts: Sequence[Forecast], loss: Loss) -> np.ndarray:
    """Greedy selection (Caruana et al., 2004): each round adds the model that most lowers the loss of the running mean.

    Weights are the shares of the rounds up to the best one.
    """
    blend, picks, losses = forecasts[0], list[int](), []
    for size in range(1, ROUNDS + 1):
        trials = [
            Forecast(
                blend.quantiles + (one.quantiles - blend.quantiles) / size, blend.mean + (one.mean - blend.mean) / size
            )
            for one in forecasts
        ]
        found = [loss(trial) for trial in trials]
        picks.append(int(np.argmin(found)))
        blend = trials[picks[-1]]
        losses.append(found[picks[-1]])
    rounds = int(np.argmax(np.array(losses) <= min(losses) * (1 + 1e-6))) + 1
    return np.bincount(picks[:rounds], minlength=len(forecasts)) / rounds


def weigh(
    forecasts: Mapping[str, Forecast], priors: Mapping[str, float], actuals: Actuals, metric: str
) -> dict[str, float]:
    """Weights start from the priors, and move further the more windows there are: toward the models whose loss is
    close to the best, and toward those that greedy selection picks.

    Series share their shocks, so even many windows hold less evidence than they seem to, and the priors keep a say.
    """
    names = sorted(forecasts, key=lambda name: -priors[name])
    weights = np.array([priors[name] for name in names], dtype=np.float64)
    sampled, actuals = actuals.sample([forecasts[name] for name in names], MAX_POINTS)
    if len(names) > 1 and len(actuals.truth):
        loss, evidence = relative_loss(sampled, actuals, metric), actuals.windows / (actuals.windows + PRIOR_WINDOWS)
        losses = np.log([loss(forecast) for forecast in sampled])
        weights *= np.exp((losses.min() - losses) * evidence / CLOSE)
        share = SELECTED * evidence
        weights = (1 - share) * weights / weights.sum() + share * select(sampled, loss)
    weights /= weights.sum()
    weights[weights < min(MIN_WEIGHT, weights.max())] = 0
    return {name: float(weight / weights.sum()) for name, weight in zip(names, weights, strict=True) if weight}
