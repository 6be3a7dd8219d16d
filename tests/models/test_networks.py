"""Each paper's mechanism, checked against a plain statement of it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.network import Shape
from nightcast.models.networks.autoformer import AutoCorrelation
from nightcast.models.networks.fedformer import Fedformer, Fourier
from nightcast.models.networks.gru_scan import gru_scan
from nightcast.models.networks.informer import ProbSparse
from nightcast.models.networks.linear import moving_average
from nightcast.models.networks.nbeats import components
from nightcast.models.networks.nhits import interpolation
from nightcast.models.networks.winner import FixedAttention, LearnedAttention

GOAL = Goal(14, "mae", (7, 364))
DAYS = np.arange(200)
RISING = Panel.from_matrix(
    Grid("day"), ["a", "b"], np.array([[50], [90]]) + 0.5 * DAYS + 10 * np.sin(2 * np.pi * DAYS / 7)
)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("feedback", [False, True])
def test_the_gru_scan_gives_autograds_values_and_gradients(feedback):
    cell = nn.GRUCell(3, 5)
    inputs, start, read = (torch.randn(*shape, requires_grad=True) for shape in [(9, 3, 4), (5, 4), (9, 5, 4)])
    keep, target = torch.rand(9, 5, 4), torch.randn(9, 5, 4)
    state, fed, states = start.T, torch.zeros(4), []
    for t in range(9):
        state = cell(inputs[t].T + fed[:, None] * torch.eye(3)[0], state)
        states.append(state.T)
        if feedback:
            state, fed = state * keep[t].T, (read[t] * state.T).sum(0)
    plain, scanned = (
        torch.stack(states),
        gru_scan(cell.parameters(), inputs, start, *((keep, read) if feedback else ())),
    )
    leaves = [inputs, start, *cell.parameters(), *([read] if feedback else [])]
    torch.testing.assert_close(scanned, plain)
    torch.testing.assert_close(*(torch.autograd.grad((x * target).sum(), leaves) for x in (scanned, plain)))


def test_fixed_attention_smooths_the_days_a_year_and_a_quarter_back():
    year, quarter = FixedAttention(Shape(400, 400, 63, (7, 364))).kernels
    for weights, lag in ((year, 365), (quarter, 90)):
        assert weights[10, 410 - lag - 1 : 410 - lag + 2].tolist() == [0.25, 0.5, 0.25]
        assert weights.sum(1).tolist() == [1.0] * 63


def test_learned_attention_slides_one_kernel_that_sums_to_one():
    weights = LearnedAttention(Shape(100, 100, 63, (7, 364)), 5, heads=2, dropout=0)(torch.randn(3, 5, 100))
    torch.testing.assert_close(weights.sum(3), torch.ones(3, 2, 63))
    assert weights[..., 0, :38].all()
    assert not weights[..., 0, 38:].any()
    torch.testing.assert_close(weights[..., 62, :], weights[..., 0, :].roll(62, -1))


def test_the_winner_reads_24_inputs_from_17_static_features():
    kind, options = registry.entry("winner-s32").kind, registry.create("winner-s32", GOAL).options
    network = kind(options, Shape(283, 283, 63, (7, 364), lags=4, calendar=4, static=17))
    assert (network.encoder.input_size, network.decoder.input_size, network.encoder.hidden_size) == (24, 24, 267)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("winner", {"attention": "fixed", "lags": False}),
        ("winner", {"attention": "learned", "bf16": True}),
        ("gru", {"output": "many_to_many", "layers": 2}),
        ("rnn", {"cell": "relu", "init": "he", "changes": True}),
        ("fedformer", {"quirks": True, "bf16": True}),
        ("autoformer", {"decoder_layers": 2, "bf16": True}),
        ("informer", {"layers": 3, "bf16": True}),
    ],
)
def test_variants_train_and_reload(name, options, tmp_path):
    fitted = registry.create(name, GOAL, steps=3, batch_size=8, **options).fit(RISING)
    fitted.save(tmp_path)
    np.testing.assert_array_equal(registry.load(tmp_path).predict(RISING), fitted.predict(RISING))


@pytest.mark.parametrize("name", [name for name in registry.names() if name != "chronos-2"])
def test_the_smallest_window_and_horizon_work(name):
    options = {"steps": 2, "batch_size": 4, "lookback": 2, "hidden": 8, "lookbacks": (2,)}
    known = vars(registry.create(name, Goal(1)).options)
    model = registry.create(name, Goal(1), **{key: value for key, value in options.items() if key in known})
    assert np.isfinite(model.fit(RISING).predict(RISING)).all()


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("winner", {"state_dropout": 1.0}, "below 1"),
        ("winner", {"attention": "learned", "lookback": 5}, "at least the horizon"),
        ("informer", {"width": 30}, "multiple of 'heads'"),
        ("autoformer", {"kernel": 0}, "above 0"),
        ("nhits", {"pools": [2]}, "one entry each"),
        ("lstm", {"learning_rate": math.nan}, "above 0"),
        ("nbeats-ensemble", {"losses": []}, "1 to 1000 members"),
        ("nbeats-ensemble", {"member": {"widht": 3}}, "Did you mean 'width'"),
    ],
)
def test_wrong_options_are_refused(name, options, words):
    with pytest.raises(NightcastError, match=words):
        registry.create(name, GOAL, **options).fit(RISING)


def test_interpretable_nbeats_separates_a_trend_from_a_week():
    options = {"steps": 200, "batch_size": 32, "width": 48, "layers": 2, "scaler": "standard", "log": False}
    fitted = registry.create("nbeats-interpretable", GOAL, **options, learning_rate=3e-3, full_windows=True).fit(RISING)
    parts = components(fitted, RISING)
    np.testing.assert_allclose(parts["trend"] + parts["seasonality"], fitted.predict(RISING), rtol=1e-5)
    assert np.abs(np.diff(parts["trend"], 3)).max() < 1e-2  # A polynomial of degree 2.
    assert np.corrcoef(parts["seasonality"][0], np.sin(2 * np.pi * np.arange(200, 214) / 7))[0, 1] > 0.9
    assert components(registry.create("naive", GOAL).fit(RISING), RISING) is None


def test_the_nbeats_ensemble_is_the_median_over_lookbacks_losses_and_seeds():
    model = registry.create("nbeats-ensemble", GOAL, kinds=["nbeats"], repeats=2, steps=1, member={"width": 8})
    members = model.members()
    assert len({(m.options.lookback, m.options.loss, m.seed) for m in members}) == 12
    assert {m.options.lookback for m in members} == {28, 56, 98}
    expected = np.median([member.fit(RISING).predict(RISING) for member in members], axis=0)
    np.testing.assert_array_equal(model.fit(RISING).predict(RISING), expected)


def test_nhits_joins_its_knots_with_straight_lines():
    assert (torch.tensor([0.0, 4.0, 2.0]) @ interpolation(9, 4)).tolist() == [0, 1, 2, 3, 4, 3.5, 3, 2.5, 2]


@pytest.mark.parametrize(("steps", "kernel"), [(50, 25), (336, 25), (50, 24)])
def test_the_moving_average_repeats_the_ends(steps, kernel):
    x = torch.randn(steps)
    padded = np.pad(x.numpy(), (kernel // 2, (kernel - 1) // 2), mode="edge")
    np.testing.assert_allclose(
        moving_average(x, kernel), np.convolve(padded, np.ones(kernel) / kernel, "valid"), atol=1e-5
    )


@pytest.mark.parametrize("causal", [False, True])
def test_probsparse_attends_for_the_top_queries_only(causal):
    q, k, v = torch.randn(3, 1, 1, 48, 8)
    attention = ProbSparse(48, 3, causal).eval()
    products = (q @ k.mT)[0, 0].gather(1, attention.sample.T)
    top = (products.amax(1) - products.sum(1) / 48).topk(12).indices
    expected = v.cumsum(2) if causal else v.mean(2, keepdim=True).repeat(1, 1, 48, 1)
    expected[:, :, top] = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)[:, :, top]
    torch.testing.assert_close(attention(q, k, v), expected)


def test_autocorrelation_sums_the_values_rolled_by_the_best_delays():
    q, k, v = torch.randn(3, 1, 2, 24, 4)
    correlation = torch.stack([(q.roll(-delay, 2) * k).sum(2).mean() for delay in range(24)])
    strengths, delays = correlation.topk(9)
    expected = sum(w * v.roll(-int(delay), 2) for w, delay in zip(strengths.softmax(0), delays, strict=True))
    torch.testing.assert_close(AutoCorrelation(24, 3).eval()(q, k, v), expected)


def test_a_fourier_block_keeps_only_its_chosen_frequencies():
    options, x = Fedformer.Options(modes=5), torch.randn(1, 4, 96, 8)
    for quirks in (False, True):
        block = Fourier(replace(options, quirks=quirks), 96, 96, cross=False)
        present = torch.fft.rfft(block(x, x, x), dim=2).abs().amax((0, 1, 3)) > 1e-5
        assert present.nonzero()[:, 0].tolist() == (list(range(5)) if quirks else block.frequencies.tolist())
