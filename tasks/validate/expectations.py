"""Runs a suite in Great Expectations, and builds its Data Docs."""

from pathlib import Path

import polars as pl

from nightcast.data_contracts.source import Source
from nightcast.tasks.validate.contracts import Check, Suite, check


def run_suite(suite: Suite, profile: pl.DataFrame, source: Source, docs: Path) -> list[Check]:
    docs.mkdir(parents=True, exist_ok=True)
    return check(suite, profile, source)
