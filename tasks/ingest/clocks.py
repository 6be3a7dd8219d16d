"""Time zones, and the hour that a local clock shows twice."""

from collections.abc import Iterator
from dataclasses import replace
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.rows import Passes, Rows, distinct
from nightcast.tasks.ingest.stamps import DAY, HOUR, Stamps

# One zone for each common rule of daylight saving.
RULES = (
    "America/New_York",
    "Europe/Berlin",
    "Europe/London",
    "Europe/Athens",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
)
_COMMON = (*RULES, "America/Chicago", "America/Denver", "America/Los_Angeles", "Asia/Kolkata")


def _times(micros: np.ndarray) -> pl.Series:
    return pl.Series(micros).cast(pl.Datetime("us"))


def wall_clock(instants: np.ndarray, zone: str) -> np.ndarray:
    local = _times(instants).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    return local.dt.replace_time_zone(None).to_physical().to_numpy()


def _instants(wall: np.ndarray, zone: str, lag: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The earlier and later instant of each wall time, and whether it exists. Labels of an hour's end have a `lag`."""
    times = _times(wall - lag)
    early, late = (
        times.dt.replace_time_zone(zone, ambiguous=side, non_existent="null").to_physical() + lag
        for side in ("earliest", "latest")
    )
    return early.fill_null(0).to_numpy(), late.fill_null(0).to_numpy(), early.is_not_null().to_numpy()


def _zone_of_offsets(wall: np.ndarray, instant: np.ndarray, hint: str | None) -> str:
    order = np.argsort(instant)
    changes = run_starts((wall - instant)[order])
    sample = order[np.concatenate([changes, changes - 1])[:2000]]
    offset = int(wall[0] - instant[0])
    fixed = (
        ["UTC" if offset == 0 else f"Etc/GMT{-offset // HOUR:+}"]
        if offset % HOUR == 0 and abs(offset) <= 12 * HOUR
        else []
    )

    def candidates() -> Iterator[str]:
        yield from ([hint] if hint else []) + fixed + list(_COMMON)
        yield from sorted(zone for zone in available_timezones() if zone.startswith(("A", "Eu", "Pa", "In")))

    return next((zone for zone in candidates() if (wall_clock(instant[sample], zone) == wall[sample]).all()), "UTC")


def _repeats(passes: Passes, stamps: Stamps, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that show a `wanted` time again: their numbers, their times, and whether their values differ."""
    parts, numbers, done, direction = [], [], 0, 0
    for rows in passes():
        keep = np.flatnonzero(wanted[rows.time])
        parts.append(rows.where(keep))
        numbers.append(keep + done)
        done += len(rows.time)
    rows, number = Rows.join(parts), np.concatenate(numbers)
    wall = stamps.wall[rows.time]
    order = np.lexsort((wall, rows.series))
    if len(run_starts(rows.series[order], wall[order])) == len(order):
        return number[:0], wall[:0], np.zeros(0, dtype=bool)
    for batch in passes():
        by_series = np.argsort(batch.series, kind="stable")
        direction += np.sign(np.diff(stamps.wall[batch.time[by_series]])).sum()
    order = np.lexsort((number if direction >= 0 else -number, wall, rows.series))
    starts = run_starts(rows.series[order], wall[order])
    sizes = np.diff(starts, append=len(order))
    first, values = starts.repeat(sizes), np.nan_to_num(rows.values[:, order], nan=np.inf)
    differs = (values != values[:, first]).any(axis=0)
    again = differs | ((sizes.repeat(sizes) == 2) & (np.arange(len(order)) != first))
    return number[order][again], wall[order][again], differs[again]


def _weekend_nights(wall: np.ndarray) -> np.ndarray:
    """Times at which the clocks of RULES may go back: from Saturday 23:00 to Sunday 04:00."""
    return (wall - 3 * DAY + HOUR) % (7 * DAY) <= 5 * HOUR


def _guess(wall: np.ndarray, repeated: np.ndarray, differs: np.ndarray, step: int) -> tuple[str, int] | None:
    """The zone and lag under which the clock showed the repeated times twice, and skipped none of the others."""
    telling = distinct(repeated[differs] if differs.any() else repeated)
    for lag in (0, step) if len(telling) else ():
        for zone in RULES:
            early, late, _ = _instants(telling, zone, lag)
            if (early != late).all() and _instants(wall, zone, lag)[2].all():
                return zone, lag
    return None


def localize(
    stamps: Stamps, passes: Passes, zone: str | None, hint: str | None, notes: list[str]
) -> tuple[Stamps, Passes]:
    """Give times their zone and instants. The second showing of an hour gets time codes of its own."""
    if stamps.integer:
        return stamps, passes
    if stamps.instant is not None:
        zone = zone or stamps.zone or _zone_of_offsets(stamps.wall[stamps.known], stamps.instant[stamps.known], hint)
        return replace(stamps, wall=wall_clock(stamps.instant, zone), zone=zone), passes
    wall, zone = distinct(stamps.wall[stamps.known]), zone or hint
    if (len(wall) > 1 and (wall % DAY == wall[0] % DAY).all()) or not (wall % DAY).any():
        return replace(stamps, zone=zone), passes
    step = min(int(np.median(np.diff(wall))) if len(wall) > 1 else HOUR, HOUR)
    if zone is None:
        _, repeated, differs = _repeats(passes, stamps, stamps.known & _weekend_nights(stamps.wall))
        if (rule := _guess(wall, repeated, differs, step)) is None:
            return stamps, passes
        zone, lag = rule
        notes.append(f"The clock keeps daylight saving as in {zone}, which is assumed; `timezone` names another zone.")
    else:
        lag = _lag(stamps, passes, zone, step)
    early, late, _ = _instants(stamps.wall, zone, lag)
    again, _, _ = _repeats(passes, stamps, stamps.known & (early != late))
    if not len(again):
        return replace(stamps, instant=early, zone=zone), passes
    notes.append(f"Kept {len(again):,} readings from hours that the clock showed twice, in the order of their rows.")

    def recoded() -> Iterator[Rows]:
        done = 0
        for rows in passes():
            time = rows.time.copy()
            time[again[(again >= done) & (again < done + len(time))] - done] += len(early)
            done += len(time)
            yield rows._replace(time=time)

    both = Stamps(np.tile(stamps.wall, 2), np.tile(stamps.known, 2), instant=np.concatenate([early, late]), zone=zone)
    return replace(both, day_first=stamps.day_first), recoded


def _lag(stamps: Stamps, passes: Passes, zone: str, step: int) -> int:
    """0 if times label the start of their step, or `step` if the clock's changes show that they label its end."""
    readings = {lag: _instants(stamps.wall, zone, lag) for lag in (0, step)}
    twice = {lag: early != late for lag, (early, late, _) in readings.items()}
    possible = [lag for lag, (_, _, exists) in readings.items() if exists[stamps.known].all()]
    if not possible:
        time = _times(stamps.wall[stamps.known & ~readings[0][2]])[0]
        raise NightcastError(
            f"The time {time} does not exist in {zone}, whose clocks skip it. If the data's clock ignores daylight "
            "saving, set `timezone` to a fixed one, such as UTC or Etc/GMT+5."
        )
    _, repeated, _ = _repeats(passes, stamps, stamps.known & (twice[0] | twice[step]))
    return max(possible, key=lambda lag: np.isin(repeated, stamps.wall[twice[lag]]).sum())
