"""The two points at which a contract can stop a run."""

import logging
from collections.abc import Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.stage import Executor
from nightcast.tasks.validate.contracts import judge
from nightcast.tasks.validate.own_suite import judge_own
from nightcast.tasks.validate.profiles import profile_input, profile_totals
from nightcast.tasks.validate.verdicts import Verdict, enforce

PART_CELLS = 50_000_000

logger = logging.getLogger(__name__)


def judge_input(reading: Reading, profile: pl.DataFrame, source: Source) -> list[Verdict]:
    """The built-in suite's verdict, and after it those of the user's own."""
    own = judge_own(source.expectations, reading, profile) if source.expectations else []
    return [judge("input", profile, source), *own]


def profile_on_workers(execute: Executor, reading: Reading) -> pl.DataFrame | None:
    """Each takes some of the series. None if there are no workers, or too few values to share."""
    panel, parts = reading.panel, int(reading.panel.lengths.sum()) // PART_CELLS + 1
    if not execute.has_workers or parts == 1:
        return None
    rows = np.array_split(np.arange(len(panel)), min(parts, len(panel)))
    calls = [(Reading(panel.take(own), reading.layout, faults=reading.faults),) for own in rows]
    return pl.concat(execute.each(profile_input, calls))


def validate(reading: Reading, source: Source, profile: pl.DataFrame | None = None) -> list[Verdict]:
    return _enforced(judge_input(reading, profile_input(reading) if profile is None else profile, source))


def validate_forecast(profiles: Sequence[pl.DataFrame], source: Source) -> list[Verdict]:
    return _enforced([judge("forecast", pl.concat(profiles), source)])


def validate_totals(table: pl.DataFrame, sums: np.ndarray, sizes: np.ndarray, config: Config) -> list[Verdict]:
    return _enforced([judge("totals", profile_totals(table, sums, sizes, config), config)])


def _enforced(verdicts: list[Verdict]) -> list[Verdict]:
    enforce(verdicts)
    logger.info("The %s contract holds: %d checks", verdicts[0].suite, sum(len(one.checks) for one in verdicts))
    return verdicts
