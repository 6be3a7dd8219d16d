"""The period to read: `since`, `until`, and times so far from the rest that they must be mistyped."""

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.schemas import in_zone
from nightcast.data_contracts.settings.reading import Inferred, Source
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.date_text import lengths_of
from nightcast.tasks.ingest.time.parsed import DAY, ParsedTimes, TimeStyle
from nightcast.tasks.ingest.time.parsing import parse_times
from nightcast.tasks.ingest.time.zones import wall_clock

MIN_TIMES = 8  # Fewer show no usual span.
STRAY_SHARE = 100  # Up to one time in so many may be a stray.
WRONG_YEAR = 300 * DAY  # The least gap that a mistyped year makes.
STRAY_SPANS = 100  # How many spans away a stray lies, if times are whole numbers.
STRAY_GAPS = 20  # How many of the longest other gaps away a last time must lie.


def _refuse_stray_times(parsed: ParsedTimes, used: np.ndarray) -> None:
    """A few times that lie further from the rest than the rest spans are typing mistakes."""
    wall = distinct(parsed.wall[used])
    if len(wall) < MIN_TIMES:
        return
    few = max(len(wall) // STRAY_SHARE, 1)
    span = int(wall[-few - 1] - wall[few])
    gaps = np.diff(wall)
    limits = np.full(len(gaps), STRAY_SPANS * span if parsed.integer else max(span, WRONG_YEAR))
    if not parsed.integer:  # One late time would move the whole forecast, so it needs less to be refused.
        limits[-1] = min(limits[-1], max(WRONG_YEAR, STRAY_GAPS * int(gaps[:-1].max())))
    if len(far := np.flatnonzero(gaps > limits)):
        before, after = wall[far[-1]], wall[far[-1] + 1]
        if far[-1] >= few:
            stray, near, setting = after, before, "until"
        else:
            stray, near, setting = before, after, "since"
        raise NightcastError(
            f"The time {parsed.label(stray)} lies far from the rest, of which the nearest is {parsed.label(near)}. "
            f"Correct it if it is mistyped, or leave it out with `{setting}`."
        )


def period_ends(text: pl.Series, setting: str, style: TimeStyle, zone: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The first and last moments of the times in a setting. A bare day, month or year is the whole of it."""
    integer = style.pattern == "integer"
    name = "year" if (text.str.len_chars() == 4).all() and not integer else "time"
    parsed = parse_times(text.alias(name).to_frame(), style)
    if not parsed.known.all() or parsed.integer != integer:
        example = "a whole number, like the data's times" if integer else "a time such as 2024-01-31"
        raise NightcastError(f"The setting {setting!r} cannot be {text[int(parsed.known.argmin())]!r}: give {example}.")
    times = wall_clock(parsed.instant, zone) if parsed.instant is not None and zone else parsed.wall
    if integer:
        return times, times
    ends = pl.Series(times).cast(pl.Datetime("us")).dt.offset_by(lengths_of(text)).to_physical().to_numpy()
    return times, np.where(text.str.contains(":").to_numpy() | (times % DAY > 0), times, ends - 1)


def positions_of(grid: Grid, text: pl.Series, setting: str, source: Source, is_end: bool) -> np.ndarray:
    """The first step that each of a setting's times touches, or the one after its last."""
    pattern, earlier = "integer" if grid.unit == "integer" else None, source.inferred or Inferred()
    style = TimeStyle(pattern, source.day_first, earlier.day_first)
    wall = period_ends(text, setting, style, grid.timezone)[is_end]
    if grid.unit == "second" and grid.timezone:
        wall = in_zone(pl.Series(wall).cast(pl.Datetime("us")), grid.timezone).to_physical().to_numpy()
    return grid.positions(wall if grid.unit == "integer" else wall.astype("datetime64[us]")) + is_end


def bound(source: Source, setting: str, parsed: ParsedTimes) -> int:
    """`since` or `until` as a time."""
    style = TimeStyle("integer" if parsed.integer else None, source.day_first, parsed.day_first)
    return int(period_ends(pl.Series([getattr(source, setting)]), setting, style, parsed.zone)[setting == "until"][0])


def period_of(parsed: ParsedTimes, source: Source) -> tuple[np.ndarray, np.ndarray]:
    """Which times lie from `since` to `until`, and which after `until`."""
    later = np.zeros_like(parsed.known)
    if source.until:
        later = parsed.known & (parsed.wall > bound(source, "until", parsed))
    wanted = parsed.known & ~later
    if source.since:
        wanted &= parsed.wall >= bound(source, "since", parsed)
    if not wanted.any():
        known = parsed.wall[parsed.known]
        first, last = parsed.label(known.min()), parsed.label(known.max())
        raise NightcastError(f"`since` and `until` leave none of the data, which runs from {first} to {last}.")
    _refuse_stray_times(parsed, wanted)
    return wanted, later
