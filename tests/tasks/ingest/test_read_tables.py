import gzip
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readings import again, long, read, refusal, saved, series, span, steps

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
    ("content", "encoding"),
    [
        ("date,Größe\n2024-01-30,1200.5\n2024-01-31,\n2024-02-01,-3\n", "cp1252"),
        ("date\tGröße\r\n2024-01-30\t1200.5\r\n2024-01-31\tn/a\r\n2024-02-01\t-3\r\n", "utf-16"),
        ("date,Größe\r2024-01-30,1200.5\r2024-01-31,#N/A\r2024-02-01,-3", "utf-8"),
        ("sep=;\ndate;Größe\n30.01.2024;1.200,5\n31.01.2024;-\n01.02.2024;−3\n;\n;\n", "utf-8"),
        ('Sales\nExported:,2024-03-01\n\ndate,Größe\n1/30/2024,"$1,200.50"\n2/1/2024,(3)\nTotal,1197.5\n', "utf-8"),
        ("date, Größe\n(day), (kg)\n2024-01-30, 1200.5\n\n2024-02-01, -3\nSource: our scales\n", "utf-8"),
        ("date,Größe\n2024-01-30,1200.5\ndate,Größe\n2024-02-01,-3,\n", "utf-8"),
        (",date,Größe\n0,45321,1200.5\n1,45323,-3\n", "utf-8"),
    ],
)
def test_files_as_people_save_them(tmp_path, content, encoding):
    reading = read(saved(tmp_path, content, encoding=encoding), frequency="daily")
    assert (series(reading), span(reading)[1]) == ({"Größe": [1200.5, None, -3]}, "2024-01-30")


def test_a_decimal_mark_that_first_shows_late_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    content = "time;y\n" + "".join(f"{step};7\n" for step in range(99))
    assert series(read(saved(tmp_path, content + "99;0,125\n")))["y"][-1] == 0.125
    assert "--decimal" in refusal(saved(tmp_path, content + "99;1,125\n"))


def test_a_workbook_keeps_small_numbers(tmp_path):
    long(a=[1.234567e-5, 0, -2.5e-12]).write_excel(tmp_path / "rates.xlsx")
    assert series(read(tmp_path / "rates.xlsx")) == {"a": [1.234567e-5, 0, -2.5e-12]}


def test_utf8_with_many_accents_is_not_taken_for_korean(tmp_path):
    long(**{"Taë Lügö-Feçvéfâ": range(40)}).write_csv(tmp_path / "data.csv")
    assert read(tmp_path / "data.csv").panel.ids.tolist() == ["Taë Lügö-Feçvéfâ"]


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


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.json", "a.tsf", "a.zip", "a.csv.gz", "a.feather"])
def test_a_damaged_file_is_named(tmp_path, name):
    assert name in refusal(saved(tmp_path, "not what its name says", name))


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


def test_a_folder_or_an_archive_with_a_file_per_series_or_per_period(tmp_path):
    for name in ("north", "south"):
        saved(tmp_path / "sites", f"date,v\n2024-01-01,{len(name)}\n2024-01-02,{ord(name[0])}\n", f"{name}.csv")
    saved(tmp_path / "sites", "notes", "README.txt")
    assert series(read(tmp_path / "sites")) == {"north": [5, 110], "south": [5, 115]}
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        archive.writestr("1.csv", "Page,2024-01-01,2024-01-02\na,1,2\n")
        archive.writestr("2.csv", "Page,2024-01-03,2024-01-04\nb,5,6\na,3,4\n")
    assert series(read(tmp_path / "days.zip")) == {"a": [1, 2, 3, 4], "b": [5, 6]}


def test_files_of_different_formats_in_one_folder(tmp_path):
    frame = long(a=range(6), b=range(6))
    frame[::2].write_parquet(tmp_path / "even.parquet")
    frame[1::2].with_columns(pl.col("time").dt.date()).write_csv(tmp_path / "odd.csv")
    assert series(read(tmp_path)) == series(read(frame))


def test_a_partitioned_folder(tmp_path):
    frame = long(**{"007": [1, 2], "a b": [3, 4]})
    frame.to_pandas().to_parquet(tmp_path / "parts", partition_cols=["series_id"])
    assert series(read(tmp_path / "parts")) == series(read(frame))


def test_a_pandas_index_gives_the_time():
    frame = long(a=[1, 2, 3]).to_pandas().set_index("time").rename_axis(None)
    assert series(read(frame["y"])) == series(read(frame[["y"]].to_period("D"))) == {"y": [1, 2, 3]}
    assert "Polars, pandas or Arrow" in refusal([1, 2, 3])


def test_a_series_starts_at_its_first_value_and_ends_at_its_last_row():
    reading = read(long(a=[None, 0, None, 2, None], b=[1, 2], c=[None, None]))
    assert series(reading) == {"a": [0, None, 2, None], "b": [1, 2], "c": []}


def test_identical_duplicates_collapse_and_others_are_named():
    frame = long(a=range(3000), b=range(3000))
    assert series(read(pl.concat([frame, frame[::7]]))) == series(read(frame))
    clash = pl.concat([frame, frame[-1].with_columns(y=pl.lit(1.0))])
    message = refusal(clash)
    assert "'b' (y is both 1 and 2999 at 2032-03-18)" in message and "`duplicates`" in message
    for how, value in {"mean": 1500, "sum": 3000, "min": 1, "max": 2999, "first": 2999, "last": 1}.items():
        assert series(read(clash, duplicates=how))["b"][-2:] == [2998, value]


def test_a_date_that_heads_two_columns_is_a_duplicate(tmp_path):
    assert "both 2 and 3" in refusal(saved(tmp_path, "Page,2024-01-01,2024-01-02,2024-01-02\na,1,2,3\n"))


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([3, 1400, -200, 250], -200),
        ([-12.5, 30, -9999, 4], -9999),
        ([-12.5, 30, -999, 4], -999),
        ([-99.9, 0.4, 2.5], -99.9),
        ([21, -1, 35, -1, -1, 48, 19], -1),
        ([20, 9999, 31, 9999], 9999),
        ([130, -200, -170, 55], None),
        ([100, -200, 300, 0], None),
        ([-9999, -12000, 4000], None),
        ([5, 2, 1, 0, -1, -1, 0, 1, -1, 3], None),
        ([8000, 9999, 7500, 9999], None),
    ],
)
def test_sentinels_go_and_real_extremes_stay(values, code):
    kept = [None if value == code else value for value in [7, *values]] if code else values
    frame = long(a=[7, *values] if code else values, flows=[-50_000, 3])
    assert series(read(frame))["a"] == kept
    assert None not in series(read(frame, sentinels=False))["a"]


def test_declared_missing_values(tmp_path):
    path = saved(tmp_path, "time,y\n1,5\n2,0\n3,down\n4,6\n")
    assert series(read(path, missing=[0, "Down"])) == {"y": [5, None, None, 6]}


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


def test_the_readers_import_nothing_heavy():
    code = (
        "import sys, nightcast.tasks.ingest.stage, nightcast.tasks.validate.stages\n"
        "print(*{'torch', 'pandas', 'great_expectations'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b""
