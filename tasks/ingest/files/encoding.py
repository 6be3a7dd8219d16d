"""Turns a file's bytes into text."""

import codecs
import io

import chardet

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.files.archives import File

UTF8 = "utf-8-sig"  # Python's name for UTF-8 as either Windows or anything else saves it.
SAMPLE_BYTES = 1 << 22
_ONLY_LETTERS = bytes.maketrans(bytes(range(ord("@"))), b" " * ord("@"))  # Digits and separators come before "@".


def encoding_of(file: File, given: str | None) -> str:
    """The encoding that was given, or else the one that the file's start shows. A later misfit is an error."""
    name = (
        given
        or chardet.detect(_telling_words(file), encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)[
            "encoding"
        ]
    )
    if name is None:
        raise NightcastError(f"{file.name} is not text in a known encoding; set `encoding`, or save it as UTF-8.")
    name = codecs.lookup(name).name
    return UTF8 if name == "utf-8" else name


def _telling_words(file: File) -> bytes:
    """The different words that are not ASCII. A detector expects prose, and a table's digits and repeats mislead it."""
    with file.open() as stream:
        sample = stream.read(SAMPLE_BYTES) + stream.readline(SAMPLE_BYTES)  # So that no character is cut.
    if sample.isascii():
        return b""
    words = dict.fromkeys(sample.translate(_ONLY_LETTERS).split())
    return b" ".join(word for word in words if not word.isascii())


def open_text(file: File, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(file.open(), encoding)
