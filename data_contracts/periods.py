"""The stretches of a forecast over which `over` sums."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.data_contracts.errors import NightcastError, counted
from nightcast.data_contracts.grid import DAY, Grid

MONTHS = {"month": 1, "quarter": 3, "year": 12}
CALENDAR = ("day", "week", *MONTHS)

Over = int | str


def parse_over(over: object) -> Over:
    text = str(over).strip().lower()
    if text.isdecimal() and int(text) > 0:
        return int(text)
    if text not in CALENDAR:
        raise NightcastError(f"`over` cannot be {over!r}: give a number of steps, or one of {', '.join(CALENDAR)}.")
    return text


def _numbers(grid: Grid, positions: np.ndarray, over: str) -> np.ndarray:
    """The number of the period in which each step falls, by the local clock. Weeks start on Monday."""
    times = grid.local_times(positions)
    if over in MONTHS:
        return times.astype("datetime64[M]").astype(np.int64) // MONTHS[over]
    days = times.astype("datetime64[D]").astype(np.int64)
    return days if over == "day" else (days + 3) // 7  # Day 0 was a Thursday.


def _divides(grid: Grid, over: str) -> bool:
    if grid.unit == "month":
        return over in MONTHS and MONTHS[over] % grid.step == 0
    if grid.unit == "second":
        return DAY % grid.step == 0
    return grid.unit != "integer" and (grid.step == 1 or (grid.name, over) == ("weekly", "week"))


@dataclass(frozen=True)
class Periods:
    """The whole periods in a forecast that starts at `origin`. Period k is its steps `edges[k]` to `edges[k + 1]`."""

    origin: int
    edges: np.ndarray

    @classmethod
    def of(cls, grid: Grid, origin: int, steps: int, over: Over, hours_end: bool = False) -> Self:
        """With `hours_end`, the step labelled midnight is the last of the day before."""
        if isinstance(over, int):
            edges, period = np.arange(0, steps + 1, over), f"period of {counted(over, 'step')}"
        elif _divides(grid, over):
            numbers = _numbers(grid, origin - hours_end + np.arange(-1, steps + 1), over)
            edges, period = np.flatnonzero(np.diff(numbers)), over
        else:
            raise NightcastError(f"{grid.name.capitalize()} steps do not add up to a {over}; give `over` as a number.")
        if len(edges) < 2:
            raise NightcastError(
                f"The forecast from {grid.label(origin)} to {grid.label(origin + steps - 1)} holds no whole {period}. "
                "Train with a longer horizon, or sum over fewer steps."
            )
        return cls(origin, edges)

    @property
    def starts(self) -> np.ndarray:
        return self.origin + self.edges[:-1]

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Of [series, steps, ...] values."""
        if (np.diff(self.edges) == 1).all():
            return values[:, self.edges[0] : self.edges[-1]]
        return np.stack([values[:, a:b].sum(axis=1) for a, b in zip(self.edges, self.edges[1:], strict=False)], axis=1)
