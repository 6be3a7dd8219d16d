"""The steps, in their order. After them, a table has a row or a column for each time."""

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.reshapes.flags import without_flagged
from nightcast.tasks.ingest.reshapes.legends import without_legend
from nightcast.tasks.ingest.reshapes.parts_across import with_parts_down
from nightcast.tasks.ingest.table import Table

STEPS = (without_legend, with_parts_down, without_flagged)


def reshaped(table: Table, source: Source) -> Table:
    for step in () if table.layout else STEPS:
        table = step(table, source)
    return table
