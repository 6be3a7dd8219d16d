"""Runs expectations in Great Expectations, whose import takes seconds and so waits until it is needed."""

import gc
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import polars as pl

from nightcast.tasks.storage.environment import configure
from nightcast.tasks.validate.verdicts import Expectation

PLACE = "nightcast_place"


def library() -> ModuleType:
    configure()
    collecting = gc.isenabled()
    gc.disable()  # A sixth of the import's time would go to the garbage collector, which finds nothing.
    try:
        import great_expectations
    finally:
        if collecting:
            gc.enable()
    return great_expectations


def run(name: str, expectations: Sequence[Expectation], table: pl.DataFrame) -> Any:
    """The suite's validation result. Its `results` are in the order of the expectations."""
    gx = library()
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("nightcast").add_dataframe_asset(name)
    batch = asset.add_batch_definition_whole_dataframe("every row").get_batch({"dataframe": table.to_pandas()})
    numbered = [one | {"meta": (one.get("meta") or {}) | {PLACE: k}} for k, one in enumerate(expectations)]
    # Given plain dictionaries, a suite would silently drop those of an unknown type.
    suite = gx.ExpectationSuite(name, [ExpectationConfiguration(**one).to_domain_obj() for one in numbered])
    result = batch.validate(suite, result_format="SUMMARY")
    result.results.sort(key=lambda outcome: outcome.expectation_config.meta[PLACE])
    return result


def crash_of(outcome: Any) -> str | None:
    """Why an expectation could not be evaluated, if it could not."""
    info = outcome.exception_info or {}
    reports = [info] if "raised_exception" in info else info.values()
    return next((str(report["exception_message"]) for report in reports if report["raised_exception"]), None)
