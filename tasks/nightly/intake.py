"""Takes in what is new, refuses data that is stale or broken, and lays the store out for the stages."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import ContractError, NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.tasks import ingest, sources, validate
from nightcast.tasks.cache import cached
from nightcast.tasks.ingest import Reading
from nightcast.tasks.ingest.export import write_table
from nightcast.tasks.nightly import clock
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.nightly.store import Store, Version

MAX_CHANGED = 0.25  # The share of the stored values that one night may revise or withdraw.
MANY_SERIES, MANY_VALUES = 20, 1000

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Intake:
    version: Version
    cutoff: int
    end: int  # The position after the newest value before the cutoff.
    overdue: int  # Steps that should have arrived, and have not.
    everything: Path  # A saved `Reading` of every series, up to the cutoff.

    @property
    def as_of(self) -> str:
        return self.version.grid.label(self.cutoff)


def store_of(config: Config) -> Store:
    return Store(root_of(config.name) / "store")


def _thin(config: Config, version: Version) -> np.ndarray:
    """Which of the last steps have far fewer values than is usual."""
    arrived = np.array(version.arrived)
    return arrived < max(config.min_arrived * np.median(arrived), 1)


def _read(config: Config, store: Store, as_of: clock.Moment | None, due: datetime) -> Reading:
    last = store.latest()
    if config.wikimedia:
        cutoff, held = clock.cutoff_of(sources.GRID, as_of, due), None
        if last and last.grid == sources.GRID:
            known = store.series(last.number).filter("seen")["series_id"]
            gaps = last.present - len(last.arrived) + np.flatnonzero(_thin(config, last))
            held = sources.Held(frozenset(known), last.present, frozenset(gaps.tolist()))
        return sources.fetch(config, cutoff, held)
    if last:
        clock.cutoff_of(last.grid, as_of, due)  # Refuses the wrong kind of time in --as-of's own words.
    settings = {"inferred": last.source.get("inferred")} if last else {}
    return ingest.read(config.changed(**settings | ({} if as_of is None else {"until": clock.just_before(as_of)})))


def _overdue(config: Config, version: Version, cutoff: int) -> int:
    grid, thin = version.grid, _thin(config, version)
    if grid.unit == "integer":
        return 0
    whole_until = version.present - (len(thin) if thin.all() else int(thin[::-1].argmin()))
    overdue = max(cutoff - whole_until, 0)
    allowed = clock.steps_in(grid, 2) if config.max_delay is None else config.max_delay
    if overdue > allowed:
        partly = f" Later steps have under {config.min_arrived:.0%} of the usual series (`min_arrived`)."
        raise NightcastError(
            f"The data is stale: it ends at {grid.label(whole_until - 1)}, {overdue:,} steps short of "
            f"{grid.label(cutoff - 1)}, and `max_delay` allows {allowed}.{partly if thin[-1] else ''} "
            "Run again when the data has come, or give --as-of to replay the past."
        )
    return overdue


def _doubt(last: Version, version: Version, panel: Panel, incoming: int) -> str | None:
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


def saved(version: Version, panel: Panel, cutoff: int) -> Intake:
    """A version's panel as it was known at a cutoff."""
    end = min(cutoff, version.present)
    everything = cached("stored", [version.id, end], version.reading(panel.until(end)).save)
    return Intake(version, end if cutoff == clock.NEVER else cutoff, end, 0, everything)


def take_in(config: Config, as_of: clock.Moment | None, due: datetime, accept: bool = False) -> Intake:
    """Data that is refused leaves the store as it was."""
    store = store_of(config)
    last, reading = store.latest(), _read(config, store, as_of, due)
    cutoff = clock.cutoff_of(reading.panel.grid, as_of, due)
    reading = replace(reading, panel=reading.panel.until(cutoff))
    if not last and not reading.panel.lengths.any():
        raise NightcastError(f"There is no data from before {reading.panel.grid.label(cutoff)}; check the source.")
    limits = config.changed(min_observed=None, max_missing_share=None)  # Those two judge the whole history, later.
    validate.enforce(validate.check("input", validate.profile_input(reading), limits))
    with store.adding(reading, withdraws=not config.wikimedia) as (version, panel):
        overdue = _overdue(config, version, cutoff)
        if last and version != last and not accept and (doubt := _doubt(last, version, panel, len(reading.panel))):
            raise ContractError(f"The data looks broken: {doubt}. Mend it, or if it is right, run with --accept.")
    logger.info("The store is at version %d, with %s values", version.number, f"{version.values:,}")
    return replace(saved(version, panel, cutoff), overdue=overdue)


def living(config: Config, intake: Intake) -> Path:
    """A saved `Reading` of the series to forecast; `retired.csv` names the others, and says why."""

    def write(folder: Path) -> None:
        panel = Reading.load(intake.everything).panel
        dead, silent = np.zeros((2, len(panel)), dtype=bool)
        for rows, block in panel.blocks(min(patience, int(panel.lengths.max()))):
            dead[rows], silent[rows] = np.isnan(block).all(axis=1), np.isnan(block[:, -1])
        dead &= panel.lengths > 0
        blind = silent & (panel.spans <= panel.lengths) & bool(panel.future)
        reasons = np.where(dead, f"no value in the last {patience:,} steps", "no new values or future covariates")
        out = dead | blind
        retired = {"series_id": panel.ids[out].tolist(), "reason": reasons[out].tolist()}
        write_table(pl.DataFrame(retired, dict.fromkeys(retired, pl.String)), folder / "retired.csv")
        intake.version.reading(panel.take(np.flatnonzero(~out))).save(folder)

    patience = config.retire_after or clock.steps_in(intake.version.grid, 14, 6)
    return cached("living", [intake.everything.name, patience], write)


def census(config: Config, intake: Intake, data: Path, since: int) -> dict[str, int]:
    """What has changed after version `since`, and the state of the series."""
    store, panel = store_of(config), Reading.load(data).panel
    counts = Counter(dict.fromkeys(("new", "late", "revised", "withdrawn", "new_series"), 0))
    for number in range(since + 1, intake.version.number + 1):
        counts.update({kind: store.version(number).changes[kind] for kind in counts})
    silent = np.isnan(panel.window(slice(None), panel.ends - 1, 1)[:, 0]) & (panel.lengths > 0)
    dead = len(Reading.load(intake.everything).panel) - len(panel)
    return dict(counts) | {"series": len(panel), "silent_series": int(silent.sum()), "dead_series": dead}
