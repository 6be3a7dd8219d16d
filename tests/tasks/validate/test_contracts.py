import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from readings import long, read, saved, steps

from nightcast import ContractError
from nightcast.cli import main
from nightcast.data_contracts.schemas import step_table
from nightcast.data_contracts.settings.reading import Source
from nightcast.data_contracts.settings.training import TrainingSettings
from nightcast.tasks import ingest
from nightcast.tasks.validate import contracts
from nightcast.tasks.validate.contracts import judge, judge_in_library
from nightcast.tasks.validate.data_docs import write_data_docs
from nightcast.tasks.validate.profiles import profile_forecast, profile_input
from nightcast.tasks.validate.verdicts import enforce

MARKUP = '<img src="x" onerror="document.title=1">{{7*7}}'
LIMITS = Source(minimum=0.1, maximum=100, max_missing_share=0.5, min_observed=3)


def faulty_profile():
    ordinary = [0.1, 2, 3, 100] * 10
    frame = long(
        "2024-01-01T00",
        fine=ordinary,
        twice=ordinary,
        low=[*ordinary, -4],
        high=[*ordinary, np.inf],
        gappy=[1, 2, *[None] * 38, 3],
        empty=[None, None],
        **{MARKUP: ordinary},
    )
    more = {"series_id": ["twice", MARKUP], "time": steps("2024-01-01T01:00", 2, 7), "y": 9.0}
    return profile_input(ingest.read(LIMITS, pl.concat([frame, pl.DataFrame(more)])))


def forecast_profile(change):
    panel = read(long(a=[1, 2, 3], b=[4, -5, 6])).panel
    columns = {"forecast": np.full((2, 3), 2.0), "q10": np.ones((2, 3)), "q90": np.full((2, 3), 3.0)}
    table = step_table(panel.grid, panel.ids, panel.ends, columns | {"p_above_1": np.full((2, 3), 0.5)})
    table = table.with_columns(fallback=pl.lit(None, pl.String), mean=2.0)
    return profile_forecast(change(table), panel, TrainingSettings(horizon=3, thresholds=1))


def broken(verdict):
    return {check.title: check.detail for check in verdict.checks if not check.passed}


def test_each_fault_is_named_with_its_series_and_value():
    verdict = judge("input", faulty_profile(), LIMITS)
    assert [detail.partition("). ")[0] for detail in broken(verdict).values()] == [
        f"{MARKUP!r} (2024-01-01 01:07:00 is not on the hourly grid",
        "'twice' (y is both 2 and 9 at 2024-01-01 01:00",
        "'high' (inf at 2024-01-02 16:00",
        "'low' (as low as -4",
        "'high' (as high as inf",
        "'empty' (a share of 1), 'gappy' (a share of 0.927",
        "'empty' (0 values",
    ]
    with pytest.raises(ContractError, match=r"No value is below 0\.1.*'low'"):
        enforce([verdict])


def test_many_faults_are_counted_rather_than_listed():
    profile = profile_input(read(long(**{f"s{n}": [-1, -2] for n in range(30)})))
    (check,) = [check for check in judge("input", profile, Source(minimum=0)).checks if not check.passed]
    assert "and 25 more series" in check.detail


@pytest.mark.parametrize(
    ("change", "title"),
    [
        (lambda table: table, None),
        (lambda table: table.filter(series_id="b"), "a row for each step"),
        (lambda table: table.with_columns(pl.col("time").dt.offset_by("-1d")), "follow the history"),
        (lambda table: table.with_columns(pl.col("time").dt.offset_by("1h")), "follow the history"),
        (lambda table: table.with_columns(forecast=pl.lit(None, pl.Float64)), "finite"),
        (lambda table: table.with_columns(q10=4.0), "never cross"),
        (lambda table: table.with_columns(q10=-1.0), "no negative forecast"),
        (lambda table: table.with_columns(q90=1e6), "far beyond"),
        (lambda table: table.with_columns(mean=1e6), "far beyond"),
        (lambda table: table.with_columns(p_above_1=1.5), "between 0 and 1"),
    ],
)
def test_the_forecast_contract(change, title):
    faults = broken(judge("forecast", forecast_profile(change), Source()))
    assert len(faults) == bool(title) and all(title in key and "'a'" in faults[key] for key in faults)
    assert title != "no negative forecast" or "'b'" not in str(faults)


@pytest.mark.parametrize(
    "change", [lambda table: table.drop("q90"), lambda table: table.cast({"forecast": pl.Float32})]
)
def test_a_forecast_must_have_the_documented_columns(change):
    with pytest.raises(ContractError, match="columns are"):
        forecast_profile(change)


@pytest.fixture(scope="module")
def verdicts():
    profiles = {"input": faulty_profile(), "forecast": forecast_profile(lambda table: table[1:].with_columns(q10=4.0))}
    return [judge(suite, profile, LIMITS) for suite, profile in profiles.items()]


def in_library(verdict):
    return judge_in_library(verdict.suite, verdict.expectations, verdict.profile)


def test_great_expectations_and_the_direct_evaluation_agree(verdicts):
    for ours in verdicts:
        assert in_library(ours).checks == ours.checks and {check.passed for check in ours.checks} == {True, False}


@given(st.decimals(-(10**10), 10**10, places=3).map(float))
@example(99.9)
@example(0.1)
@example(123_456_789)
@settings(max_examples=10)
def test_a_value_exactly_at_its_limit_passes(limit):
    profile = profile_input(read(long(a=[limit] * 3), sentinels=False))
    verdict = judge("input", profile, Source(minimum=limit, maximum=limit))
    assert not broken(verdict) and not broken(in_library(verdict))
    assert broken(judge("input", profile, Source(maximum=limit - 1e-6 * abs(limit) - 1e-9)))


@pytest.mark.parametrize(
    ("arguments", "holds"),
    [
        ({"min_value": 1}, False),
        ({"min_value": 1, "mostly": 0.5}, True),
        ({"min_value": 0}, True),
        ({"min_value": 0, "strict_min": True}, False),
        ({"min_value": 1, "row_condition": 'col("maximum")>5', "condition_parser": "great_expectations"}, True),
    ],
)
def test_an_edited_suite_means_what_great_expectations_says(monkeypatch, arguments, holds):
    expectation = {"type": contracts.BETWEEN, "kwargs": {"column": "minimum", **arguments}, "description": "Edited"}
    expectation["meta"] = {"value": "{}", "fix": ""}
    profile = profile_input(read(long(a=[0, 1, 2], b=[4, 5, 6], c=[7, 8, 9])))
    monkeypatch.setattr(contracts, "expectations_of", lambda *_: [expectation])
    assert judge("input", profile, Source()).checks[0].passed == holds


def test_data_docs_keep_ids_as_text_and_load_nothing(verdicts, tmp_path, browser):
    write_data_docs(verdicts, tmp_path)
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (tmp_path / "index.html").as_uri())
    text = page.inner_text("body")
    assert MARKUP in text and "Quantiles never cross" in text and "Unsuccessful Expectations" in text
    assert (requests, page.locator("img, script").count()) == ([address], 0)
    assert str(tmp_path.parent) not in page.content()
    page.close()


def test_inspect_says_what_it_found_and_writes_it(tmp_path, capsys):
    path = saved(tmp_path, "Shop,Day,Sold\n=A1,2024-01-01,4\n=A1,2024-01-02,-9999\n=A1,2024-01-03,6\n")
    flags = ["--id", "shop", "--time", "day", "--target", "sold"]
    assert main(["inspect", str(path), *flags, "--to", str(tmp_path / "out.csv")]) == 0
    said = capsys.readouterr().out
    for words in ("a row per series and time", "id 'Shop'", "daily", "2024-01-01 to 2024-01-03", "1 missing", "-9999"):
        assert words in said
    written = (tmp_path / "out.csv").read_text().splitlines()
    assert written == ["series_id,time,y", "'=A1,2024-01-01,4.0", "'=A1,2024-01-02,", "'=A1,2024-01-03,6.0"]


def test_inspect_writes_nothing_over_the_data_or_after_a_broken_contract(tmp_path, capsys):
    path = saved(tmp_path, content := "time,y\n1,4\n2,5\n")
    assert main(["inspect", str(path), "--to", str(path)]) == 1
    assert main(["inspect", str(path), "--minimum", "5", "--to", str(tmp_path / "out.csv")]) == 1
    said = capsys.readouterr()
    assert "broken: 1 of" in said.out and "as low as 4" in said.err
    assert (path.read_text(), list(tmp_path.iterdir())) == (content, [path])
