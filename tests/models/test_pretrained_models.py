"""The models that build on the pretrained network, and the classical ones, on simulated series."""

import numpy as np
import pytest
import torch

from nightcast.data_contracts.forecast import HIGH, LOW
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.corrections import own_effects
from nightcast.models.corrections.profile import weight_from
from nightcast.models.pretrained import zero_shot
from nightcast.models.pretrained.past_windows import PastWindows

GOAL = Goal(7, "mae", (7,))


def panel_of(values, **future):
    return Panel.from_matrix(Grid("day"), [f"s{row}" for row in range(len(values))], values, future=future)


def error(fitted, panel, truth):
    return np.abs(fitted.predict(panel) - truth).mean()


def test_a_saved_model_ignores_a_change_to_the_shipped_weights(tmp_path, monkeypatch):
    panel = panel_of(np.random.default_rng(0).normal(50, 5, (2, 60)))
    fitted = registry.create("pretrained", GOAL).fit(panel)
    fitted.save(tmp_path)
    changed = zero_shot.load(tmp_path / zero_shot.WEIGHTS)
    changed.head.output.bias += 1
    monkeypatch.setattr(zero_shot, "shipped", lambda: changed)
    loaded = registry.load(tmp_path)
    assert not np.allclose(registry.create("pretrained", GOAL).fit(panel).predict(panel), fitted.predict(panel))
    np.testing.assert_array_equal(loaded.predict(panel), fitted.predict(panel))
    np.testing.assert_array_equal(loaded.model.fit(panel, loaded).predict(panel), fitted.predict(panel))


@pytest.mark.parametrize("blocks", [0, 1])
def test_tuning_learns_what_a_panel_shares_and_leaves_the_shipped_weights_alone(blocks):
    """Each series rises to 100 and then falls back, which its own short history has not shown."""
    random = np.random.default_rng(0)
    values = 100 - np.abs(np.arange(57) - random.integers(20, 70, (400, 1))) + random.normal(0, 0.2, (400, 57))
    panel, before = panel_of(values[:, :50]), [weight.clone() for weight in zero_shot.shipped().parameters()]
    tuned = registry.create("pretrained-tuned", GOAL, blocks=blocks, learning_rate=3e-4).fit(panel)
    untuned = registry.create("pretrained", GOAL).fit(panel)
    assert error(tuned, panel, values[:, 50:]) < 0.97 * error(untuned, panel, values[:, 50:])
    assert all(map(torch.equal, before, zero_shot.shipped().parameters()))


def test_tuning_stops_before_it_learns_noise_by_heart():
    panel = panel_of(np.random.default_rng(0).normal(50, 5, (3, 150)))
    tuned = registry.create("pretrained-tuned", GOAL, learning_rate=3e-3, batch_size=8).fit(panel)
    assert tuned.history.stopped == "early stop"
    assert error(tuned, panel, 50) < 1.5


def test_past_windows_differ_and_see_nothing_after_the_cutoff():
    windows = PastWindows.draw(panel_of(np.tile(np.arange(100.0), (3, 1))).until(80), GOAL, 60)
    assert len(set(zip(windows.inputs.ids, windows.inputs.ends, strict=True))) == len(windows.truth) == 60
    assert np.nanmax(windows.truth) == 79
    np.testing.assert_array_equal(windows.truth[:, 0], windows.inputs.ends)


@pytest.mark.parametrize("name", ["trees", "trees-mlp"])
def test_trees_learn_a_promotion_and_a_closure(name):
    random = np.random.default_rng(0)
    promotion, is_open = random.random((10, 307)) < 0.3, random.random((10, 307)) < 0.9
    expected = (100 + 50 * promotion) * is_open
    panel = panel_of(random.poisson(expected)[:, :300], promotion=promotion, open=is_open)
    made = registry.create(name, GOAL).fit(panel).forecast(panel)
    assert np.abs(made.median - expected[:, 300:]).mean() < 4
    closed = ~is_open[:, 300:]
    assert closed.any()
    assert (made.quantiles[:, closed] == 0).all()
    assert (made.events[closed] == 1).all()
    assert 20 < (made.quantiles[HIGH] - made.quantiles[LOW])[~closed].mean() < 40  # The true width is 27.


@pytest.mark.parametrize("name", ["trees", "trees-mlp"])
def test_a_few_holidays_are_learnt_though_the_newest_windows_hold_none(name, tmp_path):
    random = np.random.default_rng(0)
    holiday = np.isin(np.arange(337), [40, 58, 87, 100, 121, 150, 164, 199, 215, 333])[None]
    expected = (1000 - 300 * (np.arange(337) % 7 == 6)) * np.where(holiday, 0.5, 1)
    panel = panel_of((expected + random.normal(0, 15, 337))[:, :330], holiday=holiday)
    fitted = registry.create(name, GOAL).fit(panel)
    np.testing.assert_allclose(fitted.predict(panel), expected[:, 330:], atol=100)
    fitted.save(tmp_path)
    np.testing.assert_array_equal(registry.load(tmp_path).forecast(panel).quantiles, fitted.forecast(panel).quantiles)


def test_the_profile_counts_where_covariates_explain_everything_and_not_in_a_random_walk(tmp_path):
    random = np.random.default_rng(0)
    promotion, levels = np.tile(random.random(59) < 0.5, (12, 1)).repeat(7, axis=1), random.uniform(50, 500, (12, 1))
    expected = levels * (1 + 0.3 * np.sin(np.arange(413) * 2 * np.pi / 7)) * (1 + 0.5 * promotion)
    panel = panel_of((expected * random.normal(1, 0.02, expected.shape))[:, :406], promotion=promotion)
    fitted = registry.create("trees", GOAL, windows=500).fit(panel)
    assert weight_from(fitted.profile_errors)[0] >= 0.5
    np.testing.assert_allclose(fitted.predict(panel), expected[:, 406:], rtol=0.04)
    fitted.save(tmp_path)
    np.testing.assert_array_equal(registry.load(tmp_path).predict(panel), fitted.predict(panel))
    walks = panel_of(500 + random.normal(0, 5, (12, 406)).cumsum(axis=1), promotion=promotion)
    assert weight_from(registry.create("trees", GOAL, windows=500).fit(walks).profile_errors)[0] <= 0.15


def test_a_series_own_past_shows_a_curved_effect():
    """Load rises with cold and with heat, so a straight line finds nothing."""
    temperature = np.random.default_rng(0).uniform(-1, 1, (1, 207, 1)).astype(np.float32)
    load = 100 + 40 * temperature[..., 0] ** 2
    before, ahead = temperature[:, :200], temperature[:, 200:]
    expected, effect = own_effects.by_gaussian_process(load[:, :200], before, ahead, 0 * ahead, season=7)
    assert np.abs(expected - load[:, 200:]).mean() < 3  # A constant misses by 8.
    assert np.abs(100 + effect - load[:, 200:]).mean() < 4


@pytest.mark.parametrize("name", ["ets", "theta", "mixer", "mlp"])
def test_an_80_percent_interval_holds_about_that_much(name):
    random = np.random.default_rng(0)
    values = 100 + 20 * np.sin(2 * np.pi * np.arange(127) / 7) + random.normal(0, 3, (40, 127))
    panel, options = panel_of(values[:, :120]), {"steps": 200} if name in ("mixer", "mlp") else {}
    made = registry.create(name, GOAL, **options).fit(panel).forecast(panel)
    inside = (made.quantiles[LOW] <= values[:, 120:]) & (values[:, 120:] <= made.quantiles[HIGH])
    assert inside.mean() == pytest.approx(0.8, abs=0.13)
    assert np.abs(made.mean - values[:, 120:]).mean() < 3.2


def test_croston_gives_the_rate_of_demand():
    panel = panel_of(np.resize([0, 0, 0, 6.0], (1, 80)))
    np.testing.assert_allclose(registry.create("croston", GOAL).fit(panel).predict(panel), 1.5)
