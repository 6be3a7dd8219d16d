"""The times that a table's cells stand for."""

from dataclasses import dataclass

import numpy as np
import polars as pl

SECOND = 1_000_000
HOUR, DAY = 3600 * SECOND, 86_400 * SECOND
CLOCK_NOISE = SECOND // 200  # A time this near a whole second is taken for it.


@dataclass(frozen=True)
class ParsedTimes:
    """A time per cell, in microseconds on the wall clock, or as given if `integer`."""

    wall: np.ndarray
    known: np.ndarray
    integer: bool = False
    instant: np.ndarray | None = None  # In UTC, if the cells say how their clock relates to it.
    zone: str | None = None
    day_first: bool | None = None
    counted: str | None = None  # What plain numbers were taken to count.
    events: bool = False  # They are a log's, and have been cut to the minute or so.
    hours_end: bool = False  # The hours run from 1 to 24, so each is named for its end.

    def label(self, wall: int) -> str:
        text = str(wall) if self.integer else str(np.datetime64(int(wall) // SECOND, "s"))
        return text.replace("T", " ").removesuffix(" 00:00:00")


@dataclass(frozen=True)
class TimeStyle:
    """What the user, or else an earlier reading, says of how times are written."""

    pattern: str | None = None
    day_first: bool | None = None
    hint: bool | None = None  # Whether earlier data gave the day first.
    saved: bool = False  # The cells come from a file that a spreadsheet may have saved.


def from_datetimes(times: pl.Series) -> ParsedTimes:
    known, zone = times.is_not_null().to_numpy(), getattr(times.dtype, "time_zone", None)
    times = times.cast(pl.Datetime("us", zone))

    def micros(column: pl.Series) -> np.ndarray:
        values = column.to_physical().fill_null(0).to_numpy()
        nearest = (values + SECOND // 2) // SECOND * SECOND  # Spreadsheets store times as inexact fractions of a day.
        return np.where(np.abs(values - nearest) <= CLOCK_NOISE, nearest, values)

    if zone:
        return ParsedTimes(micros(times.dt.replace_time_zone(None)), known, instant=micros(times), zone=zone)
    return ParsedTimes(micros(times), known)


def run_to_24(clock: pl.Series) -> bool:
    """Whether times of day, in microseconds, have 24:00 and never 00:00."""
    return bool((clock == DAY).any() and not (clock == 0).any())


def dates_of(year: pl.Series, month: pl.Series, day: pl.Series) -> pl.Series:
    text = year.cast(pl.String).str.zfill(4) + "-" + month.cast(pl.String) + "-" + day.cast(pl.String)
    return text.str.to_date("%Y-%m-%d", strict=False).cast(pl.Datetime("us"))
