"""The versioned Parquet store. A version holds only the values that differ from the version before.

Each version's folder has version.json; `series.parquet`, the extent of every series; `ids.parquet`, the series that it
adds; `static.parquet` and `labels.parquet`, if those changed; and a table of (series, position, value) for each field.
A series keeps its row, and its extent never shrinks, so the tables of versions 1 to N, in order, rebuild version N.
A version that `restores` an earlier one has no values of its own, and those between the two no longer count.
"""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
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
from nightcast.tasks.nightly import snapshot
from nightcast.tasks.nightly.cells import (
    TARGET,
    blank_panel,
    fields_of,
)
from nightcast.tasks.nightly.disk import FORMAT, numbered, numbers_in, read_record
from nightcast.tasks.nightly.endings import Ending
from nightcast.tasks.storage.atomic import durable_folder
from nightcast.tasks.storage.tables import scan

CHANGES = ("new", "late", "revised", "replaced", "withdrawn", "negative", "new_series")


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

    def _snapshot_folder(self, number: int) -> Path:
        return snapshot.folder_of(self.folder, self.version(number).id)

    def last_snapshot(self, number: int) -> int:
        """The version of the lineage that has one, or else 0."""
        kept = (one for one in self._ancestry(number) if snapshot.folder_of(self.folder, one.id).exists())
        return next((version.number for version in kept), 0)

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
        since = self.last_snapshot(number)
        known = [ids] if since and (ids := snapshot.ids_in(self._snapshot_folder(since))) is not None else []
        added = [self._table(earlier, "ids") for earlier in self.lineage(number, since if known else 0)]
        table = pl.concat([*known, *added]).hstack(self._table(number, "series"))
        return table if "latest" in table.columns else table.with_columns(latest=pl.lit(None, pl.Int64))

    def changed_cells(self, number: int) -> pl.LazyFrame:
        """The series_id, position and value of each of the target's cells that a version wrote."""
        cells = scan(numbered(self.folder, number) / "cells-0.parquet")
        ids = pl.lit(self.series(number)["series_id"])
        return cells.select(ids.gather("series"), "position", pl.col("value").cast(pl.Float64))

    def columns(self, number: int | None, name: str) -> dict[str, np.ndarray]:
        return {column.name: column.to_numpy() for column in self._table(number, name)} if number else {}

    def fill(self, panel: Panel, until: int) -> Writer:
        """Put a version's values into a blank panel, and return the target's writer.

        Covariates keep only the digits of float32.
        """
        buffers, zero, writer = fields_of(panel), panel.offsets - panel.starts, Writer(panel.values)
        since = self.last_snapshot(until)
        kept = snapshot.Snapshot.open(self._snapshot_folder(since)) if since else None
        if kept and buffers.keys() <= kept.fields.keys():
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
        digits = self.fill(panel, number).digits()
        static, labels = self.columns(version.static_in, "static"), self.columns(version.labels_in, "labels")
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
