"""Reading as a stage. It is never cached: later stages are keyed by the values that it finds, and not by files."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from nightcast.data_contracts.errors import NightcastError, TransientError
from nightcast.data_contracts.locations import DATASET, is_address
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest import bundled, read
from nightcast.tasks.ingest.files.paths import paths_of
from nightcast.tasks.ingest.parts import read_in_parts
from nightcast.tasks.stage import Executor, stage

logger = logging.getLogger(__name__)


def input_files(source: Source) -> list[Path]:
    """The user's own files that a source stands for now. Of one that is absent, reading will complain."""
    found = []
    for location in source.locations:
        if not (location.startswith(DATASET) or is_address(location)):
            with suppress(NightcastError):
                found += paths_of(location)
    return found


def _versions(source: Source) -> dict[Path, tuple[int, int, int]]:
    versions = {}
    for path in input_files(source):
        with suppress(FileNotFoundError):
            if path.is_file():
                state = path.stat()
                versions[path] = (state.st_ino, state.st_size, state.st_mtime_ns)
    return versions


def _on_workers(execute: Executor, source: Source, by: Sequence[str]) -> Reading | None:
    if not (execute.has_workers and source.data) or source.data in bundled.TABLES or is_address(source.data):
        return None
    if not (reading := read_in_parts(execute, paths := paths_of(source.data), source, by)) and len(paths) > 1:
        logger.info("These files are read in one process: they are small, or do not divide the series among them")
    return reading


@stage(retry_on=(TransientError,))
def ingest(source: Source, frame: Any = None, by: Sequence[str] = (), execute: Executor | None = None) -> Reading:
    """Read a frame, or else the source's own data, and log what the reader decided. `execute` may have workers."""
    if frame is None:
        logger.info("Reading %s", source.data)
    before = _versions(source)
    reading = (_on_workers(execute, source, by) if execute and frame is None else None) or read(source, frame, by)
    if changed := before.items() ^ _versions(source).items():  # Its parts may come from different versions.
        raise TransientError(f"{min(changed)[0]} changed while it was being read; run again once it is written.")
    for note in reading.notes:
        logger.log(logging.WARNING if note.warning else logging.INFO, "%s", note.text)
    panel = reading.panel
    logger.info("Read %s %s series, of up to %s steps", f"{len(panel):,}", panel.grid.name, panel.lengths.max())
    return reading
