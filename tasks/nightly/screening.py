"""Why tonight's data looks like a fault upstream. Each check gives a clause, or None."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import counted, listed
from nightcast.data_contracts.panel import Panel
from nightcast.tasks.nightly.additions import Draft
from nightcast.tasks.nightly.cells import PROVISIONAL_DAYS
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.endings import Ending
from nightcast.tasks.nightly.jumps import find_jump
from nightcast.tasks.nightly.store import Store, Version

MAX_CHANGED = 0.25  # The share of the stored values that one night may revise or withdraw.
MAX_LOST = 0.1  # The share of the living series that may vanish from the source, or lose their ends.
FEW_VALUES, MANY_VALUES = 6, 1000
FEW_SERIES, MANY_SERIES = 3, 20
LIVING_DAYS = 14


@dataclass(frozen=True)
class Arrival:
    store: Store
    last: Version
    draft: Draft
    incoming: Panel  # As it was read.
    ending: Ending | None

    @property
    def fresh(self) -> np.ndarray:
        """How many new steps each series that was known has."""
        before = self.draft.before
        return np.where(before["seen"], self.draft.panel.ends[: len(before)] - before["end"].to_numpy(), 0)


def cut_in_a_line(last: Version, now: Ending | None) -> str | None:
    if not (now and last.ending):
        return None
    if (last.ending.newline and not now.newline) or (last.ending.full_row and not now.full_row):
        return f"{now.file} stops in the middle of a line, as if it were cut or still being written"
    return None


def _cut_in_a_number(arrival: Arrival) -> str | None:
    """For a source whose files never end with a newline."""
    ending, panel = arrival.ending, arrival.incoming
    if not ending or ending.newline:
        return None
    with suppress(ValueError):
        number, recent = np.float32(ending.last_field), np.abs(panel.window(slice(None), panel.ends - 15, 15))
        is_short = (recent[:, -1] == abs(number)) & (np.fmin.reduce(recent[:, :-1], axis=1) > 3 * abs(number))
        if any(len(panel) < MANY_SERIES or ending.names(name) for name in panel.ids[is_short]):
            return f"{ending.file} stops at {ending.last_field!r}, which looks like the start of a larger number"
    return None


def _other_series(arrival: Arrival) -> str | None:
    new, incoming = arrival.draft.version.changes["new_series"], len(arrival.incoming)
    if new == incoming:
        return "it has none of the stored series"
    if new > incoming / 2 and incoming - new < max(arrival.last.arrived) / 2:
        return f"only {incoming - new:,} of its {incoming:,} series are stored ones, and most of those are absent"
    return None


def _lost_series(arrival: Arrival) -> str | None:
    """A file that is cut at the end of a line loses its last series, or their last values."""
    before, incoming, last = arrival.draft.before, arrival.incoming, arrival.last
    starts = incoming.starts[incoming.lengths > 0]
    if not len(starts) or not arrival.draft.withdraws:
        return None
    table = before.with_columns(now=arrival.draft.after["latest"].head(len(before)).fill_null(int(starts.min())))
    living = table.filter(pl.col("latest") > pl.col("end") - steps_in(last.grid, LIVING_DAYS))
    lost = living.filter(pl.col("latest") > pl.max_horizontal("now", int(np.median(starts))))["series_id"]
    was_the_last = last.ending and len(living) > 1 and any(map(last.ending.names, lost.head(10_000)))
    if len(lost) > MAX_LOST * len(living) or was_the_last:
        return (
            f"{len(lost):,} of {len(living):,} series have lost their last values, as in a cut file: {listed(lost, 3)}"
        )
    return None


def _rewritten(arrival: Arrival) -> str | None:
    last, changes, incoming = arrival.last, arrival.draft.version.changes, arrival.incoming
    if (changed := changes["revised"] + changes["withdrawn"]) > MAX_CHANGED * max(last.values, 10 * FEW_VALUES):
        return f"it changes {changed:,} of the {last.values:,} stored values"
    if changes["replaced"] < FEW_VALUES:
        return None
    settled = incoming.until(last.present - steps_in(last.grid, PROVISIONAL_DAYS))
    repeated = sum(int((~np.isnan(block)).sum()) for _, block in settled.blocks())
    if changes["replaced"] > MAX_CHANGED * repeated:
        return (
            f"of the {repeated:,} older values that it repeats, {changes['replaced']:,} are now far from those stored"
        )
    return None


def _other_unit(arrival: Arrival) -> str | None:
    fresh, panel = arrival.fresh, arrival.draft.panel
    grown = panel.take(np.flatnonzero(fresh > 0))
    for covariate in (None, *panel.past, *panel.future) if len(grown) else ():
        if jump := find_jump(grown, int(fresh.max()), covariate):
            when = panel.grid.label(int(grown.ends.max()) - 1 - jump.days_back * jump.day)
            size = f"{jump.factor:,.0f} times as large" if jump.factor > 1 else f"{1 / jump.factor:,.0f} times smaller"
            what, where = repr(covariate) if covariate else "the target", "most" if jump.of_most else "many"
            return f"by {when}, {what} is {size} in {where} series, as after a change of unit"
    return None


def _negative_counts(arrival: Arrival) -> str | None:
    last, negative = arrival.last, arrival.draft.version.changes["negative"]
    if negative and last.counts and last.values >= MANY_VALUES:
        return f"it has {counted(negative, 'negative value')}, and all that came before were counts"
    return None


def _placeholders(arrival: Arrival) -> str | None:
    version, panel = arrival.draft.version, arrival.draft.panel
    fresh, arrived = version.present - arrival.last.present, version.arrived
    if not (version.aligned and 0 < fresh < len(arrived) and arrived[-1] >= FEW_SERIES):
        return None
    zeros = np.sum([(block == 0).sum(axis=0) for _, block in panel.blocks(len(arrived))], axis=0)
    shares = zeros / np.maximum(arrived, 1)
    usual = 0.5 if arrived[-1] >= MANY_SERIES else 1e-9  # A few series may all be zero by chance, if any ever is.
    if shares[-1] > 0.95 and shares[:-fresh].max() < usual:
        newest = version.grid.label(version.present - 1)
        return f"{shares[-1]:.0%} of the values of {newest} are zero, as if written before they were known"
    return None


def _taken_back(arrival: Arrival) -> str | None:
    """After `undo`, a source that has not been mended would bring the same values again."""
    store, last, panel = arrival.store, arrival.last, arrival.draft.panel
    if last.restores is None:
        return None
    kept = store.lineage(last.number)
    bad = next((number for number in store.lineage(last.number - 1) if number not in kept), None)
    if bad is None:
        return None
    rows = pl.LazyFrame({"series_id": panel.ids.tolist(), "row": np.arange(len(panel))})
    cells = store.changed_cells(bad).drop_nans().join(rows, on="series_id", how="left").collect()
    if not len(cells) or cells["row"].has_nulls():
        return None
    again = panel.exact_window(cells["row"].to_numpy(), cells["position"].to_numpy(), 1)[:, 0]
    return "it has the very values that were taken back" if (again == cells["value"].to_numpy()).all() else None


CHECKS: list[Callable[[Arrival], str | None]] = [
    _other_series,
    _lost_series,
    _rewritten,
    _other_unit,
    _cut_in_a_number,
    _negative_counts,
    _placeholders,
    _taken_back,
]


def upstream_fault(arrival: Arrival) -> str | None:
    return next(filter(None, (check(arrival) for check in CHECKS)), None)
