"""Refuses a workbook that would take gigabytes to open. Its reader holds every cell up to the furthest used one."""

import io
import re
import zipfile

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.files.archives import check_expansion

MAX_EMPTY_CELLS = 2_000_000
MAX_SPARSENESS = 20
CHUNK = 1 << 24
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>')


def check_sheet_sizes(content: bytes, name: str) -> None:
    """Only an .xlsx file can place a cell far off in a few bytes."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        check_expansion(name, sum(member.file_size for member in book.infolist()), len(content))
        for member in (one for one in book.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", one)):
            rows, letters, cells = 0, b"A", 0
            with book.open(member) as stream:
                while chunk := stream.read(CHUNK):
                    if found := _FILLED.findall(chunk):
                        rows, cells = max(rows, int(found[-1][1])), cells + len(found)
                        letters = max({letters, *(column for column, _ in found)}, key=lambda one: (len(one), one))
            columns = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))
            if rows * columns > max(MAX_EMPTY_CELLS, MAX_SPARSENESS * cells):
                raise NightcastError(
                    f"A sheet of {name} has only {cells:,} cells, but reaches row {rows:,} and column "
                    f"{letters.decode()}. Delete the stray cell out there, and save it again."
                )
