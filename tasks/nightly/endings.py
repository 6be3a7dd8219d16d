"""How a source's text files end. One that was cut in mid-line still parses, so only this gives it away."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

TEXT_SUFFIXES = {".csv", ".tsv", ".tab", ".txt", ".dat", ".tsf"}
TAIL_BYTES = 1 << 20  # Enough for two rows of a table with a column for each time.
KEPT = 300  # Characters of the last line, from its start, where the ids are.


class Ending(BaseModel):
    """Of the files together. The rest is of the one that was written last."""

    newline: bool  # Whether each ends with one.
    full_row: bool  # Whether each that does not has as many fields in its last row as in the one before.
    file: str
    line: str
    last_field: str

    def names(self, series: str) -> bool:
        return set(re.findall(r"\w+", series)) <= set(re.findall(r"\w+", self.line))


def _ending(path: Path) -> Ending:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - TAIL_BYTES, 0))
        text = file.read().replace(b"\0", b"").decode(errors="replace")  # UTF-16 has a zero beside each separator.
    *_, before, last = ["", "", *text.rstrip().splitlines()]
    separator = max(",;\t|", key=before.count)
    earlier, fields = (next(csv.reader([line], delimiter=separator)) or [""] for line in (before, last))
    newline = not text or text.endswith(("\n", "\r"))
    full_row = newline or len(fields) >= len(earlier)
    return Ending(newline=newline, full_row=full_row, file=path.name, line=last[:KEPT], last_field=fields[-1][:KEPT])


def ending_of(paths: Sequence[Path]) -> Ending | None:
    """None if no file is plain text. A cut archive, workbook or Parquet file cannot be read at all."""
    texts = [path for path in paths if path.suffix.lower() in TEXT_SUFFIXES and path.is_file()]
    endings = [_ending(path) for path in sorted(texts, key=lambda path: path.stat().st_mtime_ns)]
    return min(reversed(endings), key=lambda one: (one.full_row, one.newline), default=None)
