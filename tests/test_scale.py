"""What large panels need gives the same results as the plain way: files for buffers, chunks, threads and samples."""

import threading
from contextlib import contextmanager

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
import torch
from readings import exact, read
from samples import long_frame, weekly_counts

import nightcast
from nightcast.data_contracts import buffers
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.threads import side_by_side, stop_if_abandoned
from nightcast.tasks.ingest.values.codes import Codes
from nightcast.tasks.storage.tables import in_parts, write_table
from nightcast.tasks.train.plan import for_training
from nightcast.tasks.train.presets import preset_models

NETWORKS = [{"name": name, "options": {"steps": 20, "batch_size": 32, "width": 16}} for name in ("mixer", "mlp")]


@contextmanager
def two_threads():
    torch.set_num_threads(2)
    try:
        yield
    finally:
        torch.set_num_threads(1)


def awkward():
    """With a late start, gaps, an empty series and a meter of many digits."""
    values = weekly_counts(30, 100)
    values[1, :40] = values[2, 50:60] = values[3] = np.nan
    values[4] = 123_456_789 + np.arange(100)
    return long_frame(values)


@pytest.mark.parametrize("wide", [False, True])
def test_a_panel_in_a_file_reads_and_forecasts_as_one_in_memory(monkeypatch, wide):
    data = awkward().pivot("time", index="series_id").reverse() if wide else awkward()
    held, expected = read(data), nightcast.fit(data, 7, models=["seasonal-naive"]).predict()
    monkeypatch.setattr(buffers, "IN_MEMORY_BYTES", 0)
    monkeypatch.setattr(buffers, "REGION_BYTES", 1000)
    mapped = read(data)
    assert buffers._mapping_of(mapped.panel.values) and not buffers._mapping_of(held.panel.values)
    assert exact(mapped) == exact(held) and mapped.panel.digest() == held.panel.digest()
    assert nightcast.fit(data, 7, models=["seasonal-naive"]).predict().equals(expected)


def test_a_file_for_each_day_reads_as_one_table_does(monkeypatch, tmp_path):
    rows = awkward().drop_nans()
    for (day,), own in rows.group_by("time"):
        own.write_parquet(tmp_path / f"{day:%F}.parquet")
    monkeypatch.setattr("nightcast.tasks.ingest.files.small_files.SMALL_BYTES", 0)
    monkeypatch.setattr("nightcast.tasks.ingest.table.SHORT_HEAD_CELLS", 1)
    expected = exact(read(rows))
    for name, value in {"SWEEP_FROM": 0, "SWEEP_VALUES": 200, "PAGE_BITS": 8}.items():
        monkeypatch.setattr(f"nightcast.tasks.ingest.values.gridding.{name}", value)
    assert exact(read(tmp_path)) == expected


def test_the_names_of_series_do_not_keep_their_batches_in_memory():
    codes = Codes()
    for batch in range(3):
        codes.encode(pl.DataFrame({"id": pa.array([f"the long name of series {batch}"] * 10_000)}))
    held = codes.distinct.to_arrow(compat_level=pl.CompatLevel.newest())
    assert len(held) == 3 and held.get_total_buffer_size() < 1000


@pytest.mark.parametrize("kind", [pl.Int64, pl.String, pl.Categorical])
def test_a_few_labels_keep_their_codes_among_many(kind):
    def labels(numbers, kind):
        stores = pl.Series(numbers).cast(pl.String).cast(kind)
        return pl.DataFrame({"store": stores, "item": [None if number % 3 else "a" for number in numbers]})

    codes = Codes()
    assert codes.encode(labels(range(500), kind)).tolist() == list(range(500))
    assert codes.encode(labels([7, 500, 9, 501, 500], kind)).tolist() == [7, 500, 9, 501, 500]
    assert codes.encode(labels([501, 3, 502], pl.String)).tolist() == [501, 3, 502]  # From a file of another format.
    assert codes.encode(labels([502, 4], kind)).tolist() == [502, 4]


def test_a_folder_for_temporary_files_that_cannot_be_written_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(OSError, match=r"gone.*TMPDIR"):
        buffers.on_disk(np.ones(3))


def test_a_packed_panel_holds_only_its_own_series():
    part = read(awkward()).panel.take(np.array([4, 1, 3, 4]))
    packed, everyone = part.packed(), slice(None)
    assert len(packed.values) == part.spans.sum() == 260
    np.testing.assert_array_equal(*(one.exact_window(everyone, part.ends - 110, 120) for one in (part, packed)))


def test_threads_and_chunks_change_no_forecast(monkeypatch):
    data = awkward()
    monkeypatch.setattr("nightcast.tasks.ensemble.predictor.POINTS_AT_ONCE", 35)
    expected, state = nightcast.fit(data, 7, models=NETWORKS).predict(), torch.get_rng_state()
    monkeypatch.setattr("nightcast.tasks.ensemble.forecasting.CHUNK_ROWS", 70)
    monkeypatch.setattr("nightcast.tasks.ensemble.tables.PART_ROWS", 50)
    with two_threads():
        assert nightcast.fit(data, 7, models=NETWORKS).predict().equals(expected)
        assert torch.get_num_threads() == 2 and torch.equal(torch.get_rng_state(), state)


def test_an_error_stops_the_work_beside_it():
    begun = threading.Event()

    def work(fails):
        if fails:
            begun.wait()
            raise KeyError
        begun.set()
        while True:
            stop_if_abandoned()

    with two_threads(), pytest.raises(KeyError):
        side_by_side(work, [True, False])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_table_in_parts_is_written_as_a_whole_one_is(tmp_path, suffix):
    table = long_frame(weekly_counts(3, 5), ["=a", "b", "서울"]).cast({"time": pl.Datetime("us")})
    parts = in_parts(lambda: table.iter_slices(4), table.schema)
    write_table(table, whole := tmp_path / f"whole.{suffix}")
    write_table(parts, joined := tmp_path / f"parts.{suffix}")
    assert pl.read_parquet(joined).equals(table) if suffix == "parquet" else joined.read_bytes() == whole.read_bytes()
    wanted = pl.col("series_id") == "b"
    assert parts.head(7).filter(wanted).select("y").collect().equals(table.head(7).filter(wanted).select("y"))


def shaped(series, days):
    """Its series share their values, so that it costs no memory."""
    return Panel.from_matrix(Grid("day"), ["a"], np.ones((1, days))).take(np.zeros(series, int))


@pytest.mark.parametrize(
    ("preset", "series", "days", "lookback"),
    [
        ("standard", 145_063, 803, 392),
        ("standard", 10**6, 803, None),
        ("standard", 500_000, 50, 392),
        ("best", 10**6, 803, 392),
        ("fast", 6000, 50, None),
    ],
)
def test_a_large_panel_keeps_the_pretrained_network_if_it_can_read_a_year(preset, series, days, lookback):
    models = preset_models(preset, shaped(series, days), Goal(62, seasons=(7, 364)), None)
    assert {one.name: one.options.get("lookback") for one in models}.get("pretrained") == lookback


def test_a_final_fit_sees_every_series_unless_there_are_very_many():
    assert len(for_training(shaped(20_000, 803), 100)) == 20_000
    assert [len(for_training(shaped(50_000, 803), least)) for least in (100, 30_000)] == [24_906, 30_000]
