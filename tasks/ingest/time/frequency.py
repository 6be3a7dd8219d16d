"""Chooses the grid to read onto: the data's own, an earlier reading's, or the one that `frequency` names."""

from dataclasses import replace

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import DAY, Grid, named_grid
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.parsed import SECOND, ParsedTimes
from nightcast.tasks.ingest.time.spacing import ON_GRID, aligned_to_times, commonest, infer_grid, locate

AGGREGATE_EXAMPLE = "as in --frequency {} --aggregate mean"


CLEARLY_FINER, CLEARLY_COARSER = 0.7, 1.5  # Ratios of two steps that months of unequal length cannot explain.
FEW_NEIGHBOURS = 0.05
MIN_TIMES_TO_INFER = 4  # Fewer cannot show that newer data has a grid of its own.
MIN_TIMES_TO_REFUSE = 8  # Fewer cannot show that `frequency` is too fine.


def choose_grid(parsed: ParsedTimes, used: np.ndarray, source: Source) -> tuple[Grid, Grid | None]:
    """The grid to read onto, and the data's own."""
    count = len(distinct(parsed.wall[used]))
    own = infer_grid(parsed, used) if count > 1 or parsed.integer else None
    if earlier := _earlier_grid(parsed, used, source, own, count):
        return earlier, earlier
    is_named_otherwise = (
        own and source.frequency not in (None, own.name) and named_grid(source.frequency or "").seconds > own.seconds
    )
    if own and not (source.aggregate or source.absent or source.inferred or is_named_otherwise):
        _refuse_uneven_periods(own, parsed, used)
    if source.frequency is not None:
        named = replace(named_grid(source.frequency), timezone=parsed.zone)
        return _named_grid(named, parsed, used, source, own, count), own
    if source.aggregate:
        raise NightcastError(
            f"`aggregate` needs a `frequency` to combine values into, {AGGREGATE_EXAMPLE.format('daily')}."
        )
    if own is None and count == 1:
        raise NightcastError(
            "The data has only one time, so its frequency is unknown. Check `time`, or set `frequency`."
        )
    if own is None:
        raise NightcastError(
            "The times are not evenly spaced. "
            f"Name a step and how to combine its values, {AGGREGATE_EXAMPLE.format('hourly')}. For a log of sales, "
            "use --frequency daily --aggregate sum, or --aggregate count to count its rows."
        )
    return own, own


def _refuse_uneven_periods(grid: Grid, parsed: ParsedTimes, used: np.ndarray) -> None:
    """Periods of 4, 4 and 5 weeks, or two to a month, fit a finer grid, whose other steps are no gaps."""
    gaps = np.diff(distinct(locate(grid, parsed)[0][used]))
    days = np.rint(gaps * grid.seconds / DAY).astype(int)
    if len(gaps) >= MIN_TIMES_TO_INFER and np.mean(gaps == 1) < FEW_NEIGHBOURS and np.median(days) >= 7:
        usual = " or ".join(map(str, sorted(commonest(days, 3))))
        raise NightcastError(
            f"The times are mostly {usual} days apart, which is no even calendar. If they start periods of unequal "
            "length, such as fiscal ones, number the periods 1, 2, 3 and so on, and set `season` to their number in a "
            "year. If they are events, set `frequency` with `aggregate`, or set `absent`."
        )


def _has_neighbours(positions: np.ndarray) -> bool:
    return bool((np.diff(distinct(positions)) == 1).any())


def _earlier_grid(parsed: ParsedTimes, used: np.ndarray, source: Source, own: Grid | None, count: int) -> Grid | None:
    """The grid of an earlier reading, if newer data keeps to it."""
    grid = source.inferred.grid if source.inferred else None
    if grid is None or (grid.unit == "integer") != parsed.integer or source.aggregate:
        return None
    grid = replace(grid, timezone=parsed.zone)
    positions, exact = locate(grid, parsed)
    if source.frequency not in (None, grid.name) or not exact[used].all():
        return None
    has_odd_step = own is None or own.name[0].isdigit()  # As in "3-day".
    is_unclear = count == 1 or (count < MIN_TIMES_TO_INFER and has_odd_step)
    return grid if is_unclear or _has_neighbours(positions[used]) else None


def _named_grid(
    named: Grid, parsed: ParsedTimes, used: np.ndarray, source: Source, own: Grid | None, count: int
) -> Grid:
    """The grid that `frequency` names, lined up with the data."""
    if (named.unit == "integer") != parsed.integer:
        problem = "whole numbers; set `season` instead" if parsed.integer else "dates; leave it out"
        raise NightcastError(f"The `frequency` is {named.name}, but the data's times are {problem}.")
    if own and own.name == named.name and not (source.aggregate and own.unit == "second"):
        return own
    if own and count >= MIN_TIMES_TO_REFUSE:
        is_coarser = own.seconds > CLEARLY_COARSER * named.seconds > 0
        if is_coarser and not _has_neighbours(locate(named, parsed)[0][used]):
            raise NightcastError(
                f"The `frequency` is {named.name}, but the data is {own.name}. Correct it, or leave it out."
            )
    if source.aggregate:
        if named.unit == "second" and parsed.instant is not None:  # Steps start on the local clock's hours.
            return replace(named, offset=int((parsed.instant - parsed.wall)[used][0]) // SECOND % named.step)
        return named
    aligned = aligned_to_times(named, parsed, used)
    if own:
        is_finer = (own.seconds or own.step) < CLEARLY_FINER * (named.seconds or named.step)
        if is_finer and locate(aligned, parsed)[1][used].mean() < ON_GRID:
            raise NightcastError(
                f"The `frequency` is {named.name}, but the data is {own.name}. Set `aggregate` to combine each step's "
                "values, as in --aggregate mean or --aggregate sum, or leave `frequency` out."
            )
    return aligned
