"""On simulated series whose correlations are known, paths recover the true quantiles of sums."""

from statistics import NormalDist

import numpy as np
import pytest
from shops import shop_rows

import nightcast
from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.uncertainty import paths
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.dependence import Draws
from nightcast.models.uncertainty.marginals import Marginals

STEPS, Z90 = 6, NormalDist().inv_cdf(0.9)


def autoregression(loadings, persistence, days=800, seed=0):
    """Each step's shock has a variance of 1. A series' loading is its correlation with a shock that all share."""
    random, loadings = np.random.default_rng(seed), np.array(loadings)[:, None]
    values = loadings * random.normal(size=days) + (1 - loadings**2) ** 0.5 * random.normal(size=(len(loadings), days))
    for day in range(1, days):
        values[:, day] += persistence * values[:, day - 1]
    return values


def true_deviation(loadings, persistence, steps):
    """Of the error in the sum of these series over their next steps."""
    across = np.sum(loadings) ** 2 + np.sum(1 - np.square(loadings))
    return (across * np.square(np.cumsum(persistence ** np.arange(steps))).sum()) ** 0.5


def summed(values, persistence, weights=None):
    """The paths of the sum of all series, given each step's true distribution."""
    panel, count = Panel.from_matrix(Grid("integer"), np.arange(len(values)).astype(str), values), len(values)
    deviations = np.cumsum(persistence ** (2.0 * np.arange(STEPS))) ** 0.5
    quantiles = np.outer([NormalDist().inv_cdf(level) for level in LEVELS], deviations)[:, None].repeat(count, 1)
    bounds = Bounds(np.full((count, 1), -1e9), np.full((count, 1), 1e9))
    marginals = Marginals.of(Forecast.of_quantiles(quantiles.astype(np.float32)), bounds, np.zeros(count, bool))
    weights = np.ones(count) if weights is None else weights
    rows, draws = np.flatnonzero(weights), Draws.of(panel, Goal(STEPS), 1000)
    return paths.summed(panel.take(rows), marginals.take(rows), draws, 0 * rows, 1, weights[rows])[0]


@pytest.mark.parametrize("persistence", [0, 0.6, 1])
@pytest.mark.parametrize("loadings", [[0], [0] * 20, [0.7] * 20, [0.8, -0.8] * 3])
def test_sums_across_series_and_over_time_have_their_true_quantiles(loadings, persistence):
    drawn = np.concatenate([summed(autoregression(loadings, persistence, seed=k), persistence) for k in range(4)], 1)
    for steps in (1, 3, STEPS):
        low, high = np.quantile(drawn[:steps].sum(axis=0), [0.1, 0.9]) / true_deviation(loadings, persistence, steps)
        assert (-low, high) == pytest.approx((Z90, Z90), rel=0.15)


@pytest.mark.parametrize("loading", [0, 0.3])
def test_a_sample_stands_for_a_large_group(loading):
    loadings = [loading] * 2000
    weights = paths.representatives(np.zeros(2000, int), np.ones(2000), 200)
    assert np.count_nonzero(weights) == 200 and weights.sum() == pytest.approx(2000)
    found = summed(autoregression(loadings, 0, 300), 0, weights).std(axis=1).mean()
    assert found == pytest.approx(true_deviation(loadings, 0, 1), rel=0.3 if loading == 0 else 0.15)


def test_the_largest_series_and_small_groups_are_always_drawn():
    weights = paths.representatives(np.repeat([0, 1], [1000, 30]), np.r_[1e6, np.ones(1029)], 50)
    assert weights[0] == 1 and (weights[1000:] == 1).all() and 45 <= np.count_nonzero(weights[:1000]) <= 55


@pytest.mark.parametrize("totals", [(), [[], ["store"]]])
def test_a_trained_model_recovers_them_too(totals):
    """The first store's items move together, and the others' do not. Regions are not named in advance."""
    loadings = np.repeat([0.8, 0, 0], 8)
    rows = shop_rows(100 + autoregression(loadings, 0.5))
    forecaster = nightcast.fit(rows, 4, preset="instant", id=["store", "item"], totals=totals)
    for by, groups in ([], [loadings]), ("region", [loadings[:8], loadings[8:]]):
        for over in (1, 4):
            first = forecaster.predict(rows, by=by, over=over).gather_every(4 // over)
            true = [2 * Z90 * true_deviation(group, 0.5, over) for group in groups]
            assert (first["q90"] - first["q10"]).to_list() == pytest.approx(true, rel=0.22)


def test_the_stock_for_rare_sales_is_the_quantile_of_their_sum():
    """A Poisson count of 0.4 a day is at most 6 in a week with a chance of 97.6%, and at most 5 with 93.5%."""
    rows = shop_rows(np.random.default_rng(0).poisson(0.4, (30, 400)).astype(float))
    forecaster = nightcast.fit(rows, 7, preset="instant", id=["store", "item"], quantiles=[0.95])
    stock, daily = forecaster.predict(over=7)["q95"], forecaster.predict()["q95"]
    assert (
        stock.mean() == pytest.approx(6, abs=0.6) and (stock == stock.round()).all() and daily.sum() > 1.7 * stock.sum()
    )
