"""Tables with a row per time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, counted, listed
from nightcast.data_contracts.panel import check_size
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.schemas import as_text
from nightcast.tasks.ingest.layouts.named_columns import COUNT
from nightcast.tasks.ingest.layouts.scan import TableScan
from nightcast.tasks.ingest.observations import Observations, Spool
from nightcast.tasks.ingest.table import Table
from nightcast.tasks.ingest.time import events
from nightcast.tasks.ingest.time.parsed import ParsedTimes, TimeStyle
from nightcast.tasks.ingest.time.parsing import parse_times
from nightcast.tasks.ingest.time.zones import zone_named_in
from nightcast.tasks.ingest.values.codes import Codes
from nightcast.tasks.ingest.values.gridded import GriddedValues
from nightcast.tasks.ingest.values.numbers import is_blank

MANY_TIMES = 400_000
_SUMMARY = r"(?i)^\s*((grand |sub)?totals?|sum|average|mean|합계|총계|평균)\b"


def read_row_per_time(
    scan: TableScan,
    tables: Sequence[Table],
    time: list[str],
    numbers: list[str],
    categories: list[str],
    targets: int,
    future: Sequence[str] = (),
) -> GriddedValues:
    """The columns of the result are `numbers`, targets first, then `categories`."""
    times, levels, cells = Codes(), {name: Codes() for name in categories}, 0
    counts = int(numbers[:1] == [COUNT] and scan.source.aggregate == "count")
    names, numbers = [*numbers, *categories], numbers[counts:]
    resolution: int | None = None
    with Spool() as spool:
        for table in tables:
            if absent := [name for name in time if name not in table.columns]:
                raise NightcastError(f"{table.name} lacks the time column {absent[0]!r} that the other files have.")
            parser = scan.numbers(table)
            for batch in scan.batches(table, [*scan.labelled, *time, *categories], numbers):
                cells += batch.height * len(names)
                check_size(cells)
                values = parser.matrix(batch[numbers]) if numbers else np.empty((0, batch.height), np.float32)
                if counts or categories:
                    ones = np.ones((counts, batch.height), np.float32)
                    values = np.vstack([ones, values, *(_level_codes(scan, levels[n], batch[n]) for n in categories)])
                if resolution is None:
                    resolution = _resolution(scan, batch[time])
                    times.most = 0 if resolution else MANY_TIMES
                moments = times.encode(events.cut_to(resolution, batch[time]) if resolution else batch[time])
                spool.add(Observations(scan.encode(batch), moments, values))
        if not times.distinct.height:
            raise NightcastError(f"{tables[0].name} has no rows of data.")
        scan.levels = {name: codes.distinct.to_series().to_list() for name, codes in levels.items()}
        key, nameless = scan.name_keys(tables)
        parsed = replace(scan.parse_times(times.distinct, tables[0]), events=bool(resolution))
        _refuse_unplaced(scan, spool, times.distinct, parsed, nameless, tables[0].name, bool(counts))
        scan.zone = zone_named_in(time)

        def observations() -> Iterator[Observations]:
            for rows in spool():
                if nameless.any():
                    rows = rows.where(~nameless[rows.series])
                yield rows._replace(series=key.take(rows.series))

        return scan.put_on_grid(*scan.timeline(parsed, observations), names, targets, np.isin(names, future))


def _resolution(scan: TableScan, times: pl.DataFrame) -> int:
    """To which the times are cut, as the first batch shows."""
    if times.height < events.MIN_ROWS or not (seconds := events.resolution_for(scan.source)):
        return 0
    with suppress(NightcastError):  # What a few times leave open, such as the order of day and month, is of no matter.
        sample = parse_times(times.head(events.SAMPLE), TimeStyle(hint=True))
        return seconds * events.are_events(sample)
    return 0


def _level_codes(scan: TableScan, codes: Codes, column: pl.Series) -> np.ndarray:
    text = as_text(column).str.strip_chars()
    numbered, levels = codes.encode(text.to_frame()), codes.distinct.to_series()
    blank = is_blank(levels, scan.source.missing) & levels.str.to_lowercase().ne_missing("none")
    return np.where(blank.to_numpy()[numbered], np.nan, numbered).astype(np.float32)


def _refuse_unplaced(
    scan: TableScan,
    spool: Spool,
    cells: pl.DataFrame,
    parsed: ParsedTimes,
    nameless: np.ndarray,
    where: str,
    counts: bool,
) -> None:
    """A value needs a time and a series. Only empty rows, notes and totals may go without."""
    if parsed.known.all() and not nameless.any():
        return
    text = cells.select(pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)).to_series()
    total = text.str.contains(_SUMMARY).to_numpy() & ~parsed.known
    total_row = np.zeros(len(nameless), dtype=bool)
    for name in scan.ids:
        total_row |= as_text(scan.labels.distinct[name]).str.contains(_SUMMARY).fill_null(False).to_numpy()
    totals, has_no_time = 0, (text.str.strip_chars() == "").to_numpy()
    for rows in spool():
        rows = rows.where(~parsed.known[rows.time] | nameless[rows.series])
        is_empty = has_no_time[rows.time] & (nameless[rows.series] | (not scan.ids))
        rows = rows.where(~(is_empty if counts else np.isnan(rows.values).all(axis=0)))
        summary = total[rows.time] | (total_row[rows.series] & ~parsed.known[rows.time])
        totals += int(summary.sum())
        if summary.all():
            continue
        time = int(rows.time[~summary][0])
        if parsed.known[time]:
            raise NightcastError(
                f"A row of {where} at {text[time]} has no {listed(scan.ids)}; fill it in, or delete the row."
            )
        problem = "is empty in a row that has values"
        if text[time].strip():
            problem = f"holds {text[time]!r}, which is not a time"
        raise NightcastError(
            f"The time column {listed(cells.columns)} of {where} {problem}. Correct it, or set `time` or `time_format`."
        )
    if not parsed.known.any():
        raise NightcastError(f"{where} has no rows of data.")
    if totals:
        scan.notes.append(Note(f"Left out {counted(totals, 'row')} of totals."))
