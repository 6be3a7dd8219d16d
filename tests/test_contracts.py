import numpy as np
import polars as pl
import pytest
from readings import long, read, saved, steps

from nightcast import ContractError
from nightcast.cli import main
from nightcast.data_contracts.schemas import step_table
from nightcast.data_contracts.source import Source
from nightcast.tasks import ingest, validate
from nightcast.tasks.validate.expectations import run_suite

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
        gappy=[1, 2, *[None] * 9, 3],
        empty=[None, None],
        **{MARKUP: ordinary},
    )
    more = {"series_id": ["twice", MARKUP], "time": steps("2024-01-01T01:00", 2, 7), "y": 9.0}
    return validate.profile_input(ingest.read(LIMITS, pl.concat([frame, pl.DataFrame(more)])))


def forecast_profile(change):
    panel = read(long(a=[1, 2, 3], b=[4, -5, 6])).panel
    columns = {"forecast": np.full((2, 3), 2.0), "q10": np.ones((2, 3)), "q90": np.full((2, 3), 3.0)}
    table = step_table(panel.grid, panel.ids, panel.ends, columns | {"p_above_1": np.full((2, 3), 0.5)})
    return validate.profile_forecast(change(table), panel, 3, (0.1, 0.9))


def broken(checks):
    return {check.title: check.detail for check in checks if not check.passed}


def test_each_fault_is_named_with_its_series_and_value():
    checks = validate.check("input", faulty_profile(), LIMITS)
    assert [detail.partition("). ")[0] for detail in broken(checks).values()] == [
        f"{MARKUP!r} (2024-01-01 01:07:00 is not on the hourly grid",
        "'twice' (y is both 2 and 9 at 2024-01-01 01:00",
        "'high' (inf at 2024-01-02 16:00",
        "'low' (as low as -4",
        "'high' (as high as inf",
        "'empty' (a share of 1), 'gappy' (a share of 0.75",
        "'empty' (0 values",
    ]
    with pytest.raises(ContractError, match=r"No value is below 0\.1.*'low'"):
        validate.enforce(checks)


def test_many_faults_are_counted_rather_than_listed():
    profile = validate.profile_input(read(long(**{f"s{n}": [-1, -2] for n in range(30)})))
    (check,) = [check for check in validate.check("input", profile, Source(minimum=0)) if not check.passed]
    assert check.failures == 30 and "and 25 more series" in check.detail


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
        (lambda table: table.with_columns(p_above_1=1.5), "between 0 and 1"),
    ],
)
def test_the_forecast_contract(change, title):
    faults = broken(validate.check("forecast", forecast_profile(change), Source()))
    assert len(faults) == bool(title) and all(title in key and "'a'" in faults[key] for key in faults)
    assert title != "no negative forecast" or "'b'" not in str(faults)


@pytest.fixture(scope="module")
def data_docs(tmp_path_factory):
    """A folder of Data Docs, and for each suite the verdicts of Great Expectations and of the direct evaluation."""
    folder = tmp_path_factory.mktemp("docs")
    profiles = {"input": faulty_profile(), "forecast": forecast_profile(lambda table: table[1:].with_columns(q10=4.0))}
    return folder, [(run_suite(s, p, LIMITS, folder), validate.check(s, p, LIMITS)) for s, p in profiles.items()]


def test_great_expectations_and_the_direct_evaluation_agree(data_docs):
    for theirs, ours in data_docs[1]:
        assert theirs == ours and {check.passed for check in ours} == {True, False}


def test_data_docs_keep_ids_as_text_and_load_nothing(data_docs, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address := (data_docs[0] / "index.html").as_uri())
    text = page.inner_text("body")
    assert MARKUP in text and "Quantiles never cross" in text and "Unsuccessful Expectations" in text
    assert (requests, page.locator("img, script").count()) == ([address], 0)
    assert str(data_docs[0].parent) not in page.content()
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
