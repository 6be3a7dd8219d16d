"""A user's own suite, which Great Expectations judges: on the values as they were read, or on their profile."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.digits import widened
from nightcast.data_contracts.errors import NightcastError, counted, suggest
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.ingest.export import long_table
from nightcast.tasks.validate import gx
from nightcast.tasks.validate.contracts import SHOWN
from nightcast.tasks.validate.verdicts import Check, Expectation, Verdict

MAX_ROWS = 20_000_000  # The library needs them all in pandas.
ON_VALUES, ON_PROFILE = "own", "own-profile"


def read_suite(path: str) -> list[Expectation]:
    try:
        expectations = json.loads(Path(path).read_bytes())["expectations"]
        well_formed = all(isinstance(one["type"], str) and isinstance(one["kwargs"], dict) for one in expectations)
    except OSError as error:
        raise NightcastError(f"Cannot open the `expectations` file: {error}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        well_formed = False
    if not (well_formed and expectations):
        raise NightcastError(
            f"{path} must be a suite as Great Expectations saves one: JSON with a list `expectations`, each of which "
            "has a `type` and `kwargs`."
        )
    return expectations


def _columns_of(expectation: Expectation) -> list[str]:
    arguments = expectation["kwargs"]
    single = [arguments[key] for key in ("column", "column_A", "column_B") if key in arguments]
    several = [] if expectation["type"].startswith("expect_table_") else arguments.get("column_list") or []
    return [str(name) for name in (*single, *several)]


def _aliases(reading: Reading) -> dict[str, str]:
    """The user's own names for the id, the time and the target, where each is one column."""
    found = reading.source.inferred or Inferred()
    roles = {"series_id": found.id, "time": found.time, "y": found.target}
    return {names[0]: column for column, names in roles.items() if len(names) == 1}


def _values(reading: Reading, path: str) -> pl.DataFrame:
    panel = reading.panel
    if panel.lengths.sum() > MAX_ROWS:
        raise NightcastError(
            f"{path} has expectations on single values, which serve up to {MAX_ROWS:,} of them. For data this large, "
            "write them on the profile's columns, such as `minimum` and `maximum`."
        )
    table, series = long_table(panel, covariates=True), np.arange(len(panel)).repeat(panel.lengths)
    static = [pl.Series(name, column.tolist()).gather(series) for name, column in panel.static.items()]
    static = [column.cast(pl.Float32).fill_nan(None) if column.dtype.is_float() else column for column in static]
    table = table.with_columns(column for column in static if column.name not in table.columns)
    table = table.with_columns(
        pl.Series(c.name, widened(c.to_numpy()), nan_to_null=True) for c in table if c.dtype == pl.Float32
    )
    return table.with_columns(pl.col(column).alias(name) for name, column in _aliases(reading).items())


def _title(expectation: Expectation) -> str:
    arguments = {key: value for key, value in expectation["kwargs"].items() if key != "batch_id"}
    call = ", ".join(f"{key}={value}" for key, value in arguments.items())
    return expectation.get("description") or f"{expectation['type']}({call[:200]})"


def _check(expectation: Expectation, outcome: Any, table: pl.DataFrame, path: str) -> Check:
    if crash := gx.crash_of(outcome):
        raise NightcastError(f"Great Expectations could not check {_title(expectation)!r} of {path}: {crash}")
    if outcome.success:
        return Check(_title(expectation), True)
    found, fix = outcome.result, f"Mend the data, or the suite {path}."
    if not (rows := found.get("partial_unexpected_index_list")):
        return Check(_title(expectation), False, f"the observed value {found.get('observed_value')}. {fix}")
    named = []
    for row in (table.row(index, named=True) for index in rows[:SHOWN]):
        values = ", ".join(str(row[name]) for name in _columns_of(expectation))
        named.append(f"{row['series_id']!r} ({values}" + (f" at {row['time']})" if "time" in row else ")"))
    count = found["unexpected_count"]
    others = f" and {counted(count - SHOWN, 'other')}" if count > SHOWN else ""
    return Check(_title(expectation), False, f"{', '.join(named)}{others}. {fix}")


def judge_own(path: str, reading: Reading, profile: pl.DataFrame) -> list[Verdict]:
    """An expectation goes to the profile if it names a column that only the profile has."""
    panel = reading.panel
    dynamic = [panel.declared_as(name) for name in (*panel.past, *panel.future)]
    of_values = ["series_id", "time", "y", *_aliases(reading), *panel.static, *dynamic]
    groups: dict[str, list[Expectation]] = {}
    for expectation in read_suite(path):
        others = [name for name in _columns_of(expectation) if name not in of_values]
        if unknown := [name for name in others if name not in profile.columns]:
            raise NightcastError(
                f"{path} names the column {unknown[0]!r}, which is neither a column that was read nor one of the "
                f"profile. {suggest(unknown[0], [*of_values, *profile.columns])}"
            )
        groups.setdefault(ON_PROFILE if others else ON_VALUES, []).append(expectation)
    verdicts = []
    for name, expectations in groups.items():
        table = profile if name == ON_PROFILE else _values(reading, path)
        try:
            result = gx.run(name, expectations, table)
        except (gx.library().exceptions.GreatExpectationsError, TypeError, ValueError) as error:
            raise NightcastError(f"Great Expectations refuses {path}: {' '.join(str(error).split())}") from None
        checks = [_check(one, outcome, table, path) for one, outcome in zip(expectations, result.results, strict=True)]
        verdicts.append(Verdict(name, checks, expectations, result=result))
    return verdicts
