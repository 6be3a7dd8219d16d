import numpy as np
import pytest
import torch

from nightcast.models.pretrained.inputs import PATCH, prepare
from nightcast.models.pretrained.loss import loss, targets
from nightcast.models.pretrained.transformer import Transformer, load, rotary_angles
from pretraining import batches, train
from pretraining.muon import orthogonalised
from pretraining.scoring import Backtest, seasonal_naive
from pretraining.simulator.mixture import simulate

CPU = torch.device("cpu")


def test_series_that_share_a_row_get_the_loss_that_they_would_get_alone():
    network, (past, ahead) = load(), (96, 32)
    torch.manual_seed(0)
    batch = batches.packed(past, ahead, 4, CPU)
    torch.manual_seed(0)
    values, lags = simulate(32, past, ahead, CPU)
    inputs = prepare(values[:, :past], lags, ahead)
    alone = loss(network(inputs), targets(inputs, values[:, past:])) * (past / 448) ** 0.5 * PATCH / ahead

    future = batches.future_patches(1, CPU)[: len(batch.values)]
    together = train.batch_loss(network, batch, future, rotary_angles(batches.ROW, CPU))
    assert together.item() == pytest.approx(alone.item(), rel=0.01)


def test_training_lowers_the_loss():
    torch.manual_seed(0)
    (batch,) = batches.fresh(1, 1, CPU)
    network, layout = Transformer(32, 1), (batches.future_patches(1, CPU), rotary_angles(batches.ROW, CPU))
    before = train.batch_loss(network, batch, *layout).item()
    trained = train.train(network, train.Recipe(steps=12, size=1, rate=0.2, at_once=1))
    assert train.batch_loss(trained, batch, *layout).item() < 0.95 * before


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_muon_evens_out_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(100 * torch.randn(shape)).float())
    assert values.min() > 0.6 and values.max() < 1.25


def test_windows_stay_out_of_the_reserved_steps():
    backtest = Backtest((1, 0), horizon=5, metric="mae", origins=3, stride=10, reserved=20)
    history, truth = backtest.windows(np.arange(100, dtype=np.float32)[None])
    assert history[:, -1].tolist() == [74, 64, 54]
    assert truth[0].tolist() == [75, 76, 77, 78, 79]


def test_scores_match_a_worked_example():
    backtest = Backtest((1, 0), horizon=2, metric="mase", origins=1, stride=1)
    history, truth = torch.tensor([[0.0, 2, 4]]), torch.tensor([[7, torch.nan]])
    scores = backtest.score(lambda *_: torch.full((1, 2, 9), 4.0), history, truth)
    assert scores == pytest.approx({"error": 1.5, "pinball": 1.5, "outside": 1})


def test_the_seasonal_naive_repeats_the_last_season():
    deciles = seasonal_naive(torch.tensor([[1.0, 5, 2, 6, 3, 7]]), (2, 0), 3)
    assert deciles[0, :, 4].tolist() == [3, 7, 3]
