"""Opens a sheet of a workbook as a Table."""

import re
from typing import TYPE_CHECKING

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed, suggest
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.schemas import as_text
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.files.archives import File, read_whole
from nightcast.tasks.ingest.files.headers import COLUMNS_SEEN, HEAD_ROWS, UNNAMED, find_header
from nightcast.tasks.ingest.files.sheet_sizes import check_sheet_sizes
from nightcast.tasks.ingest.table import Table

if TYPE_CHECKING:
    from fastexcel import ExcelReader

ENOUGH_VALUES = 6
_VALUE = r"^[^\p{L}]*\d[^\p{L}]*$"
_ABOUT_THE_DATA = re.compile(
    r"(?i)summary|structure|(table of )?contents?|index|cover( ?sheet)?|notes?|about|info\w*|read ?me|metadata"
)


def excel_table(file: File, options: Columns) -> Table:
    import fastexcel

    try:
        check_sheet_sizes(content := read_whole(file), file.name)
        book = fastexcel.read_excel(content)
        name, cells = _first_table(book, _candidate_sheets(book.sheet_names, options.sheet, file.name))
        cells = _with_small_numbers(cells, book, name)
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from None
    if cells.is_empty():
        raise NightcastError(f"{file.name} is empty.")
    header = find_header([[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()])
    body = cells.slice(header.body).rename(dict(zip(cells.columns, header.names, strict=True)))
    body = pl.DataFrame(column for column in body if column.count() or not column.name.startswith(UNNAMED))
    notes = header.notes
    others = [other for other in book.sheet_names if other != name]
    if others and not options.sheet:
        notes += (Note(f"Read the sheet {name!r}; `sheet` chooses among the others: {listed(others)}."),)
    return Table.of(file.name, body, separator=",", notes=notes)


def _first_table(book: "ExcelReader", sheets: list[str]) -> tuple[str, pl.DataFrame]:
    """The first visible sheet that holds a table, or else the one that comes nearest."""
    best = None
    for name in sheets:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        cells = sheet.to_polars()
        values = cells[:HEAD_ROWS, :COLUMNS_SEEN].select(pl.all().str.contains(_VALUE).sum()).to_numpy().sum()
        is_about = bool(_ABOUT_THE_DATA.fullmatch(name.strip()))
        merit = (
            sheet.visible == "visible" and cells.width > 1 and values > 0,
            not is_about,
            min(values, ENOUGH_VALUES),
        )
        if best is None or merit > best[0]:
            best = merit, name, cells
        if merit == (True, True, ENOUGH_VALUES):
            break
    assert best
    return best[1:]


def _candidate_sheets(sheets: list[str], wanted: str | None, where: str) -> list[str]:
    if not wanted:
        return sheets
    if not (sheet := match(wanted, sheets)):
        raise NightcastError(f"{where} has no sheet {wanted!r}. {suggest(wanted, sheets)}")
    return [sheet]


def _with_small_numbers(cells: pl.DataFrame, book: "ExcelReader", sheet: str) -> pl.DataFrame:
    """A number that is read as text keeps only nine decimals, so those near zero are read again as numbers."""
    small = cells.select(pl.all().str.contains(r"^-?0(\.00\d*)?$"))
    if not small.max_horizontal().any():
        return cells
    exact = book.load_sheet(sheet, header_row=None, dtypes="float").to_polars()
    return pl.DataFrame(
        as_text(number).zip_with((is_small & (number != 0)).fill_null(False), text)
        for text, number, is_small in zip(cells, exact, small, strict=True)
    )
