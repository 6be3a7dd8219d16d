"""Opens a sheet of a workbook as a Table."""

import polars as pl

from nightcast.data_contracts.errors import NightcastError, listed, suggest
from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.column_names import match
from nightcast.tasks.ingest.files.archives import File, read_whole
from nightcast.tasks.ingest.files.delimited import HEAD_ROWS
from nightcast.tasks.ingest.files.headers import find_header
from nightcast.tasks.ingest.table import Table, as_text


def excel_table(file: File, options: Columns) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(read_whole(file))
        names = book.sheet_names
        if options.sheet and (names := [n for n in [match(options.sheet, names)] if n]) == []:
            raise NightcastError(
                f"{file.name} has no sheet {options.sheet!r}. {suggest(options.sheet, book.sheet_names)}"
            )
        for name in names:
            cells = book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            if cells.width > 1:
                break
        if (small := cells.select(pl.all().str.contains(r"^-?0(\.00\d*)?$"))).max_horizontal().any():
            exact = book.load_sheet(
                name, header_row=None, dtypes="float"
            ).to_polars()  # As text, nine decimals are kept.
            cells = pl.DataFrame(
                as_text(number).zip_with((mask & (number != 0)).fill_null(False), text)
                for text, number, mask in zip(cells, exact, small, strict=True)
            )
    except fastexcel.FastExcelError as error:
        raise ValueError(error) from None
    if cells.is_empty():
        raise NightcastError(f"{file.name} is empty.")
    header = find_header([[(cell or "").strip() for cell in row] for row in cells.head(HEAD_ROWS).iter_rows()])
    body = cells.slice(header.body).rename(dict(zip(cells.columns, header.names, strict=True)))
    others = [other for other in book.sheet_names if other != name and not options.sheet]
    note = f"Read the sheet {name!r}; `sheet` chooses among the others: {listed(others)}."
    return Table.of(file.name, body, separator=",", notes=header.notes + (note,) * bool(others))
