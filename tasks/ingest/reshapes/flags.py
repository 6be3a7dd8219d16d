"""Applies quality flags: a value whose flag is not among the good ones is missing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.schemas import as_text
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.column_names import match, require
from nightcast.tasks.ingest.table import Table


def _is_good(flags: pl.Series, good: Sequence[str]) -> pl.Series:
    text = as_text(flags).str.strip_chars().str.to_lowercase().fill_null("")
    return text.is_in(["", *(word.strip().lower() for word in good)])


def without_flagged(table: Table, source: Source) -> Table:
    """The flags are taken out of the table. Newer data that has none is read as it is."""
    columns = table.head.columns
    if not source.flag or (source.inferred and not any(match(name, columns) for name in source.flag)):
        return table
    flags = [require(name, columns, "flag", table.name) for name in source.flag]
    if len(flags) not in (1, len(source.target)):
        raise NightcastError("Give `flag` one column for all targets, or one for each `target`, in their order.")
    flag_of = {match(name, columns): flags[index % len(flags)] for index, name in enumerate(source.target)}
    covariates = {match(name, columns) for name in (*source.past, *source.future)}
    counts_rows = source.aggregate == "count" and not source.target

    def batches(labels: Sequence[str], numbers: Sequence[str]) -> Iterator[pl.DataFrame]:
        judged = flag_of or {name: flags[0] for name in numbers if name not in covariates}
        for batch in table.batches([*labels, *dict.fromkeys(flags)], numbers):
            if counts_rows:
                yield batch.filter(_is_good(batch[flags[0]], source.good)).drop(flags)
                continue
            kept = {
                name: pl.when(_is_good(batch[judged[name]], source.good)).then(name)
                for name in numbers
                if name in judged
            }
            yield batch.with_columns(**kept).drop(flags)

    found = sorted(
        {flag for name in flags for flag in as_text(table.head[name]).filter(~_is_good(table.head[name], source.good))}
    )
    which = f"with a flag that is not `good`{f', such as {found[0]!r},' if found else ''}"
    note = Note(f"Rows {which} are not counted." if counts_rows else f"Values {which} are missing.")
    return replace(table, head=table.head.drop(flags), batches=batches, notes=(*table.notes, note))
