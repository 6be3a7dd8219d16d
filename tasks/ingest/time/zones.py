"""Time zones, and the hour that a local clock shows twice."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.schemas import in_zone
from nightcast.models.arrays import run_starts
from nightcast.tasks.ingest.arrays import distinct
from nightcast.tasks.ingest.observations import Observations, ObservationStream
from nightcast.tasks.ingest.time.parsed import DAY, HOUR, ParsedTimes

# One zone for each common rule of daylight saving.
DAYLIGHT_SAVING_ZONES = (
    "America/New_York",
    "Europe/Berlin",
    "Europe/London",
    "Europe/Athens",
    "Australia/Sydney",
    "Pacific/Auckland",
    "America/Santiago",
)
MAX_CHANGES = 2000  # The times beside a change of offset that a zone is tried on.
_NAMED_ZONES = {
    "CET/CEST": "Europe/Berlin",
    "MEZ/MESZ": "Europe/Berlin",
    "EET/EEST": "Europe/Athens",
    "WET/WEST": "Europe/Lisbon",
    "GMT/BST": "Europe/London",
    "EST/EDT": "America/New_York",
    "CST/CDT": "America/Chicago",
    "PST/PDT": "America/Los_Angeles",
}
_COMMON = (*DAYLIGHT_SAVING_ZONES, "America/Chicago", "America/Denver", "America/Los_Angeles", "Asia/Kolkata")


def zone_named_in(titles: Sequence[str]) -> str | None:
    """The zone that a header such as "MTU (CET/CEST)" names, with its summer time."""
    return next((zone for title in titles for name, zone in _NAMED_ZONES.items() if name in title.upper()), None)


def _without_skipped(parsed: ParsedTimes, observations: ObservationStream, zone: str) -> ParsedTimes:
    """Some publishers give the hour that the clock skips a row with no value."""
    skipped = parsed.known & ~_instants(parsed.wall, zone, 0)[2]
    if skipped.any() and all(np.isnan(rows.values[:, skipped[rows.time]]).all() for rows in observations()):
        return replace(parsed, known=parsed.known & ~skipped)
    return parsed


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
    sample = order[np.concatenate([changes, changes - 1])[:MAX_CHANGES]]
    offset = int(wall[0] - instant[0])

    def candidates() -> Iterator[str]:
        if hint:
            yield hint
        if offset == 0:
            yield "UTC"
        elif offset % HOUR == 0 and abs(offset) <= 12 * HOUR:
            yield f"Etc/GMT{-offset // HOUR:+}"  # These names have the opposite sign.
        yield from _COMMON
        yield from sorted(zone for zone in available_timezones() if zone.startswith(("A", "Eu", "Pa", "In")))

    return next((zone for zone in candidates() if (wall_clock(instant[sample], zone) == wall[sample]).all()), "UTC")


def _repeated_rows(
    observations: ObservationStream, parsed: ParsedTimes, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that show a `wanted` time again: their numbers, their times, and whether their values differ."""
    parts, numbers, done, direction = [], [], 0, 0
    for rows in observations():
        keep = np.flatnonzero(wanted[rows.time])
        parts.append(rows.where(keep))
        numbers.append(keep + done)
        done += len(rows.time)
    rows, number = Observations.join(parts), np.concatenate(numbers)
    wall = parsed.wall[rows.time]
    order = np.lexsort((wall, rows.series))
    if len(run_starts(rows.series[order], wall[order])) == len(order):
        return number[:0], wall[:0], np.zeros(0, dtype=bool)
    for batch in observations():
        by_series = np.argsort(batch.series, kind="stable")
        direction += np.sign(np.diff(parsed.wall[batch.time[by_series]])).sum()
    order = np.lexsort((number if direction >= 0 else -number, wall, rows.series))
    starts = run_starts(rows.series[order], wall[order])
    sizes = np.diff(starts, append=len(order))
    first, values = starts.repeat(sizes), np.nan_to_num(rows.values[:, order], nan=np.inf)
    differs = (values != values[:, first]).any(axis=0)
    again = differs | ((sizes.repeat(sizes) == 2) & (np.arange(len(order)) != first))
    return number[order][again], wall[order][again], differs[again]


def _weekend_nights(wall: np.ndarray) -> np.ndarray:
    """Times at which the clocks of DAYLIGHT_SAVING_ZONES may go back: from Saturday 23:00 to Sunday 04:00."""
    first_saturday_night = 2 * DAY + 23 * HOUR  # Day 0 was a Thursday.
    return (wall - first_saturday_night) % (7 * DAY) <= 5 * HOUR


def _guess_zone(wall: np.ndarray, repeated: np.ndarray, differs: np.ndarray, step: int) -> tuple[str, int] | None:
    """The zone and lag under which the clock showed the repeated times twice, and skipped none of the others."""
    telling = distinct(repeated[differs] if differs.any() else repeated)
    if not len(telling):
        return None
    for lag in (0, step):
        for zone in DAYLIGHT_SAVING_ZONES:
            early, late, _ = _instants(telling, zone, lag)
            if (early != late).all() and _instants(wall, zone, lag)[2].all():
                return zone, lag
    return None


def localize(
    parsed: ParsedTimes, observations: ObservationStream, zone: str | None, hint: str | None, notes: list[Note]
) -> tuple[ParsedTimes, ObservationStream]:
    """Give times their zone and instants. The second showing of an hour gets time codes of its own."""
    if parsed.integer:
        return parsed, observations
    if parsed.instant is not None:
        zone = zone or parsed.zone or _zone_of_offsets(parsed.wall[parsed.known], parsed.instant[parsed.known], hint)
        return replace(parsed, wall=wall_clock(parsed.instant, zone), zone=zone), observations
    wall, zone = distinct(parsed.wall[parsed.known]), zone or hint
    if (len(wall) > 1 and (wall % DAY == wall[0] % DAY).all()) or not (wall % DAY).any():
        return replace(parsed, zone=zone), observations
    step = min(int(np.median(np.diff(wall))) if len(wall) > 1 else HOUR, HOUR)
    if parsed.events:  # Their order does not show in which of two like hours they fell.
        instant = in_zone(_times(parsed.wall), zone).to_physical().fill_null(0).to_numpy() if zone else None
        return replace(parsed, instant=instant, zone=zone), observations
    if zone is None:
        _, repeated, differs = _repeated_rows(observations, parsed, parsed.known & _weekend_nights(parsed.wall))
        if (rule := _guess_zone(wall, repeated, differs, step)) is None:
            return parsed, observations
        zone, lag = rule
        notes.append(
            Note(f"The clock keeps daylight saving as in {zone}, which is assumed; `timezone` names another zone.")
        )
    else:
        parsed = _without_skipped(parsed, observations, zone)
        lag = _lag(parsed, observations, zone, step)
    early, late, _ = _instants(parsed.wall, zone, lag)
    again, _, _ = _repeated_rows(observations, parsed, parsed.known & (early != late))
    if not len(again):
        return replace(parsed, instant=early, zone=zone), observations
    notes.append(
        Note(f"Kept {len(again):,} readings from hours that the clock showed twice, in the order of their rows.")
    )

    def recoded() -> Iterator[Observations]:
        done = 0
        for rows in observations():
            time = rows.time.copy()
            time[again[(again >= done) & (again < done + len(time))] - done] += len(early)
            done += len(time)
            yield rows._replace(time=time)

    both = ParsedTimes(
        np.tile(parsed.wall, 2), np.tile(parsed.known, 2), instant=np.concatenate([early, late]), zone=zone
    )
    return replace(both, day_first=parsed.day_first, hours_end=parsed.hours_end), recoded


def _lag(parsed: ParsedTimes, observations: ObservationStream, zone: str, step: int) -> int:
    """0 if times label the start of their step, or `step` if the clock's changes show that they label its end."""
    readings = {lag: _instants(parsed.wall, zone, lag) for lag in (0, step)}
    twice = {lag: early != late for lag, (early, late, _) in readings.items()}
    possible = [lag for lag, (_, _, exists) in readings.items() if exists[parsed.known].all()]
    if not possible:
        time = _times(parsed.wall[parsed.known & ~readings[0][2]])[0]
        raise NightcastError(
            f"The time {time} does not exist in {zone}, whose clocks skip it. If the data's clock ignores daylight "
            "saving, set `timezone` to a fixed one, such as UTC or Etc/GMT+5."
        )
    _, repeated, _ = _repeated_rows(observations, parsed, parsed.known & (twice[0] | twice[step]))
    return max(possible, key=lambda lag: np.isin(repeated, parsed.wall[twice[lag]]).sum())
