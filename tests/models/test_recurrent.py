import numpy as np
import pytest
import torch
from torch import nn

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.evaluation.metrics import score
from nightcast.models.network import Shape
from nightcast.models.networks.recurrent import Recurrent, RecurrentEncoder
from nightcast.models.training.neural import Neural


def trainable(module):
    return sum(weight.numel() for weight in module.parameters() if weight.requires_grad)


@pytest.mark.parametrize(("variables", "weights"), [(10, 202_881), (14, 204_929)])
def test_two_lstm_layers_have_the_weights_that_keras_counts(variables, weights):
    options = Recurrent.Options(hidden=128, layers=2, extras=False)
    assert trainable(Recurrent(options, Shape(3, 3, 1, (24,), lags=4, calendar=4, past=variables - 1))) == weights


def test_the_imdb_network_has_the_weights_that_keras_counts():
    assert trainable(RecurrentEncoder("relu", 1000, 128, layers=2)) + trainable(nn.Linear(128, 1)) == 177_537


@pytest.mark.parametrize(("init", "variance"), [("he", 2 / 1000), ("xavier", 2 / (1000 + 128))])
def test_initial_weights_have_their_schemes_variance(init, variance):
    torch.manual_seed(0)
    assert RecurrentEncoder("relu", 1000, 128, init=init).stack.weight_ih_l0.var().item() == pytest.approx(
        variance, 0.02
    )


def recall_error(cell, steps=40):
    """Recall the one marked number among the first five of a sequence. Guessing the mean scores 1."""
    torch.manual_seed(0)
    encoder, head = RecurrentEncoder(cell, 2, 16, span=steps), nn.Linear(16, 1)
    weights, errors = [*encoder.parameters(), *head.parameters()], []
    optimizer = torch.optim.Adam(weights, 0.02, fused=True)
    for _ in range(200):
        numbers, marks = torch.randn(32, steps), torch.eye(steps)[torch.randint(5, (32,))]
        guess = head(encoder(torch.stack([numbers, 3 * marks], dim=2))[:, -1])[:, 0]
        loss = (guess - (numbers * marks).sum(1)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        errors.append(loss.item())
    return np.mean(errors[-30:])


def test_gated_cells_learn_a_long_lag_that_a_plain_one_does_not():
    assert recall_error("lstm") < 0.1
    assert recall_error("gru") < 0.1
    assert recall_error("tanh") > 0.7
    assert recall_error("tanh", steps=6) < 0.2


class Exploding(Recurrent):
    def __init__(self, options, shape):
        super().__init__(options, shape)
        self.encoder.stack.weight_hh_l0.data = 1.5 * torch.eye(options.hidden)


@pytest.mark.parametrize(("clip", "low", "high"), [(0.0, 1e6, np.inf), (1.0, 0.99, 1.01)])
def test_clipping_holds_an_exploding_gradient(clip, low, high):
    panel = Panel.from_matrix(Grid("day"), ["a"], np.random.default_rng(0).normal(size=(1, 200)))
    options = Recurrent.Options(cell="relu", hidden=8, lookback=50, scaler="standard", steps=1, clip=clip, patience=0)
    module = Neural("exploding", Goal(1, "mae"), options, network=Exploding).fit(panel).module
    applied = nn.utils.get_total_norm([weight.grad for weight in module.parameters() if weight.grad is not None])
    assert low < applied < high


@pytest.mark.parametrize(
    ("role", "shift", "output"),
    [("past", 1, "many_to_one"), ("future", 0, "many_to_one"), ("future", 0, "many_to_many")],
)
def test_other_variables_inform_the_forecast(role, shift, output):
    wind = np.random.default_rng(0).normal(size=(40, 101))
    values = 3 * np.roll(wind, shift, axis=1)
    panel = Panel.from_matrix(Grid("day"), list(map(str, range(40))), values, **{role: {"wind": wind}}).until(100)
    options = {"lookback": 3, "hidden": 16, "steps": 150, "learning_rate": 0.03, "scaler": "series", "output": output}
    forecast = registry.create("lstm", Goal(1, "mae"), **options).fit(panel).predict(panel)
    assert score("mae", forecast, values[:, 100:]) < 0.2 * np.abs(values).mean()
