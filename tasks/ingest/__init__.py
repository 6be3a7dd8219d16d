"""Stage 1: reads files and frames, as people save them, onto a regular grid."""

from pathlib import Path
from typing import Any

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.source import Source
from nightcast.tasks.ingest import bundled
from nightcast.tasks.ingest.assembly import assemble
from nightcast.tasks.ingest.files import paths_of
from nightcast.tasks.ingest.formats import open_tables
from nightcast.tasks.ingest.reading import Reading
from nightcast.tasks.ingest.table import from_frame

__all__ = ["Reading", "read", "source_files"]


def _data(source: Source) -> str:
    if source.data is None:
        raise NightcastError("The settings name no data: set `data` to a file or a folder.")
    return source.data


def read(source: Source, frame: Any = None) -> Reading:
    """Read a Polars, pandas or Arrow table, or else the source's own data."""
    if frame is not None:
        return assemble([from_frame(frame)], source)
    if source.data in bundled.TABLES:
        return assemble([bundled.TABLES[source.data](source)], source)
    return assemble(open_tables(paths_of(_data(source)), source), source)


def source_files(source: Source) -> list[Path]:
    """Every file that `read` may open. A named data set is downloaded if it is absent."""
    own = [] if source.data in bundled.TABLES else paths_of(_data(source))
    return own + [path for join in source.join for path in paths_of(join.data)]
