"""Rows that share a series and a time."""

import polars as pl
from readings import long, read, refusal, saved, series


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
