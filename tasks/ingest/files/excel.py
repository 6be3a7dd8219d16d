"""Opens a sheet of a workbook as a Table."""

from typing import TYPE_CHECKING

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed, suggest
from nightcast.data_contracts.reading import Note
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.files.archives import File, read_whole
from nightcast.tasks.ingest.files.headers import HEAD_ROWS, find_header
from nightcast.tasks.ingest.table import Table, as_text

if TYPE_CHECKING:
    from fastexcel import ExcelReader


def excel_table(file: File, options: Columns) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(read_whole(file))
        for name in _candidate_sheets(book.sheet_names, options.sheet, file.name):
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if cells.width > 1:
                break
        cells = _with_small_numbers(cells, book, name)
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from None
    if cells.is_empty():
        raise NightcastError(f"{file.name} is empty.")
    header = find_header([[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()])
    body = cells.slice(header.body).rename(dict(zip(cells.columns, header.names, strict=True)))
    notes = header.notes
    others = [other for other in book.sheet_names if other != name]
    if others and not options.sheet:
        notes += (Note(f"Read the sheet {name!r}; `sheet` chooses among the others: {listed(others)}."),)
    return Table.of(file.name, body, separator=",", notes=notes)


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
