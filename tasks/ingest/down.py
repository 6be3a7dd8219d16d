"""Tables with a row per time."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError, counted, listed
from nightcast.data_contracts.panel import check_size
from nightcast.tasks.ingest.gathering import Gathering
from nightcast.tasks.ingest.numbers import is_blank
from nightcast.tasks.ingest.placing import Placed
from nightcast.tasks.ingest.rows import Codes, Rows, Spool
from nightcast.tasks.ingest.stamps import Stamps
from nightcast.tasks.ingest.table import Table, as_text

_SUMMARY = r"(?i)^\s*((grand |sub)?totals?|sum|average|mean|합계|총계|평균)\b"


def read_down(
    found: Gathering,
    tables: Sequence[Table],
    time: list[str],
    numbers: list[str],
    categories: list[str],
    targets: int,
    future: Sequence[str] = (),
) -> Placed:
    """The columns of the result are `numbers`, targets first, then `categories`."""
    times, levels, cells = Codes(), {name: Codes() for name in categories}, 0
    with Spool() as spool:
        for table in tables:
            for name in set(time) - set(table.head.columns):
                raise NightcastError(f"{table.name} lacks the time column {name!r} that the other files have.")
            style = found.numbers(table)
            for batch in found.batches(table, [*found.labelled, *time, *categories], numbers):
                check_size(cells := cells + batch.height * len(numbers))
                values = style.matrix(batch[numbers]) if numbers else np.empty((0, batch.height), np.float32)
                if categories:
                    values = np.vstack([values, *(_level_codes(found, levels[n], batch[n]) for n in categories)])
                spool.add(Rows(found.encode(batch), times.encode(batch[time]), values))
        if not times.distinct.height:
            raise NightcastError(f"{tables[0].name} has no rows of data.")
        found.levels = {name: codes.distinct.to_series().to_list() for name, codes in levels.items()}
        key, nameless = found.name_keys(tables)
        stamps = found.stamps(times.distinct, tables[0])
        _refuse_unplaced(found, spool, times.distinct, stamps, nameless, tables[0].name)

        def passes() -> Iterator[Rows]:
            for rows in spool():
                rows = rows.where(~nameless[rows.series]) if nameless.any() else rows
                yield rows._replace(series=key.take(rows.series))

        names = [*numbers, *categories]
        return found.place(*found.timeline(stamps, passes), names, targets, np.isin(names, future))


def _level_codes(found: Gathering, codes: Codes, column: pl.Series) -> np.ndarray:
    text = as_text(column).str.strip_chars()
    numbered, levels = codes.encode(text.to_frame()), codes.distinct.to_series()
    blank = is_blank(levels, found.source.missing) & levels.str.to_lowercase().ne_missing("none")
    return np.where(blank.to_numpy()[numbered], np.nan, numbered).astype(np.float32)


def _refuse_unplaced(
    found: Gathering, spool: Spool, cells: pl.DataFrame, stamps: Stamps, nameless: np.ndarray, where: str
) -> None:
    """A value needs a time and a series. Only empty rows, notes and totals may go without."""
    if stamps.known.all() and not nameless.any():
        return
    text = cells.select(pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)).to_series()
    total = text.str.contains(_SUMMARY).to_numpy() & ~stamps.known
    total_row = np.zeros(len(nameless), dtype=bool)
    for name in found.ids:
        total_row |= as_text(found.labels.distinct[name]).str.contains(_SUMMARY).fill_null(False).to_numpy()
    totals = 0
    for rows in spool():
        rows = rows.where(~stamps.known[rows.time] | nameless[rows.series])
        rows = rows.where(~np.isnan(rows.values).all(axis=0))
        summary = total[rows.time] | (total_row[rows.series] & ~stamps.known[rows.time])
        totals += int(summary.sum())
        for time in rows.time[~summary][:1].tolist():
            if stamps.known[time]:
                raise NightcastError(
                    f"A row of {where} at {text[time]} has no {listed(found.ids)}; fill it in, or delete the row."
                )
            problem = (
                f"holds {text[time]!r}, which is not a time"
                if text[time].strip()
                else "is empty in a row that has values"
            )
            raise NightcastError(
                f"The time column {listed(cells.columns)} of {where} {problem}. "
                "Correct it, or set `time` or `time_format`."
            )
    if not stamps.known.any():
        raise NightcastError(f"{where} has no rows of data.")
    found.notes += [f"Left out {counted(totals, 'row')} of totals."] * bool(totals)
