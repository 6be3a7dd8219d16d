"""Delimited text of any size, read a block at a time."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import IO, Any, AnyStr

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import File
from nightcast.tasks.ingest.files.encoding import UTF8, encoding_of, open_text
from nightcast.tasks.ingest.files.headers import HEAD_ROWS, Header, find_header
from nightcast.tasks.ingest.table import Table

BLOCK = 1 << 24  # The characters parsed at once.
HEAD = 1 << 19  # The characters from which the separator and the columns' kinds are judged.
MAX_LINE = 1 << 25
MAX_COLUMNS = 100_000
MIN_HEAD_LINES = 12  # However long they are.
MAX_LINES_IN_CELL = 100
SNIFFED_CHARACTERS = 2000  # Of each line.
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
    for _ in range(MAX_LINES_IN_CELL):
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
        weight = 1 if mark == "," else 1.2
        return max(widths.values(), default=0) + weight * widths.total()

    return max(",\t;|", key=agreement)


def _first_lines(stream: IO[str], name: str) -> list[str]:
    lines: list[str] = []
    size = 0
    while len(lines) < HEAD_ROWS and (size < HEAD or len(lines) < MIN_HEAD_LINES) and (line := _line(stream, name)):
        lines.append(line)
        size += len(line)
    return lines


def _header_of(lines: Sequence[str], separator: str, name: str) -> tuple[Header, int]:
    """The header, and the number of lines above the data. A row that holds a line break takes several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, lines_above = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        lines_above.append(reader.line_num)
    if not any(map(any, rows)):
        raise NightcastError(f"{name} is empty.")
    header = find_header(rows)
    return header, lines_above[header.body]


@dataclass(frozen=True)
class _Body:
    """The lines of a file below its header."""

    name: str
    open: Callable[[], IO[Any]]  # Gives text, or bytes of UTF-8.
    lines_above: int
    separator: str
    columns: list[str]
    decimal: str | None

    def head(self, size: int) -> pl.DataFrame:
        return next(self.batches(self.columns, (), size), pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)))

    def batches(
        self, columns: Sequence[str], numbers: Sequence[str], size: int | None = None
    ) -> Iterator[pl.DataFrame]:
        wanted = [*columns, *numbers]
        # With a decimal point, Polars can parse the numbers as it reads them, which is much faster.
        has_point = self.decimal == "." or (self.decimal is None and self.separator == ",")
        kinds = [pl.Int32, pl.Float64] if has_point else []  # The quickest first.
        with self.open() as stream:
            list(islice(stream, self.lines_above))
            while block := _block(stream, size or BLOCK, self.name, self.separator):
                while kinds:
                    try:
                        frame = self._parse(block, columns, dict.fromkeys(numbers, kinds[0]))
                        break
                    except pl.exceptions.ComputeError:  # Some number is not written so plainly.
                        del kinds[0]
                else:
                    frame = self._parse_as_text(block, wanted)
                self._refuse_extra_cells(frame)
                yield frame[wanted] if kinds else _without_headers(frame[wanted])

    def _parse(self, block: bytes, columns: Sequence[str], numbers: dict[str, Any]) -> pl.DataFrame:
        names, wanted = [*self.columns, _SPARE], {*columns, *numbers, _SPARE}
        full_line = (self.separator * len(self.columns) + "\n").encode()  # Polars counts the first line's cells.
        return pl.read_csv(
            full_line + block,
            has_header=False,
            separator=self.separator,
            schema=dict.fromkeys(names, pl.String) | numbers,
            columns=[index for index, name in enumerate(names) if name in wanted],
            truncate_ragged_lines=True,
        ).slice(1)

    def _parse_as_text(self, block: bytes, columns: Sequence[str]) -> pl.DataFrame:
        try:
            return self._parse(block, columns, {})
        except pl.exceptions.ComputeError:
            block.decode()  # Polars has no type of error for bytes that are not UTF-8, and this raises Python's.
            raise

    def _refuse_extra_cells(self, frame: pl.DataFrame) -> None:
        if (extra := frame[_SPARE].str.strip_chars().str.len_bytes() > 0).any():
            raise NightcastError(
                f"A line of {self.name} has more cells than its {len(self.columns):,} columns: "
                f"{frame.filter(extra).row(0)[:6]}. Put quotes around cells that hold {self.separator!r}."
            )


def _without_headers(frame: pl.DataFrame) -> pl.DataFrame:
    """Files that were joined end to end repeat their header. Its first three names show it."""
    repeats_name = [pl.nth(index).eq_missing(name) for index, name in enumerate(frame.columns[:3])]
    return frame.filter(~pl.all_horizontal(repeats_name)) if repeats_name else frame


def delimited_table(file: File, options: Columns) -> Table:
    encoding = encoding_of(file, options.encoding)
    with open_text(file, encoding) as stream:
        lines = _first_lines(stream, file.name)
        has_bare_returns = stream.newlines not in (None, "\n", "\r\n", ("\n", "\r\n"))
    separator = options.separator or _separator([line[:SNIFFED_CHARACTERS] for line in lines])
    if (width := max((line.count(separator) for line in lines), default=0)) > MAX_COLUMNS:
        raise NightcastError(
            f"{file.name} has {width:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Give it a row for each series and time."
        )
    header, lines_above = _header_of(lines, separator, file.name)
    suits_polars = encoding == UTF8 and lines_above > 0 and not has_bare_returns  # It needs no decoding then.
    body = _Body(
        name=file.name,
        open=file.open if suits_polars else partial(open_text, file, encoding),
        lines_above=lines_above,
        separator=separator,
        columns=header.names,
        decimal=options.decimal,
    )
    notes = header.notes
    if not options.encoding and not encoding.startswith("utf"):
        notes += (Note(f"Decoded as {encoding}; `encoding` names another."),)
    return Table(file.name, body.head(max(HEAD, sum(map(len, lines)))), body.batches, separator, notes=notes)


def rows_table(name: str, rows: bytes, columns: list[str], separator: str, options: Columns) -> Table:
    """Of lines in UTF-8 that have no header."""
    body = _Body(name, partial(io.BytesIO, rows), 0, separator, columns, options.decimal)
    return Table(name, body.head(HEAD), body.batches, separator)
