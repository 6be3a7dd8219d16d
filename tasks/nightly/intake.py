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
from nightcast.data_contracts.opening_times import is_open
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.datasets import wikimedia
from nightcast.tasks.ingest.exclusions import without_excluded
from nightcast.tasks.ingest.stage import ingest
from nightcast.tasks.nightly import clock
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.store import Store, Version
from nightcast.tasks.stage import stage
from nightcast.tasks.validate.stages import validate
from nightcast.tasks.validate.verdicts import Verdict

MAX_CHANGED = 0.25  # The share of the stored values that one night may revise or withdraw.
MAX_LATE_STEPS = 1_000_000
MANY_SERIES, MANY_VALUES = 20, 1000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    version: Version
    cutoff: int
    end: int  # The position after the newest value before the cutoff.
    panel: Panel  # Every stored series, up to the cutoff.
    overdue: int = 0  # Steps that should have arrived, and have not.
    own_verdicts: Sequence[Verdict] = ()  # Of the user's own suite.

    @property
    def as_of(self) -> str:
        return self.version.grid.label(self.cutoff)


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
    settings: dict[str, Any] = {"exclude": ()}  # The store keeps what is excluded, so that it can be let in again.
    if last:
        settings["inferred"] = last.source.get("inferred")
    if as_of is not None:
        settings["until"] = clock.just_before(as_of)
    return ingest(config.changed(**settings))


def _overdue(config: Config, version: Version, cutoff: int) -> int:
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
    return overdue


def _upstream_fault(last: Version, version: Version, panel: Panel, incoming: int) -> str | None:
    """Why a new version looks like a fault upstream."""
    changes = version.changes
    if (changed := changes["revised"] + changes["withdrawn"]) > MAX_CHANGED * max(last.values, MANY_VALUES):
        return f"it changes {changed:,} of the {last.values:,} stored values"
    if changes["new_series"] == incoming:
        return "it has none of the stored series"
    if changes["negative"] and last.counts and last.values >= MANY_VALUES:
        return f"it has {changes['negative']:,} negative values, and all that came before were counts"
    if version.aligned and version.present > last.present and version.arrived[-1] >= MANY_SERIES:
        zeros = np.sum([(block == 0).sum(axis=0) for _, block in panel.blocks(len(version.arrived))], axis=0)
        shares, fresh = zeros / np.maximum(version.arrived, 1), version.present - last.present
        if shares[-1] > 0.95 and shares[:-fresh].max(initial=0) < 0.5 and fresh < len(shares):
            newest = version.grid.label(version.present - 1)
            return f"{shares[-1]:.0%} of the values of {newest} are zero, as if written before they were known"
    return None


def at_cutoff(config: Config, version: Version, panel: Panel, cutoff: int) -> Intake:
    """A version's panel as it was known at a cutoff, without what the config excludes."""
    end, source = min(cutoff, version.present), config.changed(inferred=version.source.get("inferred"))
    panel, _ = without_excluded(panel.until(end), source, is_first_reading=version.number == 1)
    return Intake(version, end if cutoff == clock.NEVER else cutoff, end, panel)


@stage(retry_on=(TransientError,))
def take_in(config: Config, as_of: clock.Moment | None, due: datetime, accept: bool = False) -> Intake:
    """Data that is refused leaves the store as it was."""
    store = store_of(config)
    last, reading = store.latest(), _read(config, store, as_of, due)
    cutoff = clock.cutoff_of(reading.panel.grid, as_of, due)
    reading = replace(reading, panel=reading.panel.until(cutoff))
    if not last and not reading.panel.lengths.any():
        raise NightcastError(f"There is no data from before {reading.panel.grid.label(cutoff)}; check the source.")
    limits = config.changed(min_observed=None, max_missing_share=None)  # Those two judge the whole history, later.
    _, *own_verdicts = validate(reading, limits)
    with store.adding(reading, withdraws=not config.wikimedia) as (version, panel):
        overdue = _overdue(config, version, cutoff)
        suspect = last and version != last and not accept
        if last and suspect and (fault := _upstream_fault(last, version, panel, len(reading.panel))):
            raise ContractError(f"The data looks broken: {fault}. Mend it, or if it is right, run with --accept.")
    logger.info("The store is at version %d, with %s values", version.number, f"{version.values:,}")
    return replace(at_cutoff(config, version, panel, cutoff), overdue=overdue, own_verdicts=own_verdicts)


def active_series(config: Config, intake: Intake) -> Active:
    panel, patience = intake.panel, config.retire_after or clock.steps_in(intake.version.grid, 14, 6)
    dead, silent = np.zeros((2, len(panel)), dtype=bool)
    for rows, block in panel.blocks(min(patience, int(panel.lengths.max()))):
        dead[rows], silent[rows] = np.isnan(block).all(axis=1), np.isnan(block[:, -1])
    dead &= panel.lengths > 0
    left_out = dead | (silent & (panel.spans <= panel.lengths)) if panel.future else dead
    reasons = np.where(dead, f"no value in the last {patience:,} steps", "no new values or future covariates")
    retired = {"series_id": panel.ids[left_out].tolist(), "reason": reasons[left_out].tolist()}
    reading = intake.version.reading(panel.take(np.flatnonzero(~left_out)))
    if config.exclude:  # A champion reads newer data without it too.
        reading = replace(reading, source=reading.source.model_copy(update={"exclude": config.exclude}))
    return Active(reading, pl.DataFrame(retired, dict.fromkeys(retired, pl.String)))


def census(config: Config, intake: Intake, active: Active, since: int) -> dict[str, int]:
    """What has changed after version `since`, and the state of the series."""
    store, panel = store_of(config), active.reading.panel
    counts = Counter(dict.fromkeys(("new", "late", "revised", "withdrawn", "new_series"), 0))
    for number in range(since + 1, intake.version.number + 1):
        counts.update({kind: store.version(number).changes[kind] for kind in counts})
    silent = np.isnan(panel.window(slice(None), panel.ends - 1, 1)[:, 0]) & (panel.lengths > 0)
    return dict(counts) | {"series": len(panel), "silent_series": int(silent.sum()), "dead_series": len(active.retired)}
