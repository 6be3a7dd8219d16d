"""A user's own suite gives one verdict, whichever interface asks."""

import json
from pathlib import Path

import polars as pl
import pytest
from nights import Site
from readings import long, read

import nightcast
from nightcast import ContractError, NightcastError
from nightcast.cli import main
from nightcast.tasks.validate import gx, own_suite

FRAME = long(a=[1, 2, 3, 99.9] * 5, b=[0, 5, 6, 7] * 5).rename({"series_id": "shop", "y": "sold"})
FRAME = FRAME.with_columns(region=pl.col("shop") + "-side", sky=pl.lit("clear"))
ROLES = {"id": "shop", "target": "sold", "static": "region", "past": "sky"}


def suite(folder, *expectations):
    listing = [{"type": f"expect_{kind}", "kwargs": arguments} for kind, arguments in expectations]
    (folder / "suite.json").write_text(json.dumps({"name": "mine", "expectations": listing}))
    return str(folder / "suite.json")


def between(column, **arguments):
    return "column_values_to_be_between", {"column": column, **arguments}


@pytest.mark.parametrize(
    ("expectation", "fault"),
    [
        (between("y", max_value=99.9), None),
        (between("sold", max_value=99), r"'a' \(99\.9 at 2024-01-04 00:00:00\)"),
        (between("y", max_value=99, mostly=0.8), None),
        (between("y", min_value=0, strict_min=True), r"'b' \(0\.0 at 2024-01-01"),
        (between("y", max_value=7, row_condition='col("shop")=="b"', condition_parser="great_expectations"), None),
        (between("maximum", max_value=50), r"'a' \(99\.9\)"),
        (("column_mean_to_be_between", {"column": "y", "max_value": 1}), "the observed value 15.48"),
        (("table_row_count_to_equal", {"value": 40}), None),
        (("column_values_to_be_in_set", {"column": "region", "value_set": ["a-side"]}), "15 others"),
        (("column_values_to_be_in_set", {"column": "sky", "value_set": ["clear"]}), None),
    ],
)
def test_great_expectations_judges_the_values_or_the_profile(tmp_path, expectation, fault):
    path = suite(tmp_path, expectation, between("observed", min_value=1))
    if fault is None:
        assert len(read(FRAME, expectations=path, **ROLES).panel) == 2
    else:
        with pytest.raises(ContractError, match=fault):
            read(FRAME, expectations=path, **ROLES)


def test_a_suite_that_the_library_saved_is_read(tmp_path):
    from great_expectations.expectations.row_conditions import Column

    library = gx.library()
    one = library.expectations.ExpectColumnValuesToBeBetween(
        column="y", max_value=6, row_condition=Column("shop") == "b"
    )
    saved = library.ExpectationSuite(name="mine", expectations=[one]).to_json_dict()
    (tmp_path / "suite.json").write_text(json.dumps(saved))
    with pytest.raises(ContractError, match=r"broken by 'b' \(7\.0 at 2024-01-04"):
        read(FRAME, expectations=tmp_path / "suite.json", **ROLES)


@pytest.mark.parametrize(
    ("expectation", "words"),
    [
        (between("sodl", min_value=0), "Did you mean 'sold'"),
        (("column_values_to_be_nice", {"column": "y"}), "refuses"),
        (between("y", min_value=0, mostli=0.5), "refuses"),
        (between("shop", min_value=0), "could not check"),
    ],
)
def test_a_wrong_suite_is_named_as_such(tmp_path, expectation, words):
    with pytest.raises(NightcastError, match=words):
        read(FRAME, expectations=suite(tmp_path, expectation), **ROLES)


def test_what_is_no_suite_and_too_many_values_are_refused(tmp_path, monkeypatch):
    (tmp_path / "list.json").write_text("[1, 2]")
    monkeypatch.setattr(own_suite, "MAX_ROWS", 10)
    paths = {"must be a suite": tmp_path / "list.json", "Cannot open": tmp_path / "absent.json"}
    for words, path in (paths | {"serve up to 10": suite(tmp_path, between("y", min_value=0))}).items():
        with pytest.raises(NightcastError, match=words):
            read(FRAME, expectations=path, **ROLES)


@pytest.mark.parametrize(("limit", "holds"), [(10_000, True), (100, False)])
def test_every_interface_gives_the_same_verdict(tmp_path, prefect_api, limit, holds):
    path = suite(tmp_path, between("y", max_value=limit, mostly=0.9))
    site, out = Site(tmp_path, models=["naive"], expectations="suite.json"), str(tmp_path / "run")
    nightcast.fit(site.data, 7, models="naive").save(tmp_path / "model")
    commands = [
        ["inspect", site.path],
        ["run", site.path, "--out", out],
        ["nightly", site.path, "--as-of", "2024-05-20"],
        ["predict", str(tmp_path / "model"), str(site.data), "--expectations", path, "--out", f"{out}.csv"],
    ]
    assert [main(command) for command in commands] == [0 if holds else 1] * 4
    if holds:
        assert nightcast.fit(site.path).config.expectations is None
        for folder in (Path(out), site.root / "current"):
            assert "10000" in (folder / "data_docs" / "input" / "index.html").read_text()
    else:
        assert not (site.root / "store").exists()
        with pytest.raises(ContractError):
            nightcast.fit(site.path)
