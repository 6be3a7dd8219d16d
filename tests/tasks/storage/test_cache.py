import os
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from readings import long, read
from samples import QUICK, long_frame, weekly_counts

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks import pipeline
from nightcast.tasks.stage import Executor
from nightcast.tasks.storage import cache, values
from nightcast.tasks.storage.home import cache_folder


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("NIGHTCAST_HOME", str(tmp_path))


@pytest.fixture
def calls():
    return []


@pytest.fixture
def total(calls):
    def total(panel, factor=1):
        calls.append(factor)
        return np.array([factor * np.nansum(panel.values)])

    return lambda *arguments, **keywords: cache.cached_call(total, *arguments, **keywords).item()


def test_a_key_derives_from_the_values_of_all_the_arguments(total, calls):
    panel = read(long(a=[1, 2, 3])).panel
    assert [total(panel), total(read(long(a=[1, 2, 3])).panel, factor=1), len(calls)] == [6, 6, 1]
    others = [read(long(a=[1, 2, 4])).panel, read(long(b=[1, 2, 3])).panel, panel.until(panel.ends - 1)]
    others.append(replace(panel, static={"kind": np.array(["x"], dtype=object)}))
    assert [total(panel, 2), *map(total, others), len(calls)] == [12, 7, 6, 6, 6, 6]


@pytest.mark.parametrize("harm", [os.remove, lambda path: path.write_bytes(b"cut")])
@pytest.mark.parametrize("pattern", ["part-*", "total-*"])
def test_a_lost_or_damaged_result_is_computed_again(total, calls, harm, pattern):
    panel = read(long(a=[1, 2, 3])).panel
    total(panel)
    for path in cache_folder().glob(pattern):
        harm(path)
    assert [total(panel), total(panel), len(calls)] == [6, 6, 2]


def test_only_what_is_long_unused_is_pruned(total, calls):
    panel = read(long(a=[1, 2, 3])).panel
    total(panel, 1), total(panel, 2)
    for path in cache_folder().iterdir():
        os.utime(path, (0, 0))
    total(panel, 1)
    cache.prune()
    total(panel, 1), total(panel, 2)
    assert calls == [1, 2, 2]


def test_a_trained_model_and_its_data_are_restored_whole():
    reading = read(long_frame(weekly_counts(3)))
    predictor = pipeline.fit(Executor(), Config(horizon=7, models=QUICK), reading).predictor
    description = values.describe((predictor, reading))
    again, reread = values.restore(description)
    assert values.describe((again, reread)) == description
    tables = [
        pipeline.forecast(Executor(), *pair, predictor.config).table
        for pair in ((predictor, reading.panel), (again, reread.panel))
    ]
    assert pl.DataFrame.equals(*pl.collect_all(tables))


def test_the_datas_digest_follows_its_values_and_not_its_file(tmp_path):
    frame = long(a=[1, 2, 3], b=[None, 5, 6])
    frame.with_columns(pl.col("time").dt.date()).pivot("time", index="series_id").write_csv(tmp_path / "wide.csv")
    assert read(frame).panel.digest() == read(tmp_path / "wide.csv").panel.digest()
    assert read(frame).panel.digest() != read(long(a=[1, 2, 3], b=[None, 5, 7])).panel.digest()
