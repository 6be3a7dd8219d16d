"""Follows docs/models.md."""

import re
from dataclasses import fields

import numpy as np
import polars as pl
import pytest
import yaml
from conftest import ROOT

import nightcast
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models import registry
from nightcast.tasks.train.plan import checked_options

PAGE = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_a_model_added_in_one_file_trains_joins_the_ensemble_and_reloads(tmp_path, monkeypatch):
    (tmp_path / "blend.py").write_text(example("python"))
    monkeypatch.syspath_prepend(tmp_path)
    days = np.arange("2024-01-01", "2024-09-01", dtype="datetime64[D]")
    values = (
        50 + 20 * np.sin(2 * np.pi * np.arange(len(days)) / 7) + np.random.default_rng(0).normal(0, 3, (8, len(days)))
    )
    frame = pl.DataFrame({"date": days} | {f"s{row}": series for row, series in enumerate(values)})
    median = {"name": "nbeats-ensemble", "options": {"steps": 2, "lookbacks": [2], "losses": ["mase"]}}
    forecaster = nightcast.fit(frame, horizon=14, models=["blend:Blend", median])
    errors = dict(forecaster.leaderboard.select("model", "error").rows())
    assert errors["blend"] < 0.9 * errors["seasonal-naive"]
    assert errors["nbeats-ensemble"] is not None
    assert "blend" in forecaster.ensemble.members
    forecaster.save(tmp_path / "model")
    assert nightcast.load(tmp_path / "model").predict(frame).equals(forecaster.predict())


def test_the_config_example_is_valid():
    specs = [ModelSpec.model_validate(item) for item in yaml.safe_load(example("yaml"))["models"]]
    assert [checked_options(spec) for spec in specs] == [spec.options for spec in specs]


@pytest.mark.parametrize("name", registry.names())
def test_every_model_and_option_is_on_the_page(name):
    assert f"`{name}`" in PAGE
    assert [f.name for f in fields(registry.entry(name).kind.Options) if not re.search(f"`{f.name}[`:]", PAGE)] == []
