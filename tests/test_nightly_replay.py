"""A short version of benchmarks/nightly_replay.py, on real page views."""

import runpy
from pathlib import Path

import polars as pl

from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.ledger import Ledger


def test_real_nights_with_every_mishap(tmp_path, real_data, prefect_api):
    benchmark = runpy.run_path(str(Path(__file__).parent.parent / "benchmarks" / "nightly_replay.py"))
    table = pl.read_csv(real_data / "wikipedia" / "train_2_slice_812.csv.gz", infer_schema_length=None)[200:600:4]
    models = ["seasonal-naive", "median-of-medians", "nlinear-exact"]
    settings = {"name": "replay", "horizon": 14, "models": models, "retire_after": 3, "full_on_drift": False}
    staged = dict(zip(benchmark["MISHAPS"], (1, 3, 2, 2, 4, 3), strict=True))
    replay = benchmark["Replay"](table, 700, staged, tmp_path, settings)
    for night in range(5):
        replay.run(night)
    assert replay.noticed() == dict.fromkeys(benchmark["MISHAPS"], True)
    assert [night.training for night in replay.nights.values()] == ["full", *["warm"] * 4]
    live = Ledger.load(root_of("replay")).accuracy.overall
    assert live.error < live.seasonal_naive and 0.65 < live.coverage < 0.95
