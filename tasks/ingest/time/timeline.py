"""Gives each time its position on the grid, and says which times are read."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid, named_grid
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.bounds import bound, period_of
from nightcast.tasks.ingest.time.coverage import cut_steps
from nightcast.tasks.ingest.time.frequency import choose_grid
from nightcast.tasks.ingest.time.parsed import SECOND, ParsedTimes
from nightcast.tasks.ingest.time.spacing import ON_GRID, locate, on_its_clock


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
    end: int | None = None  # The position after the last step that a log covers, though no row may lie there.


def timeline_of(parsed: ParsedTimes, source: Source, notes: list[Note]) -> Timeline:
    parsed = _by_their_starts(parsed, source, notes)
    wanted, later = period_of(parsed, source)
    grid, own = choose_grid(parsed, wanted, source)
    position, exact = locate(grid, parsed)
    moment = parsed.wall if parsed.instant is None else parsed.instant
    parts, end = None, None
    if source.aggregate:
        exact[:] = True
        is_finer = own and (own.seconds or own.step) < (grid.seconds or grid.step)
        if own and is_finer and not parsed.events and (parts := _fine_steps(grid, own, parsed, wanted, position)):
            cut = _cut_by_parts(parts, wanted, position)
        else:
            micros = on_its_clock(grid, parsed)
            cut = cut_steps(grid, micros[wanted], position[wanted]) if source.adds_up else []
        last = int(position[wanted].max())
        end = last + (last not in cut)
        if source.until and later.any() and source.adds_up:  # It covers all up to then.
            end = _steps_until(grid, parsed, wanted, source)
            cut = [step for step in cut if step != last] + [last] * (last >= end)
        wanted = _without(cut, grid, wanted, position, notes)
    elif grid.unit == "month" and not exact[wanted].all():
        exact = locate(replace(grid, step=1, offset=0), parsed)[0] % grid.step == grid.offset
        example = grid.label(position[wanted].max())
        notes.append(Note(f"Dates vary within their months; each counts as its month's, like {example}."))
    return Timeline(grid, position, moment, wanted & exact, later & exact, wanted & ~exact, parts, end)


def _fine_steps(grid: Grid, own: Grid, parsed: ParsedTimes, used: np.ndarray, position: np.ndarray) -> FineSteps | None:
    """None if the data leaves out many of its own steps, as events and opening hours do."""
    fine = locate(own, parsed)[0]
    if len(distinct(fine[used])) < ON_GRID * np.ptp(fine[used]):
        return None
    times = own.times if grid.unit == "second" else own.local_times
    beside = np.where(used, fine, fine[used][0])
    before, after = (grid.positions(times(beside + side)) == position for side in (-1, 1))
    return FineSteps(fine, before, after)


def _by_their_starts(parsed: ParsedTimes, source: Source, notes: list[Note]) -> ParsedTimes:
    """Hour 24 belongs to the day that it ends, when hours are combined into longer steps."""
    hours_end = parsed.hours_end or (source.inferred and source.inferred.hours_end)
    if not (
        source.aggregate and source.frequency and hours_end and len(wall := distinct(parsed.wall[parsed.known])) > 1
    ):
        return parsed
    step = int(np.median(np.diff(wall)))
    if step >= named_grid(source.frequency).seconds * SECOND:
        return parsed
    notes.append(Note("The hours run to 24, so each time is the end of its reading, and 24:00 ends its day."))
    return replace(parsed, wall=parsed.wall - step, instant=None if parsed.instant is None else parsed.instant - step)


def _cut_by_parts(parts: FineSteps, used: np.ndarray, position: np.ndarray) -> list[int]:
    first, last = (np.flatnonzero(used)[edge(parts.position[used])] for edge in (np.argmin, np.argmax))
    return sorted({int(position[code]) for code, cut in ((first, parts.before), (last, parts.after)) if cut[code]})


def _steps_until(grid: Grid, parsed: ParsedTimes, used: np.ndarray, source: Source) -> int:
    """The position after the last step that is over by then."""
    after, newest = bound(source, "until", parsed), np.flatnonzero(used)[parsed.wall[used].argmax()]
    if parsed.integer:
        return int(grid.positions(np.array([after + 1]))[0])
    after += on_its_clock(grid, parsed)[newest] - parsed.wall[newest]
    return int(grid.positions(np.array([after + SECOND], "datetime64[us]"))[0])


def _without(cut: list[int], grid: Grid, used: np.ndarray, position: np.ndarray, notes: list[Note]) -> np.ndarray:
    """Leave out a first or last step that the data covers only in part: its sum or mean would mislead."""
    keep = used & ~np.isin(position, cut)
    if not keep.any():
        raise NightcastError(f"The data does not cover one whole {grid.name} step; choose a finer `frequency`.")
    notes += [Note(f"Left out the step {grid.label(edge)}, which the data covers only in part.") for edge in cut]
    return keep
