"""Calendar phases and seasonal lags, which depend on the time alone."""

from typing import Literal

import numpy as np

from nightcast.data_contracts.grid import DAY, Grid

YEAR = 365.2425 * DAY
Cycle = Literal["day", "week", "year", "season"]


def cycles(grid: Grid, length: int) -> list[Cycle]:
    """The cycles that suit a grid. One that `length` steps do not hold twice would only name the date."""
    if grid.unit == "integer":
        return ["season"]
    periods: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "year": YEAR}
    return [name for name, period in periods.items() if 1.5 * grid.seconds < period <= length * grid.seconds / 2]


def phases(grid: Grid, positions: np.ndarray, names: list[Cycle], season: int) -> np.ndarray:
    """[positions, 2 * cycles]: the cosine and sine of each cycle's phase, on the local clock."""
    if grid.unit == "integer":
        turns = {"season": positions / season}
    else:
        days = grid.local_times(positions).astype("datetime64[s]").astype(np.int64) / DAY
        turns = {"day": days, "week": (np.floor(days) + 3) / 7, "year": days * DAY / YEAR}  # Monday is phase 0.
    angles = 2 * np.pi * (np.array([turns[name] for name in names]).reshape(len(names), len(positions)).T % 1)
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=1, dtype=np.float32)


def quarter_lags(seasons: tuple[int, ...]) -> np.ndarray:
    """A quarter, a half, three quarters and all of the longest season, in whole short seasons."""
    unit = seasons[0] if len(seasons) > 1 else 1
    return np.maximum(np.arange(1, 5) * seasons[-1] // (4 * unit), np.arange(1, 5)) * unit


def lag_distances(grid: Grid, positions: np.ndarray, seasons: tuple[int, ...]) -> np.ndarray:
    """[positions, 4] steps back to each seasonal lag. On a daily grid they are 3, 6, 9 and 12 calendar months."""
    if (grid.unit, grid.step) != ("day", 1):
        return np.broadcast_to(quarter_lags(seasons), (len(positions), 4))
    days = positions.astype("datetime64[D]")[:, None]
    months = days.astype("datetime64[M]")
    earlier = months - np.array([3, 6, 9, 12], dtype="timedelta64[M]")
    last_day = (earlier + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    return (days - np.minimum(earlier.astype("datetime64[D]") + (days - months), last_day)).astype(np.int64)
