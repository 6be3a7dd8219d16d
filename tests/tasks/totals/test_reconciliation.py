import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.models.uncertainty.reconciliation import PRIOR, TRUSTS, Level, choose_trusts, doubts_of, reconcile_means


def level(groups, means, trust):
    return Level(np.array(groups), np.array(means, float)[:, None], None, trust, np.ones(len(means)))


def reconciled(means, levels):
    means = np.array(means, float)[:, None]
    return (means + reconcile_means(means, means, np.zeros(len(means), bool), levels))[:, 0]


def test_one_total_is_its_trust_of_its_own_forecast_and_parts_move_in_proportion():
    assert reconciled([10, 30, 0], [level([0, 0, 0], [80], 0.25)]) == pytest.approx([12.5, 37.5, 0])
    assert reconciled([10, 30], [level([0, 1], [np.nan, 50], 0.5)]) == pytest.approx([10, 40])


@given(st.integers(0, 1000))
def test_crossed_levels_meet_the_least_squares_solution(seed):
    random = np.random.default_rng(seed)
    means, groupings = random.uniform(5, 50, 12), [np.zeros(12, int), np.arange(12) // 4, np.arange(12) % 4]
    sums = [np.eye(groups.max() + 1)[groups].T for groups in groupings]
    own, trusts = [one @ means * random.uniform(0.8, 1.2, len(one)) for one in sums], random.uniform(0.1, 0.8, 3)
    slack = np.concatenate([one @ means * (1 - t) / t * 3**0.5 for one, t in zip(sums, trusts, strict=True)])
    summing = np.vstack(sums)
    pulls = np.linalg.solve(summing * means @ summing.T + np.diag(slack), np.concatenate(own) - summing @ means)
    found = reconciled(means, list(map(level, groupings, own, trusts)))
    assert found == pytest.approx(means * (1 + summing.T @ pulls), rel=2e-3)


def test_totals_that_pull_apart_make_no_part_negative():
    levels = [level([0, 0, 1, 1], [0, 500], 0.95), level([0, 1, 0, 1], [0, 500], 0.95)]
    assert reconciled([10, 10, 10, 10], levels).min() == 0


def test_trust_follows_the_backtest_as_far_as_there_is_evidence():
    rising = 1 + TRUSTS[None]
    assert choose_trusts(np.zeros((1, len(TRUSTS))), np.ones(1)) == [pytest.approx(PRIOR, abs=0.03)]
    (few,), (many,), (other,) = (
        choose_trusts(a, np.array([n])) for a, n in [(rising, 1), (rising, 99), (3 - rising, 1)]
    )
    assert many < few < 0.45 and other > 0.7


def test_the_surer_forecast_has_more_say_and_so_has_a_total_whose_parts_stray():
    def forecast(middle, spread):
        return Forecast.of_quantiles(middle + spread * (np.array(LEVELS) - 0.5)[:, None, None])

    own = forecast(100, 10)
    assert doubts_of(own, forecast(100, 20), False) == pytest.approx(0.25)
    assert doubts_of(own, forecast(110, 10), False) < 0.1 and doubts_of(own, forecast(110, 10), True) == pytest.approx(
        1
    )
