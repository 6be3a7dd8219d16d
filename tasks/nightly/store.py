"""The versioned Parquet store. A version holds only the values that differ from the version before.

Each version's folder has version.json; `series.parquet`, the extent of every series; `ids.parquet`, the series that it
adds; `static.parquet` and `labels.parquet`, if those changed; and a table of (series, position, value) for each field.
A series keeps its row, and its extent never shrinks, so the tables of versions 1 to N, in order, rebuild version N.
A version that `restores` an earlier one has no values of its own, and those between the two no longer count.
"""

import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from nightcast.data_contracts.digits import Writer
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.labels import Labels
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Note, Reading
from nightcast.data_contracts.settings.reading import Inferred, Source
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
from nightcast.tasks.nightly.disk import FORMAT, numbered, numbers_in, read_record
from nightcast.tasks.nightly.endings import Ending
from nightcast.tasks.storage.atomic import durable_folder

NEVER_SEEN = -(2**62)
RECENT_DAYS = 28
SNAPSHOT_VERSIONS, SNAPSHOT_CELLS = 8, 5_000_000  # With so many to replay, a snapshot is taken.
CHANGES = ("new", "late", "revised", "replaced", "withdrawn", "negative", "new_series")

Columns = Mapping[str, np.ndarray]  # With an entry for each series.


class Version(BaseModel):
    format: int = FORMAT
    number: int
    id: str
    grid: Grid
    aligned: bool  # Whether all series run to one present.
    present: int  # The position after the newest value.
    fields: list[str]  # The target, then "past:NAME" and "future:NAME".
    static_in: int | None  # The version that holds the static covariates.
    labels_in: int | None = None
    ids: tuple[str, ...] = ()  # Those of the labels that are id columns.
    source: dict[str, Any]
    layout: str
    notes: list[str]
    values: int  # How many of the target's are stored.
    counts: bool  # Whether all of them have been whole and not negative.
    arrived: list[int]  # How many series have a value at each of the last steps.
    changes: dict[str, int]  # New, late, revised and withdrawn values, and new series.
    ending: Ending | None = None  # Of the source's files.
    restores: int | None = None

    def reading(self, panel: Panel) -> Reading:
        return Reading(panel, self.layout, [Note(text) for text in self.notes], Source(**self.source))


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


@dataclass(frozen=True)
class Store:
    folder: Path

    def version(self, number: int) -> Version:
        return read_record(numbered(self.folder, number) / "version.json", Version)

    def latest(self) -> Version | None:
        numbers = numbers_in(self.folder)
        return self.version(numbers[-1]) if numbers else None

    def _ancestry(self, number: int) -> Iterator[Version]:
        while number:
            if not (version := self.version(number)).restores:
                yield version
            number = version.restores or number - 1

    def lineage(self, number: int, since: int = 0) -> list[int]:
        """The versions after `since` whose values make up a version, oldest first."""
        return [version.number for version in takewhile(lambda one: one.number > since, self._ancestry(number))][::-1]

    def _last_snapshot(self, number: int) -> tuple[int, Path]:
        """The version of the lineage that has one, or else 0."""
        folders = ((one.number, snapshot.folder_of(self.folder, one.id)) for one in self._ancestry(number))
        return next(((found, folder) for found, folder in folders if folder.exists()), (0, self.folder / "none"))

    def _table(self, number: int, name: str) -> pl.DataFrame:
        with self._intact(path := numbered(self.folder, number) / f"{name}.parquet"):
            return pl.DataFrame(pq.read_table(path, page_checksum_verification=True, partitioning=None))

    @contextmanager
    def _intact(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            raise NightcastError(f"{path} is damaged ({error}); restore it from a backup.") from error

    def series(self, number: int) -> pl.DataFrame:
        """Each series' id and extent, whether it has ever had a value, and where its `latest` in the source was."""
        since, folder = self._last_snapshot(number)
        known = [] if (ids := snapshot.ids_in(folder)) is None else [ids]
        added = [self._table(earlier, "ids") for earlier in self.lineage(number, since if known else 0)]
        table = pl.concat([*known, *added]).hstack(self._table(number, "series"))
        return table if "latest" in table.columns else table.with_columns(latest=pl.lit(None, pl.Int64))

    def changed_cells(self, number: int) -> pl.LazyFrame:
        """The series_id, position and value of each of the target's cells that a version wrote."""
        cells = pl.scan_parquet(numbered(self.folder, number) / "cells-0.parquet", glob=False)
        ids = pl.lit(self.series(number)["series_id"])
        return cells.select(ids.gather("series"), "position", pl.col("value").cast(pl.Float64))

    def _columns(self, number: int | None, name: str) -> dict[str, np.ndarray]:
        return {column.name: column.to_numpy() for column in self._table(number, name)} if number else {}

    def _fill(self, panel: Panel, until: int) -> Writer:
        """Returns the target's writer. Covariates keep only the digits of float32."""
        buffers, zero, writer = fields_of(panel), panel.offsets - panel.starts, Writer(panel.values)
        since, folder = self._last_snapshot(until)
        if (kept := snapshot.Snapshot.open(folder)) and buffers.keys() <= kept.fields.keys():
            kept.fill(panel, self._table(since, "series"), writer)
        else:
            since = 0
        for number in self.lineage(until, since):
            version = self.version(number)
            for index, field in enumerate(version.fields):
                if field in buffers:
                    with self._intact(path := numbered(self.folder, number) / f"cells-{index}.parquet"):
                        file = pq.ParquetFile(path, page_checksum_verification=True)
                        for group in range(file.num_row_groups):
                            series, positions, values = (one.to_numpy() for one in file.read_row_group(group))
                            if field == TARGET:
                                writer.write(zero[series] + positions, values)
                            else:
                                buffers[field][zero[series] + positions] = values
        return writer

    def rebuild(self, number: int) -> Panel:
        """All that the store held at a version."""
        version, series = self.version(number), self.series(number)
        panel = blank_panel(version.grid, series["series_id"].to_numpy(), series, version.fields)
        digits = self._fill(panel, number).digits()
        static, labels = self._columns(version.static_in, "static"), self._columns(version.labels_in, "labels")
        found = Inferred(**version.source.get("inferred") or {})
        return replace(panel, static=static, digits=digits, labels=Labels(labels, found.types, version.ids)).trimmed()

    def restore(self, number: int) -> Version:
        """Add a version that equals an earlier one."""
        facts = {"number": numbers_in(self.folder)[-1] + 1, "id": uuid.uuid4().hex, "restores": number}
        version = self.version(number).model_copy(update=facts | {"changes": dict.fromkeys(CHANGES, 0)})
        with durable_folder(numbered(self.folder, version.number)) as draft:
            shutil.copy(numbered(self.folder, number) / "series.parquet", draft)
            (draft / "version.json").write_text(version.model_dump_json())
        return version

    @contextmanager
    def adding(self, reading: Reading, withdraws: bool = True, ending: Ending | None = None) -> Iterator[Draft]:
        """Yield a draft, which joins the store if the block succeeds.

        What the reading does not reach stays. With `withdraws`, a gap inside one of its series takes a value back.
        """
        last = self.latest()
        if last and last.grid != reading.panel.grid:
            raise NightcastError(
                f"The store holds {last.grid.name} steps such as {last.grid.label(last.present)} "
                f"({last.grid.timezone or 'no time zone'}), and the data's {reading.panel.grid.name} steps do not fall "
                "on them. Mend the data, or give the config a new `name` to start afresh."
            )
        with suppress(_Unchanged), durable_folder(numbered(self.folder, last.number + 1 if last else 1)) as folder:
            draft = self._write(folder, last, reading, withdraws, ending)
            yield draft
            if draft.version is last:
                raise _Unchanged
        since = self.lineage(draft.version.number, self._last_snapshot(draft.version.number)[0])
        cells = sum(self.version(number).changes[kind] for number in since for kind in ("new", "late", "revised"))
        if draft.version is not last and (len(since) >= SNAPSHOT_VERSIONS or cells >= SNAPSHOT_CELLS):
            snapshot.write(self.folder, draft.version.id, draft.panel)

    def _extents(
        self, last: Version | None, new: Panel, aligned: bool, is_log: bool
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
        before = self.series(last.number) if last else tonight.drop("source").clear()
        both = pl.concat([before.drop("latest"), tonight], how="diagonal").group_by("series_id", maintain_order=True)
        merged = both.agg(pl.col("start").min(), pl.col("end", "reach", "seen", "latest", "source").max())
        merged = merged.with_columns(end=pl.lit(present, pl.Int64) if aligned else pl.col("end"))
        return before, merged.with_columns(reach=pl.max_horizontal("end", "reach"))

    def _write(
        self, draft: Path, last: Version | None, reading: Reading, withdraws: bool, ending: Ending | None
    ) -> Draft:
        new, number = reading.panel, last.number + 1 if last else 1
        found = reading.source.inferred or Inferred()
        aligned = (
            last.aligned
            if last
            else (share_a_present(new.grid, new.ends) if found.shared_end is None else found.shared_end)
        )
        before, series = self._extents(last, new, aligned, found.absent == "zero")
        rows = series["source"].arg_sort(nulls_last=True).head(len(new)).to_numpy().astype(np.int64)
        columns = {field.partition("=")[0] for field in fields_of(new)}  # A level may be absent tonight.
        kept = [field for field in (last.fields if last else []) if field.partition("=")[0] in columns]
        fields = list(dict.fromkeys([*kept, *fields_of(new)]))
        panel = blank_panel(new.grid, series["series_id"].to_numpy(), series, fields)
        writer = self._fill(panel, number - 1)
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
            tallies[field] = write_changes(
                changes, draft / f"cells-{index}.parquet", known_until, provisional, was_rounded
            )
        tally, any_changed = tallies[TARGET], any(one["cells"] for one in tallies.values())
        tally["new_series"] = len(series.filter("seen")) - len(before.filter("seen"))

        holders = {"static": last.static_in if last else None, "labels": last.labels_in if last else None}
        merged, tables = {}, dict[str, pl.DataFrame]()
        for name, tonight in {"static": new.static, "labels": new.labels.columns}.items():
            earlier = self._columns(holders[name], name)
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
