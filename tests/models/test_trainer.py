import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.training.losses import detached_smape, smooth_smape
from nightcast.models.training.optimizers import Cocob
from nightcast.models.training.trainer import Average

GOAL = Goal(4, "mae", (4,))
PANEL = Panel.from_matrix(Grid("integer"), ["a", "b"], 20 + np.random.default_rng(0).normal(size=(2, 80)).cumsum(1))


def test_cocob_follows_its_published_update():
    weight = nn.Parameter(torch.tensor([0.5], dtype=torch.float64))
    optimizer, largest, total, magnitude, reward, bet = Cocob([weight]), 1e-8, 0.0, 0.0, 0.0, 0.0
    for _ in range(150):
        gradient = 2 * (0.5 + bet - 3)
        largest, total, magnitude = max(largest, abs(gradient)), total + gradient, magnitude + abs(gradient)
        reward = max(reward - gradient * bet, 0)
        bet = -total * (reward + largest) / (largest * max(magnitude + largest, 100 * largest))
        optimizer.step((weight - 3).square().sum(), rate=1.0)
        assert weight.item() == pytest.approx(0.5 + bet)
    assert weight.item() == pytest.approx(3, abs=0.01)


def test_smoothed_smape_keeps_a_gradient_at_a_zero_actual():
    forecast = torch.tensor([0.2, 30.0], requires_grad=True)
    loss = smooth_smape(forecast, torch.tensor([0.0, 10.0]), torch.ones(1))
    assert loss.tolist() == pytest.approx([0.4 / 0.6, 40 / 40.1])
    assert torch.autograd.grad(loss[0], forecast)[0][0] == pytest.approx(2 / 0.6)


def test_detached_smape_has_no_gradient_through_its_denominator():
    forecast = torch.tensor([30.0], requires_grad=True)
    detached_smape(forecast, torch.tensor([10.0]), torch.ones(1)).backward()
    assert forecast.grad.item() == pytest.approx(2 / 40)


def test_the_weight_average_warms_up_to_its_decay():
    layer = nn.Linear(1, 1, bias=False)
    nn.init.zeros_(layer.weight)
    early, late = Average(layer, 0.99), Average(layer, 0.99)
    nn.init.ones_(layer.weight)
    early.update(1)
    late.update(5000)
    assert (early.module.weight.item(), late.module.weight.item()) == pytest.approx((9 / 11, 0.01))


def test_checkpoints_are_averaged_in_the_datas_units():
    options = {"optimizer": "cocob", "patience": 0, "batch_size": 8, "checkpoint_every": 5}
    pooled = registry.create("linear", GOAL, **options, steps=20, checkpoints=3).fit(PANEL).predict(PANEL)
    singles = [registry.create("linear", GOAL, **options, steps=n).fit(PANEL).predict(PANEL) for n in (10, 15, 20)]
    np.testing.assert_allclose(pooled, np.mean(singles, axis=0), rtol=1e-6)


@pytest.mark.parametrize("name", ["linear-exact", "nlinear-exact", "dlinear-exact"])
def test_the_closed_form_finds_an_exactly_linear_rule(name):
    steps = np.arange(304)
    values = np.array([[1.0], [2.0]]) * (np.sin(steps / 3) + np.cos(steps / 7))
    panel = Panel.from_matrix(Grid("integer"), ["a", "b"], values[:, :300])
    model = registry.create(name, GOAL, lookback=30, scaler="none", full_windows=True)
    np.testing.assert_allclose(model.fit(panel).predict(panel), values[:, 300:], atol=0.01)


def test_naive2_adjusts_only_a_series_that_tests_as_seasonal():
    season, noise = np.array([0.5, 1.0, 1.7, 0.8]), np.random.default_rng(0).uniform(10, 20, 42)
    short = np.where(np.arange(42) < 31, np.nan, np.resize(season, 42))
    panel = Panel.from_matrix(Grid("integer"), ["a", "b", "c"], np.array([100 * np.resize(season, 42), noise, short]))
    forecast = registry.create("naive2", GOAL).fit(panel).predict(panel)
    np.testing.assert_allclose(forecast, [[170, 80, 50, 100], [noise[-1]] * 4, [1] * 4], rtol=1e-5)


def test_every_model_imports_with_only_torch_and_numpy():
    heavy = "{'polars', 'pyarrow', 'pydantic', 'prefect', 'mlflow', 'optuna', 'yaml'}"
    code = f"import sys; from nightcast.models import registry; registry.names(); print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
