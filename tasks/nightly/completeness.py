"""Steps that the clock takes for unfinished, and that are over all the same.

A week may be named for its last day, and times without a zone may be those of a place that is ahead of UTC.
"""

import logging
from collections.abc import Callable
from datetime import UTC, datetime

import numpy as np

from nightcast.data_contracts.grid import DAY, HOUR, Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.models.arrays import row_median
from nightcast.tasks.nightly.clock import Moment

HOURS_EAST, HOURS_WEST = 14, 12  # How far a clock can be from UTC.
MONDAY, FRIDAY, SATURDAY = 0, 4, 5
LATE_IN_THE_WEEK = 0.6  # Past this, a week that is under way is too like a whole one.

logger = logging.getLogger(__name__)


def has_unknown_zone(grid: Grid, as_of: Moment | None) -> bool:
    """An `as_of` without an offset is on the data's own clock."""
    is_instant = as_of is None or (isinstance(as_of, datetime) and as_of.tzinfo is not None)
    return grid.unit == "second" and grid.timezone is None and is_instant


def _size(panel: Panel, position: int, lags: list[int]) -> float:
    """A step's total, over the usual total of the steps that lie so far before it."""
    steps = [panel.window(slice(None), np.full(len(panel), position - lag), 1)[:, 0] for lag in (0, *lags)]
    now, usual = np.abs(steps[0]), row_median(np.abs(np.stack(steps[1:], axis=1)))
    both = ~np.isnan(now + usual)
    return float(now[both].sum() / usual[both].sum()) if usual[both].sum() else float(both.any())


def _hours_ahead(panel: Panel, cutoff: int) -> int:
    """Each step is over if a later one has come. The newest is, unless it is far smaller than the last few."""
    reach = int(HOURS_EAST * HOUR // panel.grid.seconds) + 1
    ahead = np.nan_to_num(panel.window(slice(None), np.full(len(panel), cutoff), reach)).any(axis=0)
    if not ahead.any():  # Rows of zeros may be written before their time.
        return 0
    newest = int(np.flatnonzero(ahead)[-1])
    day = max(round(DAY / panel.grid.seconds), 1)
    size = max(_size(panel, cutoff + newest, lags) for lags in ([1], [day, 2 * day, 3 * day]))
    # One step alone is more likely that of a source on UTC that writes as it goes.
    return newest + (size > (0.5 if newest else 0.9) and newest < reach - 1)


def _week_is_over(panel: Panel, cutoff: int, moment: datetime, is_first: bool, is_newest: Callable[[], bool]) -> bool:
    """Whether the week whose date has passed is named for its last day."""
    named = panel.grid.times(cutoff).item()
    if named.weekday() in (MONDAY, FRIDAY, SATURDAY):
        return named.weekday() != MONDAY
    elapsed = (moment.replace(tzinfo=None) - named).days / 7
    if elapsed > LATE_IN_THE_WEEK and not is_first:
        return False
    return _size(panel, cutoff, [1, 2, 3, 4]) > (1 + elapsed) / 2 and is_newest()


def whole_until(
    config: Config,
    panel: Panel,
    cutoff: int,
    as_of: Moment | None,
    due: datetime,
    stored_until: int | None,
    source_end: Callable[[], int],
) -> int:
    """The position after the last step that is over. `cutoff` is the clock's, and `source_end` ignores `as_of`."""
    grid = panel.grid
    if has_unknown_zone(grid, as_of):
        if ahead := _hours_ahead(panel, cutoff):
            logger.info("The data's clock is ahead of UTC; `timezone` names its zone")
        return cutoff + ahead
    moment = as_of if isinstance(as_of, datetime) else due.astimezone(UTC)
    if (grid.unit, grid.step) != ("day", 7) or config.aggregate or config.weeks_end is False:
        return cutoff
    if moment.date() <= grid.times(cutoff).item().date():
        return cutoff
    if config.weeks_end or (stored_until or cutoff) > cutoff:
        return cutoff + 1
    if is_over := _week_is_over(panel, cutoff, moment, stored_until is None, lambda: source_end() == cutoff + 1):
        logger.info("Took each week to be named for its last day; `weeks_end` says whether it is")
    return cutoff + is_over
