"""The built-in suites of data_contracts/suites, and the one judge that every interface asks.

A plain range or a test of uniqueness is evaluated here, which saves Great Expectations' start-up. A suite with any
other expectation or argument goes to that library whole.
"""

import json
from importlib.resources import files
from typing import Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.validate import gx
from nightcast.tasks.validate.verdicts import Check, Expectation, Verdict

Suite = Literal["input", "forecast", "totals"]

SHOWN = 5
MANY_SERIES = 10_000
UNIQUE, BETWEEN = "expect_column_values_to_be_unique", "expect_column_values_to_be_between"


def expectations_of(suite: Suite, source: Source) -> list[Expectation]:
    """With the user's limits filled in. An expectation whose limit is not set does not apply."""
    text, applying = (files("nightcast.data_contracts") / "suites" / f"{suite}.json").read_text(), []
    for expectation in json.loads(text)["expectations"]:
        arguments = expectation["kwargs"]
        parameters = {key: v["$PARAMETER"] for key, v in arguments.items() if isinstance(v, dict) and "$PARAMETER" in v}
        limits = {key: getattr(source, name) for key, name in parameters.items()}
        if None not in limits.values():
            description = expectation["description"].format(**limits)
            applying.append(expectation | {"kwargs": arguments | limits, "description": description})
    return applying


def _is_plain(expectation: Expectation) -> bool:
    arguments = expectation["kwargs"].keys()
    return expectation["type"] in (UNIQUE, BETWEEN) and arguments <= {"column", "min_value", "max_value"}


def _rows_at_fault(expectation: Expectation, profile: pl.DataFrame) -> np.ndarray:
    arguments = expectation["kwargs"]
    column = profile[arguments["column"]]
    if expectation["type"] == UNIQUE:
        return np.flatnonzero(column.is_duplicated().to_numpy())
    values = column.to_numpy()
    low, high = arguments.get("min_value", -np.inf), arguments.get("max_value", np.inf)
    return np.flatnonzero((values < low) | (values > high))


def _broken(expectation: Expectation, profile: pl.DataFrame, first_rows: list[int], count: int) -> Check:
    column, named = expectation["kwargs"]["column"], []
    for row in (profile.row(index, named=True) for index in first_rows[:SHOWN]):
        value = (
            f"{row[column]:.{3 if column == 'missing_share' else 15}g}"
            if isinstance(row[column], float)
            else row[column]
        )
        example = row.get(f"{column}_example")
        more = f", and {row[column] - 1:,} more" if example and row[column] > 1 else ""
        named.append(f"{row['series_id']!r} ({example or expectation['meta']['value'].format(value)}{more})")
    others = f" and {count - SHOWN:,} more series" if count > SHOWN else ""
    return Check(expectation["description"], False, f"{', '.join(named)}{others}. {expectation['meta']['fix']}")


def judge(suite: Suite, profile: pl.DataFrame, source: Source) -> Verdict:
    expectations = expectations_of(suite, source)
    if not all(map(_is_plain, expectations)):
        return judge_in_library(suite, expectations, profile)
    checks = []
    for expectation in expectations:
        rows = _rows_at_fault(expectation, profile)
        if len(rows):
            checks.append(_broken(expectation, profile, rows[:SHOWN].tolist(), len(rows)))
        else:
            checks.append(Check(expectation["description"], True))
    return Verdict(suite, checks, expectations, profile)


def judge_in_library(suite: str, expectations: list[Expectation], profile: pl.DataFrame) -> Verdict:
    if all(map(_is_plain, expectations)):  # Other columns would only take time to convert.
        table = profile[list(dict.fromkeys(expectation["kwargs"]["column"] for expectation in expectations))]
        if "series_id" in table.columns and table["series_id"].n_unique() == len(table) > MANY_SERIES:
            table = table.with_columns(pl.col("series_id").hash())  # As distinct as the names, and far lighter.
    else:
        table = profile
    result, checks = gx.run(suite, expectations, table), []
    for expectation, outcome in zip(expectations, result.results, strict=True):
        if crash := gx.crash_of(outcome):
            raise RuntimeError(f"Could not check {expectation['description']!r}: {crash}")
        if outcome.success:
            checks.append(Check(expectation["description"], True))
        else:
            rows, count = outcome.result["partial_unexpected_index_list"], outcome.result["unexpected_count"]
            checks.append(_broken(expectation, profile, rows, count))
    return Verdict(suite, checks, expectations, result=result)
