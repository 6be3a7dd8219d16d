"""Great Expectations' pages for a contract."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nightcast.data_contracts.errors import ContractError
from nightcast.tasks.storage.home import cache_folder
from nightcast.tasks.validate import gx
from nightcast.tasks.validate.contracts import judge_in_library
from nightcast.tasks.validate.verdicts import BrokenContractError, Verdict


def write_data_docs(verdicts: Sequence[Verdict], folder: Path, subject: str = "", report: str = "") -> None:
    """Write index.html, and each suite's result as JSON. `report` is a link back.

    The library's own frame loads scripts from other hosts, so its sections go in one that loads nothing.
    """
    gx.library()
    from great_expectations.render.view import DefaultJinjaPageView

    folder.mkdir(parents=True, exist_ok=True)
    suites = {}
    for verdict in verdicts:
        result = verdict.result
        if verdict.profile is not None:
            result = judge_in_library(verdict.suite, verdict.expectations, verdict.profile).result
        (folder / f"{verdict.suite}.json").write_text(json.dumps(result.to_json_dict()))
        suites[verdict.suite] = {"checks": verdict.checks, "page": _page(verdict.suite, result)}
    view = DefaultJinjaPageView(custom_views_directory=Path(__file__).parent)
    page = view.env.get_template("data_docs.html").render(suites=suites, subject=subject, report=report)
    (folder / "index.html").write_text(re.sub(r'<a href="\.\./[^"]*"', "<a", page), encoding="utf-8")


def _page(suite: str, result: Any) -> dict[str, Any]:
    from great_expectations.core import RunIdentifier
    from great_expectations.render.renderer import ValidationResultsPageRenderer

    result.meta |= {"run_id": RunIdentifier(run_name=suite), "expectation_suite_name": suite}
    result.meta["batch_spec"] = {"data_asset_name": suite}
    return ValidationResultsPageRenderer().render(result).to_json_dict()


@contextmanager
def data_docs_if_broken() -> Iterator[None]:
    """A contract that breaks within the block gets its pages all the same, and its message says where they are."""
    try:
        yield
    except BrokenContractError as error:
        folder = cache_folder() / f"broken-{uuid.uuid4().hex[:12]}"
        write_data_docs(error.verdicts, folder)
        raise ContractError(f"{error}\nData Docs: {folder / 'index.html'}") from None
