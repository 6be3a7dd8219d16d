"""What a contract found."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from nightcast.data_contracts.errors import ContractError

Expectation = dict[str, Any]  # As Great Expectations writes one in JSON.


@dataclass(frozen=True)
class Check:
    title: str
    passed: bool
    detail: str = ""  # The series and values at fault, and the fix.


@dataclass(frozen=True)
class Verdict:
    """A suite's checks. The rest is for its Data Docs: Great Expectations' result if it has run, or what it needs."""

    suite: str
    checks: list[Check]
    expectations: list[Expectation] = field(repr=False)
    profile: pl.DataFrame | None = field(default=None, repr=False)
    result: Any = field(default=None, repr=False)


class BrokenContractError(ContractError):
    """Keeps the verdicts, so that their Data Docs can still be written."""

    verdicts: list[Verdict]


def enforce(verdicts: Iterable[Verdict]) -> None:
    verdicts = list(verdicts)
    broken = [check for verdict in verdicts for check in verdict.checks if not check.passed]
    if broken:
        error = BrokenContractError("\n".join(f"The contract {c.title!r} is broken by {c.detail}" for c in broken))
        error.verdicts = verdicts
        raise error
