"""The period to read: `since`, `until`, and times so far from the rest that they must be mistyped."""

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.time.parsed import DAY, ParsedTimes, TimeStyle
from nightcast.tasks.ingest.time.parsing import parse_times
from nightcast.tasks.ingest.time.zones import wall_clock


def refuse_stray_times(parsed: ParsedTimes, used: np.ndarray) -> None:
    """A few times that lie further from the rest than the rest spans are typing mistakes."""
    wall = distinct(parsed.wall[used])
    if len(wall) < 8:
        return
    few = max(len(wall) // 100, 1)
    span = int(wall[-few - 1] - wall[few])
    gaps = np.diff(wall)
    limits = np.full(len(gaps), 100 * span if parsed.integer else max(span, 300 * DAY))
    if not parsed.integer:  # One late time would move the whole forecast, so it needs less to be refused.
        limits[-1] = min(limits[-1], max(300 * DAY, 20 * int(gaps[:-1].max())))
    if len(far := np.flatnonzero(gaps > limits)):
        stray, near, setting = (
            (wall[far[-1] + 1], wall[far[-1]], "until")
            if far[-1] >= few
            else (wall[far[-1]], wall[far[-1] + 1], "since")
        )
        raise NightcastError(
            f"The time {parsed.label(stray)} lies far from the rest, of which the nearest is {parsed.label(near)}. "
            f"Correct it if it is mistyped, or leave it out with `{setting}`."
        )


def bound(text: str, setting: str, parsed: ParsedTimes) -> int:
    """`since` or `until` as a time. A bare date as `until` takes in its whole day."""
    name = "year" if len(text) == 4 and not parsed.integer else "time"
    bound = parse_times(
        pl.DataFrame({name: [text]}), TimeStyle("integer" if parsed.integer else None, hint=parsed.day_first)
    )
    if not bound.known[0] or bound.integer != parsed.integer:
        example = "a whole number, like the data's times" if parsed.integer else "a time such as 2024-01-31"
        raise NightcastError(f"The setting {setting!r} cannot be {text!r}: give {example}.")
    time = int(bound.wall[0])
    if bound.instant is not None and parsed.zone:
        time = int(wall_clock(bound.instant, parsed.zone)[0])
    return time + (DAY - 1 if setting == "until" and not parsed.integer and ":" not in text and time % DAY == 0 else 0)
