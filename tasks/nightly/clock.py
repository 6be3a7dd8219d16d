"""A night's time, and where it falls on the data's grid."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import DAY, Grid

Moment = datetime | int
NEVER = 2**62


def parse(text: str) -> Moment:
    with suppress(ValueError):
        if 1 < (moment := datetime.fromisoformat(text.strip())).year < 9999:
            return moment
    with suppress(ValueError):
        if abs(int(text)) < NEVER:
            return int(text)
    raise NightcastError(f"--as-of cannot be {text!r}: give a time such as 2017-08-12 or 2017-08-12T04:00.")


def just_before(moment: Moment) -> str:
    """The value of `until` that keeps a reader from seeing anything at or after a moment."""
    if isinstance(moment, int):
        return str(moment - 1)
    return (moment - timedelta(seconds=1)).isoformat(" ", "seconds")


def cutoff_of(grid: Grid, as_of: Moment | None, due: datetime) -> int:
    """The position after the last step that was over at `as_of`, or else at `due`. Integer time has no clock."""
    moment = due if as_of is None else as_of
    if grid.unit == "integer" and not isinstance(as_of, datetime):
        return NEVER if as_of is None else int(grid.positions(np.array([as_of - 1]))[0]) + 1
    if grid.unit == "integer" or isinstance(moment, int):
        example = "a whole number" if grid.unit == "integer" else "a time such as 2017-08-12"
        raise NightcastError(f"The data is {grid.name}, so give --as-of {example}.")
    zone = ZoneInfo(grid.timezone) if grid.timezone else UTC
    moment = moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    time = np.array([(moment.astimezone(UTC) if grid.unit == "second" else moment).replace(tzinfo=None)], "M8[us]")
    if grid.unit == "business_day":
        return int(grid.positions(time - np.timedelta64(1, "D"))[0]) + 1
    return int(grid.positions(time)[0])


def steps_in(grid: Grid, days: int, least: int = 1) -> int:
    """About that many days as a number of steps."""
    return max(round(days * DAY / grid.seconds) if grid.seconds else 0, least)


def nights_between(grid: Grid, last: int, cutoff: int) -> list[str]:
    """The times of the nights after position `last` and before `cutoff`, oldest first."""
    if cutoff == NEVER:
        return []
    step = steps_in(grid, 1)
    return [grid.label(position) for position in range(last + step, cutoff - step // 2, step)]
