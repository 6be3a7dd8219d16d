"""Turns a file's bytes into text."""

import io

import charset_normalizer

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.files.archives import File

ENCODING_SAMPLE = 1 << 22
UTF8 = "utf-8-sig"
MAX_LINE = 1 << 25
ENCODINGS = ["utf_8", "utf_16", "cp949", "cp1252"]


def encoding_of(file: File, given: str | None) -> str:
    if given:
        return UTF8 if given == "utf-8" else given
    with file.open() as stream:
        sample = stream.read(ENCODING_SAMPLE)
        sample += b"" if b"\0" in sample else stream.readline(MAX_LINE)
    matches = [match.encoding for match in charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)]
    if not matches:
        raise NightcastError(f"{file.name} is not text in a known encoding; set `encoding`, or save it as UTF-8.")
    return UTF8 if "utf_8" in matches else matches[0]


def open_text(file: File, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(file.open(), encoding)
