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
from nightcast.models.network import Shape
from nightcast.models.training.encoding import Encoder
from nightcast.models.training.losses import detached_smape, smooth_smape
from nightcast.models.training.optimizers import AdamW, Cocob
from nightcast.models.training.trainer import Average
from nightcast.models.training.windows import Windows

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


def test_adamw_is_pytorchs_and_passes_over_a_gradient_that_is_not_finite():
    ours, theirs = (nn.Parameter(torch.tensor([0.5, -2.0])) for _ in range(2))
    optimizer, reference = AdamW([ours], decay=0.1), torch.optim.AdamW([theirs], 0.05, weight_decay=0.1)
    for _ in range(20):
        optimizer.step((ours * torch.nan).sum(), 0.05)
        optimizer.step((ours - 3).square().sum(), 0.05)
        reference.zero_grad()
        (theirs - 3).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_windows_gathered_on_the_device_are_those_gathered_on_the_host():
    random = np.random.default_rng(0)
    values = np.where(random.random((3, 3, 90)) < 0.1, np.nan, random.normal(size=(3, 3, 90)))
    covariates = {"past": {"rain": values[1, :, :80]}, "future": {"price": values[2]}}
    panel = Panel.from_matrix(Grid("day"), list("abc"), values[0, :, :80], 19_000, **covariates).until(19_070)
    encoder, shape = Encoder.fit(panel, frozenset(covariates)), Shape(30, 10, 7, (7,), 4, 2, 1, 1)
    rows, origins = random.integers(3, size=50), random.integers(19_001, 19_071, size=50)

    def tensors(device, resident):
        windows = Windows(panel, shape, encoder, ["week"], torch.device(device), resident)
        return [*vars(windows.batch(rows, origins)).values(), *windows.targets(rows, origins)]

    assert all(map(torch.equal, tensors("cpu", True), tensors("cpu", False)))
    assert all(tensor.is_meta for tensor in tensors("meta", True))  # None is left on the host, or read back to it.
