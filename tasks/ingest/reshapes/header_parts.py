"""Headers that count a part of the time: months, days, hours, or the clock times of a day."""

import re
from collections.abc import Sequence

import numpy as np

from nightcast.tasks.ingest.column_names import plain

MINUTES = 24 * 60
MIN_CLOCK_COLUMNS = 4
STEPS_IN_A_DAY = (24, 48, 96)
_CLOCK = re.compile(r"(\d\d?)(?:[:h.](\d\d)(?::00)?)? ?(?:([ap])\.?m\.?)?")
_NUMBERED = re.compile(r"(\D{0,16}?)(\d\d?)(\D{0,2})")
_HOUR_WORDS = re.compile(r"(h|he|hr|hour|hour ending|hh|p|period|sp|v|t|kwh|)|.*(시|時|uhr)")

Across = dict[str, int]  # The value of the part, for each column that has one.


def numbered_headers(names: Sequence[str]) -> tuple[Across, str]:
    """The largest family of headers that differ only by a number, and what they have besides."""
    families: dict[str, Across] = {}
    for name in names:
        if found := _NUMBERED.fullmatch(plain(name).removesuffix(".0")):
            families.setdefault((found[1] + found[3]).strip(" .-#"), {})[name] = int(found[2])
    word = max(families, key=lambda word: len(families[word]), default="")
    return families.get(word, {}), word


def counts(across: Across, firsts: Sequence[int], lengths: Sequence[int]) -> bool:
    numbers = list(across.values())
    return len(numbers) in lengths and numbers[0] in firsts and set(np.diff(numbers)) == {1}


def _minutes(name: str) -> int | None:
    """Of a clock time, or of the start of an interval."""
    text = re.sub(r"^(1899-12-3[01]|1900-01-01|1970-01-01) ", "", plain(name))
    start, *end = re.split(r" ?(?:[-–~]|to) ?", text)
    found = _CLOCK.fullmatch(start)
    if not found or not (":" in start or "h" in start or found[3] or end) or not all(map(_CLOCK.fullmatch, end)):
        return None
    if end and not found[3] and (last := _CLOCK.fullmatch(end[0])) and last[3]:  # As in "11:00-12:00 PM".
        stop, length = (_minutes(end[0]) or MINUTES), (_minutes(end[0]) or 0) - 60 * int(found[1]) - int(found[2] or 0)
        return stop - (length % (MINUTES // 2) or MINUTES // 2)
    hour = int(found[1]) % 12 + 12 * (found[3] == "p") if found[3] else int(found[1])
    return 60 * hour + int(found[2] or 0) if hour <= 24 else None


def clock_times(names: Sequence[str]) -> Across:
    """The minute at which each column's step starts. A day that runs to 24:00, or from 1, is labelled by its ends."""
    across = {name: minute for name in names if (minute := _minutes(name)) is not None}
    decimals = {
        name: round(60 * float(name.replace(",", "."))) for name in names if re.fullmatch(r"\d\d?([.,]\d+)?", name)
    }
    numbered, word = numbered_headers(names)
    if len(across) < MIN_CLOCK_COLUMNS:
        steps = set(np.diff(list(decimals.values())))
        if len(steps) == 1 and 0 < min(steps) < 60 and min(steps) * len(decimals) == MINUTES:
            across = decimals
        elif _HOUR_WORDS.fullmatch(word) and counts(numbered, (0, 1), STEPS_IN_A_DAY):
            across = {name: number * MINUTES // len(numbered) for name, number in numbered.items()}
        else:
            return {}
    minutes = list(across.values())
    if minutes[-1] == 0:
        minutes[-1] = MINUTES
    if (np.diff(minutes) <= 0).any():  # A day that starts at 06:00 runs on into the next.
        minutes = (minutes + MINUTES * np.cumsum(np.diff(minutes, prepend=0) < 0)).tolist()
        return (
            dict(zip(across, minutes, strict=True))
            if (np.diff(minutes) > 0).all() and np.ptp(minutes) < MINUTES
            else {}
        )
    step = minutes[1] - minutes[0]
    are_ends = minutes[-1] == MINUTES and minutes[0] == step
    return {name: minute - step * are_ends for name, minute in zip(across, minutes, strict=True)}
