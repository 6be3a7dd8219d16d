import gzip

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import again, long, read, refusal, saved, series, steps

from nightcast.tasks.ingest import observations, table
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.ingest.files import delimited
from nightcast.tasks.ingest.values import aggregation
from nightcast.tasks.storage.tables import write_table

NAMES = ["007", "7", "NA", "null", "=1+1", "<b>x</b>", 'a "b", c', "서울", "Zürich", "x;y"]
WRITERS = {
    "csv": lambda frame, path: frame.write_csv(path),
    "tsv": lambda frame, path: frame.write_csv(path, separator="\t", line_terminator="\r\n", include_bom=True),
    "eu.csv": lambda frame, path: frame.write_csv(path, separator=";", decimal_comma=True, float_precision=2),
    "csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "parquet": lambda frame, path: frame.write_parquet(path),
    "xlsx": lambda frame, path: frame.write_excel(path),
    "json": lambda frame, path: frame.write_json(path),
}
FRAMES = {"polars": lambda frame: frame, "pandas": pl.DataFrame.to_pandas, "arrow": pl.DataFrame.to_arrow}


@pytest.mark.parametrize("form", [*WRITERS, *FRAMES])
@settings(max_examples=10)
@given(
    names=st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True),
    start=st.sampled_from(["2023-12-25", "2024-02-28T20", "2022-11"]),
    layout=st.sampled_from(["long", "across", "down"]),
    seed=st.integers(0, 99),
)
def test_layout_row_order_and_format_change_nothing(tmp_path_factory, form, names, start, layout, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((len(names), 14)) < 0.2, np.nan, rng.integers(-400, 9000, (len(names), 14)) / 4)
    values[:, 5] = 1.25
    frame = long(start, **dict(zip(names, values, strict=True))).fill_nan(None)
    if layout == "across":
        frame = frame.with_columns(pl.col("time").dt.to_string("%F %T")).pivot("time", index="series_id")
    elif layout == "down":
        frame = frame.pivot("series_id", index="time")
    data = frame.sample(fraction=1, shuffle=True, seed=seed)[rng.permutation(frame.columns).tolist()]
    if form in WRITERS:
        WRITERS[form](data, data := tmp_path_factory.mktemp("forms") / f"data.{form}")
    reading = read(FRAMES[form](data) if form in FRAMES else data)
    expected = {name: row[np.isfinite(row).argmax() :] for name, row in zip(names, values, strict=True)}
    assert series(reading) == {name: [None if np.isnan(v) else v for v in row] for name, row in expected.items()}
    assert reading.panel.ids.tolist() == sorted(names)
    assert set(reading.panel.grid.times(reading.panel.ends)) == {steps(start, 15)[-1]}


@pytest.mark.parametrize("layout", ["long", "across"])
def test_small_batches_and_spilling_change_nothing(tmp_path, monkeypatch, layout):
    frame = long(**{f"line\n{n}": np.arange(40) * n for n in range(30)}).with_columns(pl.col("time").dt.date())
    whole = series(read(frame))
    frame = frame if layout == "long" else frame.pivot("time", index="series_id")
    pl.concat([frame, frame[::3]]).sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "data.csv")
    monkeypatch.setattr(delimited, "BLOCK", 700)
    monkeypatch.setattr(table, "BATCH_CELLS", 100)
    monkeypatch.setattr(observations, "IN_MEMORY_BYTES", 2000)
    monkeypatch.setattr(aggregation, "PART_CELLS", 300)
    assert series(read(tmp_path / "data.csv")) == whole


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("date,v\n", "no rows"),
        ("date,v\n2024-01-01,1\n2024-01-02,2\n2024-01-03,about 3\n", "'about 3'"),
        ("date;v\n2024-01-01;1.234\n2024-01-02;2.345\n", "--decimal"),
        ("date,v\n2024-01-01,1\n2024-01-02,2\n2024-01-03,1,5\n2024-01-04,2\n2024-01-05,2\n", "more cells"),
        ("date,v\n2024-1x-01,3\n2024-01-02,4\n2024-01-03,5\n", "'2024-1x-01'"),
        ("time,*\n1,3\n2,4\n", "rename"),
        ("a,b\nx,1\ny,2\n", "`time`"),
        ("series_id,time,y\na,1,1\n,2,1\n", "has no 'series_id'"),
        ("series_id,time,y\na,1,\na,2,\n", "no values"),
        ("series_id,time,y\na,1,1\na,2,inf\n", "'a' (inf at 2)"),
        ("Page,2024-02-28,2024-02-29,2024-02-30\na,1,2,3\n", "'2024-02-30'"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, content, words):
    assert words in refusal(saved(tmp_path, content))


def test_names_match_in_any_case_and_a_wrong_one_gets_the_nearest():
    frame = long(a=[1, 2]).rename({"series_id": "Shop", "time": "Sold on", "y": "Units (kg)"})
    assert series(read(frame, id="SHOP", time="sold on", target="units")) == {"a": [1, 2]}
    assert "Did you mean 'Shop'" in refusal(frame, id="shp")
    with pytest.raises(ValueError, match="Did you mean 'Shop'"):
        again(read(frame), frame, id="shp")


def test_several_ids_and_targets():
    frame = pl.DataFrame({"store": [1, 1, 2, 2], "item": ["x"] * 4, "time": [1, 2] * 2, "u": [1, 2, 3, 4], "v": 9.0})
    reading = read(frame, id=["store", "item"], target=["u", "v"])
    assert series(reading) == {"1/x/u": [1, 2], "1/x/v": [9, 9], "2/x/u": [3, 4], "2/x/v": [9, 9]}
    assert reading.panel.static["variable"].tolist() == ["u", "v", "u", "v"]
    assert series(read(frame, target="u")) == {"1": [1, 2], "2": [3, 4]}


def test_ids_with_slashes_stay_apart():
    frame = pl.DataFrame({"a": ["x/y", "x"] * 2, "b": ["z", "y/z"] * 2, "time": [1, 1, 2, 2], "y": [1, 2, 3, 4]})
    assert sorted(series(read(frame, id=["a", "b"])).values()) == [[1, 3], [2, 4]]


def test_a_series_starts_at_its_first_value_and_ends_with_the_data():
    reading = read(long(a=[None, 0, None, 2, None], b=[1, 2], c=[None, None]))
    assert series(reading) == {"a": [0, None, 2, None], "b": [1, 2, None, None, None], "c": []}


def test_newer_data_may_come_in_any_layout(tmp_path):
    content = "Tag;Shop;Menge\n13.01.2024;a;1,5\n14.01.2024;a;-200\n15.01.2024;a;2,5\n"
    first = read(saved(tmp_path, content), id="Shop", time="Tag", target="Menge")
    newer = long(a=[4, -200])
    dated = newer.with_columns(pl.col("time").dt.date())
    for data in (newer, dated.pivot("time", index="series_id"), newer.pivot("series_id", index="time")):
        assert series(again(first, data)) == {"a": [4, None]}
    with pytest.raises(ValueError, match="no column 'Menge'"):
        again(first, newer.select("time", Preis="y", Gewicht="y"))


def test_what_is_written_reads_back(tmp_path):
    reading = read(long("2024-01-01T00", **{name: [1, None, 3] for name in [*NAMES, "-5", "@x"]}))
    write_table(long_table(reading.panel), tmp_path / "out.csv")
    assert "\n'=1+1," in (tmp_path / "out.csv").read_text()
    assert series(read(tmp_path / "out.csv")) == series(reading)
