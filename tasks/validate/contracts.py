"""The suites in data_contracts/suites, evaluated directly: Great Expectations' verdict without its start-up."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import ContractError
from nightcast.data_contracts.source import Source

Suite = Literal["input", "forecast"]
Expectation = dict[str, Any]

SHOWN = 5


@dataclass(frozen=True)
class Check:
    title: str
    passed: bool
    detail: str = ""  # The series and values at fault, and the fix.
    failures: int = 0


@cache
def _suite_text(suite: Suite) -> str:
    return (files("nightcast.data_contracts") / "suites" / f"{suite}.json").read_text()


def load_suite(suite: Suite, source: Source) -> dict[str, Any]:
    """A suite with the user's limits filled in. An expectation whose limit is not set does not apply."""
    document = json.loads(_suite_text(suite))
    applying = []
    for expectation in document["expectations"]:
        arguments = expectation["kwargs"]
        limits = {
            key: getattr(source, value["$PARAMETER"]) for key, value in arguments.items() if isinstance(value, dict)
        }
        if None not in limits.values():
            arguments.update(limits)
            expectation["description"] = expectation["description"].format(**limits)
            applying.append(expectation)
    return document | {"expectations": applying}


def offending(expectation: Expectation, profile: pl.DataFrame) -> np.ndarray:
    """Which rows of the profile break an expectation."""
    arguments = expectation["kwargs"]
    column = profile[arguments["column"]]
    if expectation["type"] == "expect_column_values_to_be_unique":
        return column.is_duplicated().to_numpy()
    if expectation["type"] != "expect_column_values_to_be_between":
        raise NotImplementedError(expectation["type"])
    values = column.to_numpy()
    return (values < arguments.get("min_value", -np.inf)) | (values > arguments.get("max_value", np.inf))


def verdict(expectation: Expectation, at_fault: pl.DataFrame, count: int) -> Check:
    """`at_fault` holds the first of the `count` rows of the profile that break the expectation."""
    if not count:
        return Check(expectation["description"], True)
    column, named = expectation["kwargs"]["column"], []
    for row in at_fault.head(SHOWN).iter_rows(named=True):
        value = f"{row[column]:.7g}" if isinstance(row[column], float) else row[column]
        example = row.get(f"{column}_example")
        more = f", and {row[column] - 1:,} more" if example and row[column] > 1 else ""
        named.append(f"{row['series_id']!r} ({example or expectation['meta']['value'].format(value)}{more})")
    others = f" and {count - SHOWN:,} more series" if count > SHOWN else ""
    return Check(expectation["description"], False, f"{', '.join(named)}{others}. {expectation['meta']['fix']}", count)


def check(suite: Suite, profile: pl.DataFrame, source: Source) -> list[Check]:
    checks = []
    for expectation in load_suite(suite, source)["expectations"]:
        rows = np.flatnonzero(offending(expectation, profile))
        checks.append(verdict(expectation, profile[rows[:SHOWN]] if len(rows) else profile, len(rows)))
    return checks


def enforce(checks: list[Check]) -> None:
    if broken := [f"The contract {item.title!r} is broken by {item.detail}" for item in checks if not item.passed]:
        raise ContractError("\n".join(broken))
