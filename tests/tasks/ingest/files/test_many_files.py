"""Files that are read together, or in parts, give what they give one by one."""

import polars as pl
import pytest
from readings import exact, read, refusal
from samples import long_frame, weekly_counts

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.files.formats import open_files
from nightcast.tasks.ingest.files.paths import paths_of
from nightcast.tasks.ingest.parts import read_in_parts
from nightcast.tasks.stage import Executor

ROWS = long_frame(weekly_counts(30, 24) + 0.5, [f"역 {row:02}" for row in range(30)]).rename({"y": "sales"})


def write(folder, form):
    """A file for each series, or for each day."""
    for (key,), rows in ROWS.group_by("time" if form == "by day" else "series_id"):
        path = folder / (f"shop={key}/part.csv" if form == "partitioned" else f"{key}.csv")
        path.parent.mkdir(exist_ok=True)
        rows = rows if form in ("by day", "quoted", "wide") else rows.drop("series_id")
        if form == "parquet":
            rows.write_parquet(path.with_suffix(".parquet"))
        elif form == "windows":
            rows.write_csv(path, separator=";", decimal_comma=True, line_terminator="\r\n", include_bom=True)
        elif form == "wide":
            rows.pivot("time", index="series_id").write_csv(path)
        else:
            rows.write_csv(path, quote_style="always" if form == "quoted" else None)


def summary(reading):
    return exact(reading), reading.source.inferred, reading.notes, reading.panel.labels.types


@pytest.mark.parametrize("form", ["plain", "by day", "quoted", "windows", "partitioned", "parquet", "wide"])
def test_small_files_read_together_as_they_do_one_by_one(tmp_path, monkeypatch, form):
    write(tmp_path, form)
    assert len(open_files(str(tmp_path), paths_of(str(tmp_path)), Source(), may_join=True)) == 2
    together = summary(read(tmp_path))
    monkeypatch.setattr("nightcast.tasks.ingest.files.small_files.FEWEST", 1000)
    assert together == summary(read(tmp_path))
    assert together[0]["역 17"] == ROWS.filter(series_id="역 17")["sales"].to_list()


@pytest.mark.parametrize("change", ["Sales, north\n{}", "{}\nSource: the till\n", "{}2024-01-25,\n"])
def test_an_odd_file_among_them_is_read_as_it_would_be_alone(tmp_path, monkeypatch, change):
    write(tmp_path, "plain")
    (odd := tmp_path / "역 15.csv").write_text(change.format(odd.read_text()))
    together = summary(read(tmp_path))
    monkeypatch.setattr("nightcast.tasks.ingest.files.small_files.FEWEST", 1000)
    assert together == summary(read(tmp_path))


def test_an_error_names_its_own_file(tmp_path):
    write(tmp_path, "plain")
    (odd := tmp_path / "역 15.csv").write_text(odd.read_text() + "2024-01-25,many\n")
    assert "역 15.csv holds 'many'" in refusal(tmp_path)


def in_parts(folder, **settings):
    return read_in_parts(Executor(), paths_of(str(folder)), Source(data=str(folder), **settings), ())


def test_parts_join_into_the_panel_that_one_process_reads(tmp_path, monkeypatch):
    monkeypatch.setattr("nightcast.tasks.ingest.parts.PART_BYTES", 1)
    number = pl.col("series_id").str.slice(-2).cast(int)
    rows = ROWS.with_columns(pl.col("sales") + 123_456_789 * (number == 7), price=pl.col("sales") / 2, size=number % 4)
    for part in range(3):
        rows.filter(number % 3 == part).write_parquet(tmp_path / f"{part}.parquet")
    settings = {"target": "sales", "past": "price", "static": "size"}
    joined, whole = in_parts(tmp_path, **settings), read(tmp_path, **settings)
    assert summary(joined) == summary(whole) and joined.panel.digest() == whole.panel.digest()


@pytest.mark.parametrize("cut", [pl.col("time").dt.day() > 12, pl.int_range(pl.len()) >= 23 + 24 * 20])
def test_files_that_do_not_divide_the_series_are_left_to_one_process(tmp_path, monkeypatch, cut):
    monkeypatch.setattr("nightcast.tasks.ingest.parts.PART_BYTES", 1)
    ROWS.filter(cut).write_parquet(tmp_path / "a.parquet")
    ROWS.filter(~cut).write_parquet(tmp_path / "b.parquet")
    assert in_parts(tmp_path) is None


def test_a_folders_only_partition_is_a_column_too(tmp_path):
    (tmp_path / "store=7").mkdir()
    long_frame(weekly_counts(1, 24), ["a"]).drop("series_id").write_parquet(tmp_path / "store=7" / "part.parquet")
    assert list(exact(read(tmp_path, id="store"))) == ["7"]
