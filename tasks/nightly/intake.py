"""Takes in what is new, refuses data that is stale or broken, and lays the store out for the stages."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import ContractError, NightcastError, TransientError
from nightcast.data_contracts.grid import HOUR
from nightcast.data_contracts.opening_times import is_open
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.schemas import id_table, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.datasets import wikimedia
from nightcast.tasks.ingest.exclusions import without_excluded
from nightcast.tasks.ingest.stage import ingest, input_files
from nightcast.tasks.ingest.weights import with_weights
from nightcast.tasks.nightly import clock, completeness, screening
from nightcast.tasks.nightly.additions import adding
from nightcast.tasks.nightly.cells import last_values
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.endings import Ending, ending_of
from nightcast.tasks.nightly.store import Store, Version
from nightcast.tasks.stage import stage
from nightcast.tasks.validate.stages import validate
from nightcast.tasks.validate.verdicts import Verdict

MAX_LATE_STEPS = 1_000_000
UNKNOWN_PAGE = "unknown: Wikimedia has no view of it"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    version: Version
    cutoff: int  # By the clock.
    end: int  # The position after the newest value of a step that is over.
    panel: Panel  # Every stored series, up to that end.
    overdue: int = 0  # Steps that should have arrived, and have not.
    own_verdicts: Sequence[Verdict] = ()  # Of the user's own suite.

    @property
    def as_of(self) -> str:
        return self.version.grid.label(max(self.cutoff, self.end))


@dataclass(frozen=True)
class Active:
    reading: Reading  # The series to forecast.
    retired: pl.DataFrame  # The others, each with its reason.


def store_of(config: Config) -> Store:
    return Store(root_of(config.name) / "store")


def _is_open(version: Version, positions: np.ndarray) -> np.ndarray:
    return is_open(version.grid, Inferred(**version.source.get("inferred") or {}).closed_steps, positions)


def _thin(config: Config, version: Version) -> np.ndarray:
    """Which of the last steps have far fewer values than is usual."""
    arrived = np.array(version.arrived)
    was_open = _is_open(version, np.arange(version.present - len(arrived), version.present))
    return was_open & (arrived < max(config.min_arrived * np.median(arrived[was_open]), 1))


def _read(config: Config, store: Store, as_of: clock.Moment | None, due: datetime) -> Reading:
    last = store.latest()
    if config.wikimedia:
        cutoff, held = clock.cutoff_of(wikimedia.GRID, as_of, due), None
        if last and last.grid == wikimedia.GRID:
            known = store.series(last.number).filter("seen")["series_id"]
            gaps = last.present - len(last.arrived) + np.flatnonzero(_thin(config, last))
            held = wikimedia.Held(frozenset(known), last.present, frozenset(gaps.tolist()))
        return wikimedia.fetch(config, cutoff, held)
    if last:
        clock.cutoff_of(last.grid, as_of, due)  # Refuses the wrong kind of time in --as-of's own words.
    settings: dict[str, Any] = {"exclude": (), "compare": None}  # The store keeps what is excluded, for a later change.
    if last:
        settings["inferred"] = last.source.get("inferred")
    if as_of is not None:
        settings["until"] = clock.just_before(as_of)
    return ingest(config.changed(**settings))


def _ending(config: Config) -> Ending | None:
    return ending_of(input_files(config.changed(join=(), exclude=())))


def _overdue(config: Config, version: Version, cutoff: int, has_unknown_zone: bool) -> int:
    grid, thin = version.grid, _thin(config, version)
    if grid.unit == "integer":
        return 0
    whole_until = version.present - (len(thin) if thin.all() else int(thin[::-1].argmin()))
    overdue = max(cutoff - whole_until, 0)
    overdue -= int(np.count_nonzero(~_is_open(version, whole_until + np.arange(min(overdue, MAX_LATE_STEPS)))))
    allowed = clock.steps_in(grid, 2) if config.max_delay is None else config.max_delay
    if overdue > allowed:
        partly = f" Later steps have under {config.min_arrived:.0%} of the usual series (`min_arrived`)."
        raise NightcastError(
            f"The data is stale: it ends at {grid.label(whole_until - 1)}, {overdue:,} steps short of "
            f"{grid.label(cutoff - 1)}, and `max_delay` allows {allowed}.{partly if thin[-1] else ''} "
            "Run again when the data has come, or give --as-of to replay the past."
        )
    may_be_on_time = has_unknown_zone and overdue * grid.seconds <= completeness.HOURS_WEST * HOUR
    return 0 if may_be_on_time else overdue


def at_cutoff(config: Config, version: Version, panel: Panel, cutoff: int, whole_until: int | None = None) -> Intake:
    """A version's panel as it was known at the clock's cutoff, without what the config excludes."""
    end = min(cutoff if whole_until is None else whole_until, version.present)
    source = config.changed(inferred=version.source.get("inferred"))
    panel, _ = without_excluded(panel.until(end), source, is_first_reading=version.number == 1)
    return Intake(version, end if cutoff == clock.NEVER else cutoff, end, panel)


def _refuse(fault: str | None) -> None:
    if fault:
        raise ContractError(f"The data looks broken: {fault}. Mend it, or if it is right, run with --accept.")


@stage(retry_on=(TransientError,))
def take_in(config: Config, as_of: clock.Moment | None, due: datetime, accept: bool = False) -> Intake:
    """Data that is refused leaves the store as it was."""
    store = store_of(config)
    last, ending = store.latest(), _ending(config)
    if last and not accept:
        _refuse(screening.cut_in_a_line(last, ending))
    reading = _read(config, store, as_of, due)
    if ending != _ending(config):
        raise TransientError(f"{config.data} changed while it was being read; run again once it is written.")

    def source_end() -> int:
        return int(last_values((_read(config, store, None, due) if as_of else reading).panel).max())

    cutoff = clock.cutoff_of(reading.panel.grid, as_of, due)
    stored_until = last.present if last else None
    until = completeness.whole_until(config, reading.panel, cutoff, as_of, due, stored_until, source_end)
    reading = replace(reading, panel=reading.panel.until(until))
    if not last and not reading.panel.lengths.any():
        raise NightcastError(f"There is no data from before {reading.panel.grid.label(cutoff)}; check the source.")
    limits = config.changed(min_observed=None, max_missing_share=None)  # Those two judge the whole history, later.
    _, *own_verdicts = validate(reading, limits)
    with adding(store, reading, not config.wikimedia, ending) as draft:
        version = draft.version
        overdue = _overdue(config, version, cutoff, completeness.has_unknown_zone(version.grid, as_of))
        if last and version != last and not accept:
            _refuse(screening.upstream_fault(screening.Arrival(store, last, draft, reading.panel, ending)))
    logger.info("The store is at version %d, with %s values", version.number, f"{version.values:,}")
    return replace(at_cutoff(config, version, draft.panel, cutoff, until), overdue=overdue, own_verdicts=own_verdicts)


def active_series(config: Config, intake: Intake) -> Active:
    panel, patience = intake.panel, config.retire_after or clock.steps_in(intake.version.grid, 14, 6)
    dead, silent = np.zeros((2, len(panel)), dtype=bool)
    for rows, block in panel.blocks(min(patience, int(panel.lengths.max()))):
        dead[rows], silent[rows] = np.isnan(block).all(axis=1), np.isnan(block[:, -1])
    dead &= panel.lengths > 0
    left_out = dead | (silent & (panel.spans <= panel.lengths)) if panel.future else dead
    reasons = np.where(dead, f"no value in the last {patience:,} steps", "no new values or future covariates")
    unknown = (panel.lengths == 0) & bool(config.wikimedia)
    left_out, reasons = left_out | unknown, np.where(unknown, UNKNOWN_PAGE, reasons)
    retired = {"series_id": panel.ids[left_out].tolist(), "reason": reasons[left_out].tolist()}
    reading = intake.version.reading(panel.take(np.flatnonzero(~left_out)))
    reading = replace(reading, panel=with_weights(reading.panel, config.weight, config.decimal))
    if config.exclude:  # A champion reads newer data without it too.
        reading = replace(reading, source=reading.source.model_copy(update={"exclude": config.exclude}))
    table = pl.DataFrame(retired, dict.fromkeys(retired, pl.String))
    return Active(reading, with_labels(table, id_table(panel.labels), np.flatnonzero(left_out)))


def census(config: Config, intake: Intake, active: Active, since: int) -> dict[str, int]:
    """What has changed after version `since`, and the state of the series."""
    store, panel = store_of(config), active.reading.panel
    counts = Counter(dict.fromkeys(("new", "late", "revised", "withdrawn", "new_series"), 0))
    for number in store.lineage(intake.version.number, since):
        counts.update({kind: store.version(number).changes[kind] for kind in counts})
    silent = np.isnan(panel.window(slice(None), panel.ends - 1, 1)[:, 0]) & (panel.lengths > 0)
    return dict(counts) | {"series": len(panel), "silent_series": int(silent.sum()), "dead_series": len(active.retired)}
