"""Opens JSON and JSON Lines as a Table."""

import json
import re
from typing import Any

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import File, read_whole
from nightcast.tasks.ingest.files.competitions import competition_table
from nightcast.tasks.ingest.files.encoding import encoding_of
from nightcast.tasks.ingest.table import Table

WIKIMEDIA_FIELDS = {"project", "access", "agent", "timestamp", "views"}


def json_table(file: File, options: Columns) -> Table:
    content = read_whole(file).decode(encoding_of(file, options.encoding))
    if re.search(r"\.(jsonl|ndjson)", file.name.lower()):
        records = [json.loads(line) for line in content.split("\n") if line.strip()]
    else:
        records = json.loads(content)
    if isinstance(records, dict):
        if records and all(isinstance(entry, dict) and "xx" in entry for entry in records.values()):
            return competition_table(file.name, records)
        lists = [value for value in records.values() if isinstance(value, list)]
        records = lists[0] if len(lists) == 1 else None
    if not (isinstance(records, list) and records and all(isinstance(record, dict) for record in records)):
        raise NightcastError(f"{file.name} must hold a list of records, each with a time and a value.")
    names = dict.fromkeys(name for record in records for name in record)
    frame = pl.DataFrame([_text_column(records, name) for name in names])
    if names.keys() >= WIKIMEDIA_FIELDS:
        return _wikimedia_table(file.name, frame)
    return Table.of(file.name, frame, separator=",")


def _text_column(records: list[dict[str, Any]], name: str) -> pl.Series:
    cells = (record.get(name) for record in records)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _wikimedia_table(name: str, frame: pl.DataFrame) -> Table:
    """A saved answer of the pageviews API, with its pages named as in the Kaggle data."""
    site = pl.col("project").str.strip_suffix(".org") + ".org"
    article = pl.col("^article$")  # A pattern, because a project's totals have no such column.
    page = pl.concat_str(article, site, "access", "agent", separator="_", ignore_nulls=True)
    frame = frame.with_columns(series_id=page, time="timestamp", y="views")
    return Table.of(name, frame, layout="Wikimedia page views")
