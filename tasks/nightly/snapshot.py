"""A copy of all that a store held at one version, so that a night need not replay every version before it.

It holds nothing that the versions do not. One that is absent, damaged or of another store's version is passed over.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts import buffers
from nightcast.data_contracts.digits import Digits, Writer
from nightcast.data_contracts.panel import Panel
from nightcast.tasks.nightly.cells import TARGET, fields_of
from nightcast.tasks.storage.atomic import atomic, remove
from nightcast.tasks.storage.digests import files_digest

PREFIX = "snapshot-"
IDS, DIGEST = "ids.parquet", "digest"


def folder_of(store: Path, version: str) -> Path:
    return store / f"{PREFIX}{version}"


def _digest(folder: Path) -> str:
    return files_digest(sorted(path for path in folder.iterdir() if path.name != DIGEST))


def write(store: Path, version: str, panel: Panel) -> None:
    """In place of the last one. `panel` has that version's own buffers. A full disk costs only the snapshot."""
    folder = folder_of(store, version)
    with suppress(OSError):
        with atomic(folder) as draft:
            draft.mkdir()
            ids = pl.DataFrame({"series_id": pl.Series(panel.ids.tolist(), dtype=pl.String)})
            pq.write_table(ids.to_arrow(), draft / IDS, write_page_checksum=True)
            for name, array in {"cells": panel.digits.cells, "digits": panel.digits.values}.items():
                np.save(draft / f"{name}.npy", array)
            for index, values in enumerate(fields_of(panel).values()):
                np.save(draft / f"field-{index}.npy", values)
            (draft / "fields").write_text("\0".join(fields_of(panel)), encoding="utf-8")
            (draft / DIGEST).write_text(_digest(draft))
        for older in set(store.glob(f"{PREFIX}*")) - {folder}:
            remove(older)


def ids_in(folder: Path) -> pl.DataFrame | None:
    with suppress(OSError, ValueError):
        return pl.DataFrame(pq.read_table(folder / IDS, page_checksum_verification=True, partitioning=None))
    return None


@dataclass(frozen=True)
class Snapshot:
    fields: Mapping[str, np.ndarray]
    digits: Digits

    @classmethod
    def open(cls, folder: Path) -> Self | None:
        with suppress(OSError, ValueError):
            if (folder / DIGEST).read_text() == _digest(folder):
                names = (folder / "fields").read_text(encoding="utf-8").split("\0")
                fields = {name: buffers.load(folder / f"field-{index}.npy") for index, name in enumerate(names)}
                return cls(fields, Digits(np.load(folder / "cells.npy"), np.load(folder / "digits.npy")))
        return None

    def fill(self, panel: Panel, series: pl.DataFrame, writer: Writer) -> None:
        """`series` has the extents at its own version, all of which lie within those of the panel's first rows."""
        starts, count = series["start"].to_numpy(), len(series)
        spans = series["reach"].to_numpy() - starts
        offsets, to = spans.cumsum() - spans, (panel.offsets - panel.starts)[:count] + starts
        for name, target in fields_of(panel).items():
            buffers.copy_stretches(self.fields[name], offsets, spans, target, to)
        long = self.digits.moved(offsets, spans, to)
        writer.write(long.cells, long.restore(fields_of(panel)[TARGET][long.cells], long.cells))
