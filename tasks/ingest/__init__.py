"""Stage 1: reads files and frames, as people save them, onto a regular grid."""

from typing import Any

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest import bundled
from nightcast.tasks.ingest.assembly import assemble
from nightcast.tasks.ingest.files.formats import open_tables
from nightcast.tasks.ingest.files.frames import from_frame
from nightcast.tasks.ingest.files.paths import paths_of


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
