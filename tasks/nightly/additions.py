"""Lays a reading over the store, as a new version."""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts.digits import Writer
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Inferred
from nightcast.tasks.ingest.values.extents import share_a_present
from nightcast.tasks.nightly import snapshot
from nightcast.tasks.nightly.cells import (
    PROVISIONAL_DAYS,
    TARGET,
    blank_panel,
    differences,
    fields_of,
    last_values,
    write_changes,
    zeros_of_a_log,
)
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.disk import numbered
from nightcast.tasks.nightly.endings import Ending
from nightcast.tasks.nightly.store import CHANGES, Store, Version
from nightcast.tasks.storage.atomic import durable_folder

NEVER_SEEN = -(2**62)
RECENT_DAYS = 28
SNAPSHOT_VERSIONS, SNAPSHOT_CELLS = 8, 5_000_000  # With so many to replay, a snapshot is taken.

Columns = Mapping[str, np.ndarray]  # With an entry for each series.


@dataclass(frozen=True)
class Draft:
    """The store as it would be with a reading laid over it."""

    version: Version
    panel: Panel
    before: pl.DataFrame  # The table of series, as it is.
    after: pl.DataFrame  # And as it would be.
    withdraws: bool


class _Unchanged(Exception):
    """Abandons a draft."""


@contextmanager
def adding(store: Store, reading: Reading, withdraws: bool = True, ending: Ending | None = None) -> Iterator[Draft]:
    """Yield a draft, which joins the store if the block succeeds.

    What the reading does not reach stays. With `withdraws`, a gap inside one of its series takes a value back.
    """
    last = store.latest()
    if last and last.grid != reading.panel.grid:
        raise NightcastError(
            f"The store holds {last.grid.name} steps such as {last.grid.label(last.present)} "
            f"({last.grid.timezone or 'no time zone'}), and the data's {reading.panel.grid.name} steps do not fall "
            "on them. Mend the data, or give the config a new `name` to start afresh."
        )
    with suppress(_Unchanged), durable_folder(numbered(store.folder, last.number + 1 if last else 1)) as folder:
        draft = _write(store, folder, last, reading, withdraws, ending)
        yield draft
        if draft.version is last:
            raise _Unchanged
    if draft.version is not last and _is_slow_to_rebuild(store, draft.version.number):
        snapshot.write(store.folder, draft.version.id, draft.panel)


def _is_slow_to_rebuild(store: Store, number: int) -> bool:
    since = [store.version(one) for one in store.lineage(number, store.last_snapshot(number))]
    cells = sum(version.changes[kind] for version in since for kind in ("new", "late", "revised"))
    return len(since) >= SNAPSHOT_VERSIONS or cells >= SNAPSHOT_CELLS


def _extents(
    store: Store, last: Version | None, new: Panel, aligned: bool, is_log: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The series so far, and with those of `new`. `source` is a series' row in `new`."""
    ends = last_values(new)
    seen = ends > new.starts
    present = int(ends[seen].max(initial=last.present if last else NEVER_SEEN))
    starts = np.minimum(new.starts, present)
    reaches = np.where(new.spans > 0, new.starts + new.spans, starts) if new.future else starts
    ids = pl.Series(new.ids.tolist(), dtype=pl.String)
    columns = {"series_id": ids, "start": starts, "end": np.minimum(ends, present), "reach": reaches, "seen": seen}
    columns["latest"] = last_values(new, zeros_count=False) if is_log else ends
    tonight = pl.DataFrame(columns).with_columns(source=pl.int_range(pl.len()))
    before = store.series(last.number) if last else tonight.drop("source").clear()
    both = pl.concat([before.drop("latest"), tonight], how="diagonal").group_by("series_id", maintain_order=True)
    merged = both.agg(pl.col("start").min(), pl.col("end", "reach", "seen", "latest", "source").max())
    merged = merged.with_columns(end=pl.lit(present, pl.Int64) if aligned else pl.col("end"))
    return before, merged.with_columns(reach=pl.max_horizontal("end", "reach"))


def _write(
    store: Store, draft: Path, last: Version | None, reading: Reading, withdraws: bool, ending: Ending | None
) -> Draft:
    new, number = reading.panel, last.number + 1 if last else 1
    found = reading.source.inferred or Inferred()
    aligned = (
        last.aligned
        if last
        else (share_a_present(new.grid, new.ends) if found.shared_end is None else found.shared_end)
    )
    before, series = _extents(store, last, new, aligned, found.absent == "zero")
    rows = series["source"].arg_sort(nulls_last=True).head(len(new)).to_numpy().astype(np.int64)
    columns = {field.partition("=")[0] for field in fields_of(new)}  # A level may be absent tonight.
    kept = [field for field in (last.fields if last else []) if field.partition("=")[0] in columns]
    fields = list(dict.fromkeys([*kept, *fields_of(new)]))
    panel = blank_panel(new.grid, series["series_id"].to_numpy(), series, fields)
    writer = store.fill(panel, number - 1)
    panel = replace(panel, digits=writer.digits())

    known_until = np.full(len(series), NEVER_SEEN)
    known_until[: len(before)] = np.where(before["seen"], before["end"], NEVER_SEEN)
    tallies, provisional = {}, steps_in(new.grid, PROVISIONAL_DAYS)
    for index, field in enumerate(fields):
        own = writer if field == TARGET else Writer(fields_of(panel)[field])
        changes = differences(new, panel, own, rows, field, withdraws) if field in fields_of(new) else iter(())
        if field == TARGET and last and found.absent == "zero" and new.lengths.any():
            changes = chain(changes, zeros_of_a_log(new, panel, writer, rows))
        was_rounded = last is not None and last.format == 1
        tallies[field] = write_changes(changes, draft / f"cells-{index}.parquet", known_until, provisional, was_rounded)
    tally, any_changed = tallies[TARGET], any(one["cells"] for one in tallies.values())
    tally["new_series"] = len(series.filter("seen")) - len(before.filter("seen"))

    holders = {"static": last.static_in if last else None, "labels": last.labels_in if last else None}
    merged, tables = {}, dict[str, pl.DataFrame]()
    for name, tonight in {"static": new.static, "labels": new.labels.columns}.items():
        earlier = store.columns(holders[name], name)
        merged[name] = _merged(earlier, tonight, rows, len(series))
        if not (table := _as_table(merged[name])).equals(_as_table(earlier)):
            any_changed |= name == "static" or bool(earlier)  # A store of format 1 gains labels with its next data.
            holders[name] = number if tonight else None
            tables |= {name: table} if tonight else {}
    labels, series = replace(new.labels, columns=merged["labels"]), series.drop("source")
    panel = replace(panel, static=merged["static"], labels=labels, digits=writer.digits())
    if last and not any_changed and fields == last.fields and len(series) == len(before):
        return Draft(last, panel.trimmed(), before, series, withdraws)

    tables |= {"ids": series.select("series_id")[len(before) :], "series": series.drop("series_id")}
    for name, frame in tables.items():
        pq.write_table(frame.to_arrow(), draft / f"{name}.parquet", compression="zstd", write_page_checksum=True)
    recent = panel.blocks(min(steps_in(new.grid, RECENT_DAYS, RECENT_DAYS), int(panel.lengths.max())))
    version = Version(
        number=number,
        id=uuid.uuid4().hex,
        grid=new.grid,
        aligned=aligned,
        present=int(panel.ends.max()),
        fields=fields,
        static_in=holders["static"],
        labels_in=holders["labels"],
        ids=new.labels.ids,
        source=reading.source.model_dump(mode="json", exclude_unset=True, exclude={"until", "expectations"}),
        layout=reading.layout,
        notes=[note.text for note in reading.notes],
        values=(last.values if last else 0) + tally["new"] + tally["late"] - tally["withdrawn"],
        counts=(last is None or last.counts) and not (tally["negative"] or tally["fractions"]),
        arrived=np.sum([(~np.isnan(block)).sum(axis=0) for _, block in recent], axis=0).tolist(),
        changes={kind: tally[kind] for kind in CHANGES},
        ending=ending,
    )
    (draft / "version.json").write_text(version.model_dump_json())
    return Draft(version, panel.trimmed(), before, series, withdraws)


def _merged(earlier: Columns, new: Columns, rows: np.ndarray, count: int) -> Columns:
    """Tonight's columns for all `count` series. One that is absent tonight keeps its earlier values."""
    merged = {}
    for name, column in new.items():
        merged[name] = np.full(count, None if column.dtype == object else np.nan, dtype=column.dtype)
        if name in earlier and earlier[name].dtype == column.dtype:
            merged[name][: len(earlier[name])] = earlier[name]
        merged[name][rows] = column
    return merged


def _as_table(columns: Columns) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(name, one.tolist(), pl.String if one.dtype == object else pl.Float32)
            for name, one in columns.items()
        ]
    )
