"""A regular time grid: the mapping between whole-number positions and times."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

Unit = Literal["second", "day", "business_day", "month", "integer"]

HOUR, DAY = 3600, 86_400
WEEK = 7 * DAY
EPOCH = np.datetime64("1970-01-01")
MONTH_END = 31
_SECONDS = {"second": 1, "day": DAY, "business_day": DAY * 7 / 5, "month": DAY * 365.25 / 12, "integer": 0}
_NAMES = {
    ("second", 60): "minutely",
    ("second", HOUR): "hourly",
    ("day", 1): "daily",
    ("day", 7): "weekly",
    ("business_day", 1): "business-daily",
    ("month", 1): "monthly",
    ("month", 3): "quarterly",
    ("month", 12): "yearly",
    ("integer", 1): "integer-step",
}
_PERIODS: dict[str, tuple[Unit, int]] = {
    "s|sec|second|secondly": ("second", 1),
    "min|minute|minutely": ("second", 60),
    "halfhourly": ("second", HOUR // 2),
    "h|hour|hourly": ("second", HOUR),
    "d|day|daily": ("day", 1),
    "b|businessday|businessdaily": ("business_day", 1),
    "w|week|weekly": ("day", 7),
    "mo|ms|me|month|monthly": ("month", 1),
    "q|qs|qe|quarter|quarterly": ("month", 3),
    "y|ys|ye|year|yearly|annual": ("month", 12),
    "integer|integerstep": ("integer", 1),
}


@dataclass(frozen=True)
class Grid:
    """Position p lies `offset + p * step` units after 1970-01-01, so a time has one position in every file.

    Grids finer than a day count elapsed time: with a `timezone`, their times are UTC instants, and a change
    of the clocks neither drops nor doubles a step. Coarser grids count wall-clock dates.
    """

    unit: Unit
    step: int = 1
    offset: int = 0
    day: int = 1  # Day of the month on a grid of months; MONTH_END for its last day.
    clock: int = 0  # Seconds after midnight on a grid of days or months.
    timezone: str | None = None

    @property
    def name(self) -> str:
        if (self.unit, self.step) in _NAMES:
            return _NAMES[self.unit, self.step]
        for size, word in ((HOUR, "hour"), (60, "minute")):
            if self.unit == "second" and self.step % size == 0:
                return f"{self.step // size}-{word}"
        return f"{self.step}-{self.unit.replace('_', '-')}"

    @property
    def seconds(self) -> float:
        """The mean length of a step; 0 for integer time."""
        return self.step * _SECONDS[self.unit]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The lengths in steps of the one or two calendar cycles that matter most, shortest first."""
        if self.unit == "integer":
            return (1,)
        cycles = (DAY, 7 * DAY) if self.unit == "second" else (7 * DAY, 364 * DAY)
        steps = (cycle / self.seconds for cycle in cycles)
        return tuple(round(n) for n in steps if n > 1.5 and (n > 20 or abs(n - round(n)) < 0.05)) or (1,)

    def times(self, positions: np.ndarray | int) -> np.ndarray:
        """The times at positions: datetime64[us], or int64 on an integer grid."""
        units = self.offset + np.asarray(positions, dtype=np.int64) * self.step
        if self.unit == "integer":
            return units
        if self.unit == "second":
            return units.astype("datetime64[s]").astype("datetime64[us]")
        if self.unit == "month":
            first, following = ((units + k).astype("datetime64[M]").astype("datetime64[D]") for k in (0, 1))
            days = np.minimum(first + np.timedelta64(self.day - 1, "D"), following - np.timedelta64(1, "D"))
        else:
            days = units.astype("datetime64[D]") if self.unit == "day" else np.busday_offset(EPOCH, units)
        return days.astype("datetime64[us]") + np.timedelta64(self.clock, "s")

    def positions(self, times: np.ndarray) -> np.ndarray:
        """The position of the step in which each time falls. A time is on the grid if `times` gives it back."""
        if self.unit == "business_day":
            units = np.busday_count(EPOCH, np.busday_offset(times.astype("datetime64[D]"), 0, roll="backward"))
        elif self.unit == "integer":
            units = times.astype(np.int64)
        else:
            kind = {"second": "s", "day": "D", "month": "M"}[self.unit]
            units = times.astype(f"datetime64[{kind}]").astype(np.int64)
        return (units - self.offset) // self.step

    def local_times(self, positions: np.ndarray) -> np.ndarray:
        """The times that a wall clock shows at positions."""
        times = self.times(positions)
        if self.timezone is None or self.unit != "second":
            return times
        zone = ZoneInfo(self.timezone)
        hours, index = np.unique(times.astype("datetime64[h]").astype(np.int64), return_inverse=True)
        shifts = [datetime.fromtimestamp(hour * HOUR, UTC).astimezone(zone).utcoffset() for hour in hours.tolist()]
        return times + np.array(shifts, dtype="timedelta64[us]")[index].reshape(times.shape)

    def label(self, position: int) -> str:
        """A position as people write it."""
        return self.labels(np.array([position]))[0]

    def labels(self, positions: np.ndarray) -> list[str]:
        times = self.local_times(positions)
        if self.unit == "integer":
            return list(map(str, times.tolist()))
        unit: Literal["D", "m", "s"] = "D" if self.unit != "second" else "m" if self.step % 60 == 0 else "s"
        return [label.replace("T", " ") for label in np.datetime_as_string(times, unit=unit).tolist()]


def named_grid(frequency: str) -> Grid:
    """The grid that a name such as 'daily', '15min' or '2-week' stands for. Weeks start on Monday."""
    for names, (unit, size) in _PERIODS.items():
        if match := re.fullmatch(rf"([1-9]\d{{0,8}})?(?:{names})s?", re.sub(r"[-_ ]", "", frequency.lower())):
            step = size * int(match[1] or 1)
            if unit == "second" and step % DAY == 0:
                unit, step = "day", step // DAY
            return Grid(unit, step, offset=4 if unit == "day" and step % 7 == 0 else 0)
    raise ValueError("use a name such as 15min, hourly, daily, business-daily, weekly, monthly, quarterly or yearly")
