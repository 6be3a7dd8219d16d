"""Gives each time its position on the grid, and says which times are read."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.bounds import period_of
from nightcast.tasks.ingest.time.frequency import choose_grid
from nightcast.tasks.ingest.time.parsed import ParsedTimes
from nightcast.tasks.ingest.time.spacing import ON_GRID, locate


class FineSteps(NamedTuple):
    """Each time's position on the data's own finer grid, and whether its step has a part before it and after it."""

    position: np.ndarray
    before: np.ndarray
    after: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """What each time code stands for."""

    grid: Grid
    position: np.ndarray
    moment: np.ndarray  # Equal only for the very same time.
    wanted: np.ndarray  # From `since` to `until`, and not in a step that `aggregate` would see only part of.
    later: np.ndarray  # After `until`.
    off_grid: np.ndarray
    parts: FineSteps | None = None


def timeline_of(parsed: ParsedTimes, source: Source, notes: list[Note]) -> Timeline:
    wanted, later = period_of(parsed, source)
    grid, own = choose_grid(parsed, wanted, source)
    position, exact = locate(grid, parsed)
    moment = parsed.wall if parsed.instant is None else parsed.instant
    parts = None
    if source.aggregate:
        exact[:] = True
        if own and own.name != grid.name and (parts := _fine_steps(grid, own, parsed, wanted, position)):
            wanted = wanted & _whole_steps(grid, parts, wanted, position, notes)
    elif grid.unit == "month" and not exact[wanted].all():
        exact = locate(replace(grid, step=1, offset=0), parsed)[0] % grid.step == grid.offset
        example = grid.label(position[wanted].max())
        notes.append(Note(f"Dates vary within their months; each counts as its month's, like {example}."))
    return Timeline(grid, position, moment, wanted & exact, later & exact, wanted & ~exact, parts)


def _fine_steps(grid: Grid, own: Grid, parsed: ParsedTimes, used: np.ndarray, position: np.ndarray) -> FineSteps | None:
    """None if the data leaves out many of its own steps, as events and opening hours do."""
    fine = locate(own, parsed)[0]
    if len(distinct(fine[used])) < ON_GRID * np.ptp(fine[used]):
        return None
    times = own.times if grid.unit == "second" else own.local_times
    beside = np.where(used, fine, fine[used][0])
    before, after = (grid.positions(times(beside + side)) == position for side in (-1, 1))
    return FineSteps(fine, before, after)


def _whole_steps(grid: Grid, parts: FineSteps, used: np.ndarray, position: np.ndarray, notes: list[Note]) -> np.ndarray:
    """Leave out a first or last step that the data covers only in part: its sum or mean would mislead."""
    first, last = (np.flatnonzero(used)[edge(parts.position[used])] for edge in (np.argmin, np.argmax))
    partial = sorted({int(position[code]) for code, cut in ((first, parts.before), (last, parts.after)) if cut[code]})
    keep = ~np.isin(position, partial)
    if not keep[used].any():
        raise NightcastError(f"The data does not cover one whole {grid.name} step; choose a finer `frequency`.")
    notes += [Note(f"Left out the step {grid.label(edge)}, which the data covers only in part.") for edge in partial]
    return keep
