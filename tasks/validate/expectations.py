"""Runs a suite in Great Expectations, and renders its Data Docs."""

import gc
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

import polars as pl

from nightcast.data_contracts.source import Source
from nightcast.tasks.environment import configure
from nightcast.tasks.validate.contracts import Check, Suite, load_suite, verdict


def _import_quickly() -> None:
    """A sixth of the import's time would go to the garbage collector, which finds nothing."""
    configure()
    collecting = gc.isenabled()
    gc.disable()
    try:
        import great_expectations  # noqa: F401
    finally:
        if collecting:
            gc.enable()


def run_suite(suite: Suite, profile: pl.DataFrame, source: Source, docs: Path) -> list[Check]:
    """The verdicts of Great Expectations. Its result is saved in `docs`, whose index.html shows every suite there."""
    _import_quickly()
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    expectations = load_suite(suite, source)["expectations"]
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("nightcast").add_dataframe_asset(f"{suite} profile")
    frame = profile[list(dict.fromkeys(expectation["kwargs"]["column"] for expectation in expectations))].to_pandas()
    batch = asset.add_batch_definition_whole_dataframe("every series").get_batch({"dataframe": frame})
    result = batch.validate(gx.ExpectationSuite(name=suite, expectations=expectations), result_format="SUMMARY")
    outcomes = {outcome.expectation_config.description: outcome for outcome in result.results}
    checks = []
    for expectation in expectations:
        outcome = outcomes[expectation["description"]]
        if "unexpected_count" not in outcome.result:
            raise RuntimeError(f"Could not check {expectation['description']!r}: {outcome.exception_info}")
        at_fault = profile[pl.Series(outcome.result["partial_unexpected_index_list"], dtype=pl.Int64)]
        checks.append(verdict(expectation, at_fault, outcome.result["unexpected_count"]))
    docs.mkdir(parents=True, exist_ok=True)
    saved = {"result": result.to_json_dict(), "checks": list(map(asdict, checks)), "page": _page(suite, result)}
    (docs / f"{suite}.json").write_text(json.dumps(saved))
    _write_index(docs)
    return checks


def _page(suite: Suite, result: Any) -> dict[str, Any]:
    from great_expectations.core import RunIdentifier
    from great_expectations.render.renderer import ValidationResultsPageRenderer

    result.meta |= {"run_id": RunIdentifier(run_name=suite), "expectation_suite_name": suite}
    result.meta["batch_spec"] = {"data_asset_name": f"the {suite} profile, with a row per series"}
    return ValidationResultsPageRenderer().render(result).to_json_dict()


def _write_index(docs: Path) -> None:
    """Great Expectations' own frame loads scripts from other hosts, so its sections go in one that loads nothing."""
    from great_expectations.render.view import DefaultJinjaPageView

    view = DefaultJinjaPageView(custom_views_directory=Path(__file__).parent)
    paths = {name: docs / f"{name}.json" for name in get_args(Suite)}
    suites = {name: json.loads(path.read_text()) for name, path in paths.items() if path.exists()}
    page = view.env.get_template("data_docs.html").render(suites=suites)
    (docs / "index.html").write_text(re.sub(r'<a href="\.\./[^"]*"', "<a", page), encoding="utf-8")
