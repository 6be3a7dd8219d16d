"""A long log has millions of different times. Their last digits move no row to another step, so they are cut off."""

import polars as pl

from nightcast.data_contracts.grid import named_grid
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.time.parsed import SECOND, ParsedTimes
from nightcast.tasks.ingest.time.spacing import ON_GRID, infer_grid, locate

MIN_ROWS, SAMPLE = 50_000, 2000
MINUTE, TEN_MINUTES = 60, 600
_CLOCK_END = r"(?::\d\d(?:[.,]\d+)?)?(\s*(?i:[ap]m)?)$"


def resolution_for(source: Source) -> int:
    """The seconds to which the times of a log may be cut; 0 if they must stay whole."""
    if not source.adds_up or not source.frequency or source.duplicates or source.time_format:
        return 0
    step = named_grid(source.frequency).seconds
    return next((seconds for seconds in (TEN_MINUTES, MINUTE) if step and step % seconds == 0), 0)


def are_events(sample: ParsedTimes) -> bool:
    """Whether the times of some neighbouring rows fill no grid."""
    if sample.integer or len(set(sample.wall[sample.known])) < SAMPLE / 20:
        return False
    if (grid := infer_grid(sample, sample.known)) is None:
        return True
    positions = set(locate(grid, sample)[0][sample.known])
    return len(positions) < ON_GRID * (max(positions) - min(positions))


def cut_to(seconds: int, times: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([_cut(seconds, column) for column in times])


def _cut(seconds: int, times: pl.Series) -> pl.Series:
    if isinstance(times.dtype, pl.Datetime):
        seconds = min(seconds, 300) if times.dtype.time_zone else seconds  # Some zones lie 45 minutes off the hour.
        size = seconds * SECOND * {"ms": 1, "us": 1000, "ns": 1_000_000}[times.dtype.time_unit] // 1000
        return (times.to_physical() // size * size).cast(times.dtype)
    if times.dtype != pl.String:
        return times
    zeros = "0" if seconds == TEN_MINUTES else ""
    if (times.str.len_bytes() == len("2024-01-31 18:00:00")).all() and times.head(1).str.contains(
        r" \d\d:\d\d:\d\d$"
    ).all():
        return times.str.head(-3 - len(zeros)) + f"{zeros}:00"
    minutes = r"(\d:\d)\d" if zeros else r"(\d:\d\d)"
    return times.str.replace(rf"(^|[ T])(\d?){minutes}{_CLOCK_END}", f"${{1}}${{2}}${{3}}{zeros}${{4}}")
