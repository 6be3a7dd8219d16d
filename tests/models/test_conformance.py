"""What every registered model must do."""

import os
from dataclasses import fields, replace
from functools import cache

import numpy as np
import pytest
import torch

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Goal
from nightcast.models.evaluation.metrics import score
from nightcast.models.network import Training
from nightcast.models.pretrained import chronos

GOAL = Goal(horizon=7, metric="mae", seasons=(7, 364))
LENGTH, CUTOFF = 140, 120
# Options that shrink a model, applied wherever it has them.
SMALL = {"steps": 12, "batch_size": 16, "lookback": 28, "width": 32, "hidden": 24, "blocks": 2}
SMALL |= {"checkpoints": 2, "checkpoint_every": 3, "lookbacks": (3,), "member": {"width": 32, "batch_size": 16}}

every_model = pytest.mark.parametrize("name", registry.names())
NETWORKS = [name for name in registry.names() if issubclass(registry.entry(name).kind.Options, Training)]


@cache
def tiny_chronos():
    """Chronos-2's own network with random weights, so that nothing is downloaded."""
    if not chronos.installed():
        pytest.skip("needs the extra [pretrained]")
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model

    patches = dict.fromkeys(("input_patch_size", "input_patch_stride", "output_patch_size"), 16)
    forecasting = patches | {"context_length": 64, "use_reg_token": True, "quantiles": [k / 10 for k in range(1, 10)]}
    torch.manual_seed(0)
    config = Chronos2CoreConfig(16, 8, 16, 1, 2, chronos_config=forecasting)
    folder = os.environ["NIGHTCAST_HOME"] + "/tiny-chronos"
    Chronos2Model(config).save_pretrained(folder)
    return folder


def small(name, seed=0, **options):
    if name == "chronos-2":
        options["checkpoint"] = tiny_chronos()
    known = {option.name for option in fields(registry.entry(name).kind.Options)}
    return registry.create(name, GOAL, seed, **{key: value for key, value in (SMALL | options).items() if key in known})


def weekly(count=12):
    random = np.random.default_rng(0)
    wave = np.sin(2 * np.pi * (np.arange(LENGTH) + random.integers(7, size=(count, 1))) / 7)
    return random.uniform(20, 60, (count, 1)) * (1 + 0.5 * wave) + random.normal(0, 0.5, (count, LENGTH))


def panel_of(values, past=None):
    random = np.random.default_rng(1)
    return Panel.from_matrix(
        Grid("day"),
        [f"s{row}" for row in range(len(values))],
        values,
        static={"kind": np.array(["a", "b"] * len(values), dtype=object)[: len(values)]},
        past={"wind": random.normal(size=values.shape) if past is None else past},
        future={"price": random.normal(size=(len(values), LENGTH + GOAL.horizon))},
    )


HISTORY = panel_of(weekly()).until(CUTOFF)


@cache
def fitted(name):
    return small(name).fit(HISTORY)


@every_model
def test_what_follows_the_cutoff_changes_nothing(name):
    values, past = weekly(), np.random.default_rng(1).normal(size=(12, LENGTH))
    values[:, CUTOFF:] *= 1000
    past[:, CUTOFF:] = 1000
    history = replace(panel_of(values, past), future=HISTORY.future).until(CUTOFF)
    np.testing.assert_array_equal(small(name).fit(history).predict(history), fitted(name).predict(HISTORY))


@every_model
def test_a_seed_repeats(name):
    first = fitted(name).predict(HISTORY)
    np.testing.assert_array_equal(small(name).fit(HISTORY).predict(HISTORY), first)
    np.testing.assert_array_equal(fitted(name).predict(HISTORY), first)
    if name in NETWORKS:
        assert not np.array_equal(small(name, seed=1).fit(HISTORY).predict(HISTORY), first)


@every_model
def test_save_and_load_agree(name, tmp_path):
    fitted(name).save(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".npz", ".safetensors"}
    np.testing.assert_array_equal(registry.load(tmp_path).predict(HISTORY), fitted(name).predict(HISTORY))


@every_model
def test_a_forecast_does_not_depend_on_the_other_series_asked_for(name):
    alone = fitted(name).predict(HISTORY.take(np.array([3])))
    np.testing.assert_allclose(alone[0], fitted(name).predict(HISTORY)[3], rtol=1e-3)


@every_model
def test_awkward_series_get_finite_forecasts(name):
    values = weekly()
    values[0, np.random.default_rng(0).random(LENGTH) < 0.5] = np.nan
    values[1, :-2] = values[2, 30:] = values[3] = np.nan
    values[4], values[5] = 5.0, 0.0
    values[6] -= 50
    values[7] *= 1e9
    panel = panel_of(values)
    forecast = small(name).fit(panel).predict(panel)
    assert forecast.shape == (12, GOAL.horizon)
    assert np.isfinite(forecast).all()


@every_model
def test_a_warm_fit_leaves_its_start_untouched(name):
    before = fitted(name).predict(HISTORY)
    later = panel_of(weekly())
    assert np.isfinite(small(name).fit(later, warm=fitted(name), effort=0.5).predict(later)).all()
    np.testing.assert_array_equal(fitted(name).predict(HISTORY), before)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_loss_falls_on_a_learnable_signal(name):
    result = small(name, steps=120, batch_size=32, learning_rate=5e-3, patience=0).fit(HISTORY)
    losses = [point["train"] for point in result.history.curve]
    assert not losses or losses[-1] < 0.8 * losses[0]
    truth = weekly()[:, CUTOFF : CUTOFF + GOAL.horizon]
    assert score("mae", result.predict(HISTORY), truth) < 0.7 * score("mae", truth.mean(1, keepdims=True), truth)


@pytest.mark.parametrize("name", NETWORKS)
def test_revin_wraps_any_network(name):
    """With RevIN, shifting and stretching a window shifts and stretches its forecast."""
    result = small(name, scaler="revin", log=False).fit(HISTORY)
    moved = panel_of(3 * weekly() + 500).until(CUTOFF)
    np.testing.assert_allclose(result.predict(moved), 3 * result.predict(HISTORY) + 500, rtol=2e-3)


def test_a_trained_chronos_keeps_to_its_revision(tmp_path, monkeypatch):
    """In a cache of Hugging Face's layout, whose `main` then moves on."""
    folder = tiny_chronos()
    from chronos.chronos2 import Chronos2Model

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    repository, panel = tmp_path / "models--someone--tiny", panel_of(weekly())
    network = Chronos2Model.from_pretrained(folder)

    def publish(commit):
        with torch.no_grad():
            network.output_patch_embedding.output_layer.bias.add_(0.5)
        network.save_pretrained(repository / "snapshots" / commit)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(commit)
        chronos.pipeline.cache_clear()
        return registry.create("chronos-2", GOAL, checkpoint="someone/tiny").fit(panel)

    first = publish("a" * 40)
    first.save(tmp_path / "saved")
    before, newer = first.predict(panel), publish("b" * 40).predict(panel)
    np.testing.assert_array_equal(registry.load(tmp_path / "saved").predict(panel), before)
    assert not np.allclose(newer, before)
