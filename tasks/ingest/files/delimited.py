"""Delimited text of any size, read a block at a time."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO, Any, AnyStr

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import File
from nightcast.tasks.ingest.files.encoding import ENCODINGS, MAX_LINE, UTF8, encoding_of, open_text
from nightcast.tasks.ingest.files.headers import find_header
from nightcast.tasks.ingest.table import Table

BLOCK = 1 << 24
HEAD = 1 << 19
HEAD_ROWS = 400
_SPARE = "\0spare"  # A column past the last, which only a line with too many cells fills.


def _line(stream: IO[AnyStr], name: str) -> AnyStr:
    if len(line := stream.readline(MAX_LINE)) == MAX_LINE:
        raise NightcastError(f"{name} has a line of over {MAX_LINE:,} characters, which is the limit.")
    return line


def _utf8(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


def _block(stream: IO[Any], size: int, name: str, separator: str) -> bytes:
    """About `size` characters, up to the end of a line that is not inside quotes."""
    block = _utf8(stream.read(size) + _line(stream, name))
    for _ in range(100):
        quote = block.rfind(b'"')
        opens = quote >= 0 and block[max(quote - 1, 0) : quote] in (b"", b"\n", separator.encode())
        if not (opens and block.count(b'"') % 2 and (line := _line(stream, name))):
            break
        block += _utf8(line)
    return block


def _separator(lines: Sequence[str]) -> str:
    """The mark that splits most lines into the same number of cells. A comma may be a decimal mark, so loses ties."""

    def agreement(mark: str) -> float:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=mark) if any(map(str.strip, row[:-1])))
        return max(widths.values(), default=0) + widths.total() * (1 if mark == "," else 1.2)

    return max(",\t;|", key=agreement)


def delimited_table(file: File, options: Columns) -> Table:
    encoding = encoding_of(file, options.encoding)
    with open_text(file, encoding) as stream:
        lines: list[str] = []
        size = 0
        while len(lines) < HEAD_ROWS and (size < HEAD or len(lines) < 12) and (line := _line(stream, file.name)):
            lines.append(line)
            size += len(line)
        returns = stream.newlines not in (None, "\n", "\r\n", ("\n", "\r\n"))
    separator = options.separator or _separator([line[:2000] for line in lines])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, ends = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        ends.append(reader.line_num)
    if not any(map(any, rows)):
        raise NightcastError(f"{file.name} is empty.")
    header = find_header(rows)
    names = [*header.names, _SPARE]
    places = {name: index for index, name in enumerate(names)}
    marks = (separator * len(header.names) + "\n").encode()

    def parse(block: bytes, columns: Sequence[str], numbers: Sequence[str]) -> pl.DataFrame:
        schema = dict.fromkeys(names, pl.String) | dict.fromkeys(numbers, pl.Float32)
        wanted = sorted({places[name] for name in (*columns, *numbers, _SPARE)})
        return pl.read_csv(
            marks + block,
            has_header=False,
            separator=separator,
            schema=schema,
            columns=wanted,
            truncate_ragged_lines=True,
        ).slice(1)

    def batches(columns: Sequence[str], numbers: Sequence[str], size: int = BLOCK) -> Iterator[pl.DataFrame]:
        typed = options.decimal != "," and (separator == "," or options.decimal == ".")
        as_stored = encoding == UTF8 and header.body and not returns  # Polars reads those bytes as they are.
        with file.open() if as_stored else open_text(file, encoding) as stream:
            list(islice(stream, ends[header.body]))
            while block := _block(stream, size, file.name, separator):
                try:
                    frame = parse(block, columns, numbers) if typed else parse(block, [*columns, *numbers], ())
                except pl.exceptions.ComputeError:  # Some number is not written plainly.
                    frame, typed = parse(block, [*columns, *numbers], ()), False
                if (extra := frame[_SPARE].str.strip_chars().str.len_bytes() > 0).any():
                    raise NightcastError(
                        f"A line of {file.name} has more cells than its {len(header.names):,} columns: "
                        f"{frame.filter(extra).row(0)[:6]}. Put quotes around cells that hold {separator!r}."
                    )
                if not typed and (wanted := [*columns, *numbers][:3]):  # Files joined end to end repeat their header.
                    frame = frame.filter(
                        ~pl.all_horizontal(pl.nth(frame.get_column_index(n)).eq_missing(n) for n in wanted)
                    )
                yield frame[[*columns, *numbers]]

    head = next(batches(header.names, (), max(HEAD, size)), pl.DataFrame(schema=dict.fromkeys(header.names, pl.String)))
    notes = (f"Decoded as {encoding}; `encoding` names another.",) * (
        encoding in ENCODINGS[2:] and not options.encoding
    )
    return Table(file.name, head, batches, separator, notes=header.notes + notes)
