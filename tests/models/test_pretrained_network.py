"""The pretrained network with its shipped weights, on simulated series whose right forecast is known."""

import copy

import numpy as np
import pytest
import torch

from nightcast.data_contracts.forecast import LEVELS, MEDIAN
from nightcast.models.pretrained.forecasting import forecast
from nightcast.models.pretrained.inputs import MAX_AHEAD, prepare
from nightcast.models.pretrained.loss import loss, targets
from nightcast.models.pretrained.transformer import WEIGHTS, load, save

YEARLY, MONTHLY, DAILY, HOURLY = (1, 0), (12, 0), (7, 364), (24, 168)
LOW, HIGH = LEVELS.index(0.1), LEVELS.index(0.9)


@pytest.fixture(scope="module")
def network():
    return load()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def seasonal(random, count, steps, period=7, noise=3):
    curve = 100 + 20 * np.sin(2 * np.pi * np.arange(steps) / period)
    return curve + random.normal(0, noise, (count, steps))


def awkward(random, steps):
    """A row for each kind of history that has broken a forecaster."""
    level = random.normal(50, 5, steps)
    last = np.arange(steps) == steps - 1
    return np.stack(
        [
            np.full(steps, 7.0),
            np.where(last, 5000, level),
            np.where(last, 0.5, level),
            np.where(last, 1.0, 0),
            np.where(last | (random.random(steps) < 0.3), level, np.nan),
            np.where(np.arange(steps) == 0, level, np.nan),
            np.where(last, level, np.inf),
            random.lognormal(0, 3, steps),
            random.standard_cauchy(steps),
            1.02 ** np.arange(steps),
            level * 1e-20,
            level * -1e20,
        ]
    )


def test_the_weights_are_small_and_survive_saving(network, tmp_path):
    save(network, tmp_path / "again.safetensors")
    again = load(tmp_path / "again.safetensors").state_dict()
    assert all(torch.equal(weights, again[name]) for name, weights in network.state_dict().items())
    assert WEIGHTS.stat().st_size < 10e6


def test_three_years_with_a_trend_and_a_season(network, random):
    curve = seasonal(random, 1, 48, period=12, noise=0) + 2 * np.arange(48)
    made = forecast(network, curve[:, :36] + random.normal(0, 3, (20, 36)), MONTHLY, 12)
    assert np.abs(made.quantiles[..., MEDIAN] - curve[:, 36:]).mean() < 4


def test_one_year_on_a_straight_line(network):
    made = forecast(network, 100 + 10.0 * np.arange(12)[None], MONTHLY, 12)
    assert 280 < made.quantiles[0, -1, MEDIAN] < 380


def test_a_line_goes_on_through_blank_last_values(network, random):
    line = 100 + 10.0 * np.arange(37)
    history = np.r_[line[:30] + random.normal(0, 2, 30), np.nan, np.nan]
    assert np.abs(forecast(network, history[None], YEARLY, 5).quantiles[0, :, MEDIAN] - line[32:]).max() < 25


def test_one_low_last_value_does_not_raise_the_interval(network, random):
    history = np.c_[random.normal(8300, 300, (10, 42)).round(), np.full(10, 830)]
    assert forecast(network, history, MONTHLY, 3).quantiles[..., HIGH].max() < 12_500


def test_a_new_level_is_followed(network, random):
    curve = seasonal(random, 1, 414, noise=0) * np.where(np.arange(414) >= 386, 3, 1)
    made = forecast(network, curve[:, :400] + random.normal(0, 2, (4, 400)), DAILY, 14)
    assert np.abs(made.quantiles[..., MEDIAN] / curve[:, 400:] - 1).mean() < 0.08


@pytest.mark.parametrize(("rate", "q95", "q99"), [(0.1, 1, 1), (0.3, 1, 2), (1, 3, 4), (5, 9, 11)])
def test_counts_get_their_mean_and_service_levels(network, random, rate, q95, q99):
    history = random.poisson(rate, (40, 365))
    made = forecast(network, history, DAILY, 7)
    assert made.mean.mean() == pytest.approx(history.mean(), rel=0.07, abs=0.02)
    assert np.abs(made.quantiles[..., -2].round() - q95).mean() < 0.5
    assert np.abs(made.quantiles[..., -1].round() - q99).mean() < 1


@pytest.mark.parametrize("steps", [1, 2, 5, 17, 100, 1100])
@pytest.mark.parametrize(("lags", "horizon"), [(YEARLY, 6), (DAILY, 40), ((1440, 10_080), 300)])
def test_no_history_gets_an_absurd_forecast(network, random, steps, lags, horizon):
    history = awkward(random, steps).astype(np.float32)
    quantiles, mean = forecast(network, history, lags, horizon)
    assert quantiles.shape == (len(history), horizon, len(LEVELS))
    assert np.isfinite(quantiles).all() and np.isfinite(mean).all()
    assert (np.diff(quantiles) >= 0).all()
    assert (quantiles[~(history < 0).any(1)] >= 0).all()
    largest = np.abs(np.nan_to_num(history, posinf=0)).max(1)
    assert (np.abs(quantiles[:, :6]).max((1, 2)) <= 20 * largest).all()


def test_zeros_and_nothing_give_zeros_and_a_constant_gives_itself(network):
    quantiles, mean = forecast(network, np.repeat([[0.0], [np.nan], [7.0]], 200, 1), DAILY, 14)
    assert not quantiles[:2].any() and not mean[:2].any()
    assert quantiles[2] == pytest.approx(7, rel=1e-3)
    assert not forecast(network, np.empty((2, 0)), DAILY, 3).quantiles.any()


def test_a_series_that_fell_silent_long_ago_keeps_its_level(network, random):
    history = np.c_[random.normal(50, 1, (1, 30)), np.full((1, 1500), np.nan)]
    assert forecast(network, history, DAILY, 7).quantiles[..., MEDIAN] == pytest.approx(50, rel=0.3)


def test_a_large_meter_keeps_its_last_digits(network, random):
    readings = 123_456_789.0 + random.poisson(5, (5, 401)).cumsum(1)
    made = forecast(network, readings[:, :400], DAILY, 1)
    assert np.abs(made.quantiles[:, 0, MEDIAN] - readings[:, 400]).mean() < 4


def test_units_company_padding_and_horizon_change_nothing(network, random, monkeypatch):
    monkeypatch.setattr("nightcast.models.hardware.has_bf16", lambda: False)  # Its rounding would hide a small change.
    history = seasonal(random, 5, 90)
    history[0, :50] = np.nan
    made = forecast(network, history, DAILY, 20).quantiles
    assert forecast(network, 1e6 * history, DAILY, 20).quantiles == pytest.approx(1e6 * made, rel=1e-4)
    assert forecast(network, history, DAILY, 20, chunk=1).quantiles == pytest.approx(made, rel=1e-4)
    assert forecast(network, history, DAILY, 200).quantiles[:, :20] == pytest.approx(made, rel=1e-4)


def test_bfloat16_gives_nearly_the_same(network, random):
    history = seasonal(random, 4, 500) + 1e4
    exact = forecast(network, history, DAILY, 30)
    with torch.autocast("cpu", torch.bfloat16):
        quick = forecast(network, history, DAILY, 30)
    assert quick.quantiles == pytest.approx(exact.quantiles, abs=0.5)
    assert quick.mean == pytest.approx(exact.mean, abs=0.5)


def test_a_far_horizon_keeps_the_season_and_the_spread(network, random):
    values = seasonal(random, 4, 3000, period=24)
    quantiles, truth = forecast(network, values[:, :1000], HOURLY, 2000).quantiles[:, -500:], values[:, -500:]
    assert np.abs(quantiles[..., MEDIAN] - truth).mean() < 4
    assert 0.65 < ((quantiles[..., LOW] < truth) & (truth < quantiles[..., HIGH])).mean() < 0.95


def test_the_interval_of_a_random_walk_goes_on_widening(network, random):
    quantiles = forecast(network, random.normal(size=(8, 900)).cumsum(1), YEARLY, 1500).quantiles
    width = (quantiles[..., HIGH] - quantiles[..., LOW]).mean(0)
    assert width[-1] > 1.3 * width[MAX_AHEAD - 1]


def test_a_horizon_out_of_range_is_refused(network):
    with pytest.raises(ValueError, match="at least 1"):
        forecast(network, np.ones((1, 9)), DAILY, 0)
    with pytest.raises(ValueError, match="at a time"):
        prepare(torch.ones(1, 9), DAILY, MAX_AHEAD + 1)


def test_the_network_can_be_split_after_any_block(network, random):
    inputs = prepare(torch.tensor(seasonal(random, 3, 60)), DAILY, 20)
    whole = network(inputs)
    for blocks in range(len(network.blocks) + 1):
        assert torch.allclose(network.decode(network.encode(inputs, blocks), inputs, blocks), whole)


def test_fine_tuning_the_last_block_learns_what_a_panel_shares(network, random):
    values = torch.tensor(seasonal(random, 32, 70), dtype=torch.float32)
    values[:, 60:] += 15
    values[0, 65] = torch.nan
    inputs = prepare(values[:, :60], DAILY, 10)
    wanted, tuned, frozen = targets(inputs, values[:, 60:]), copy.deepcopy(network), len(network.blocks) - 1
    with torch.no_grad():
        hidden = tuned.encode(inputs, frozen)
    optimiser = torch.optim.AdamW([*tuned.blocks[frozen:].parameters(), *tuned.head.parameters()], 5e-4)
    rows = torch.arange(16)
    for _ in range(30):
        optimiser.zero_grad()
        loss(tuned.decode(hidden[rows], inputs.take(rows), frozen), wanted.take(rows)).backward()
        optimiser.step()
    others = slice(16, None)
    before, after = (loss(one(inputs.take(others)), wanted.take(others)) for one in (network, tuned))
    assert after < 0.5 * before
