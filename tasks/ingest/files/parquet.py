"""Opens Parquet and Arrow files as Tables."""

from collections.abc import Iterator, Sequence

import polars as pl

from nightcast.data_contracts.settings.reading import Columns
from nightcast.tasks.ingest.files.archives import File, read_whole
from nightcast.tasks.ingest.table import BATCH_CELLS, HEAD_CELLS, MIN_HEAD_ROWS, Table


def parquet_table(file: File, options: Columns) -> Table:
    import pyarrow.parquet as pq

    def batches(
        columns: Sequence[str] | None, numbers: Sequence[str], cells: int = 2 * BATCH_CELLS
    ) -> Iterator[pl.DataFrame]:
        with file.open() as stream:
            parquet = pq.ParquetFile(stream, pre_buffer=False)
            wanted = parquet.schema_arrow.names if columns is None else [*columns, *numbers]
            for batch in parquet.iter_batches(max(cells // len(wanted), MIN_HEAD_ROWS), columns=wanted):
                # Column by column: taken whole, a batch stays in memory for as long as any of its columns does.
                yield pl.DataFrame([pl.Series(name, batch[name]) for name in wanted])

    return Table(file.name, next(batches(None, (), HEAD_CELLS), pl.DataFrame()), batches)


def arrow_table(file: File, options: Columns) -> Table:
    return Table.of(file.name, pl.read_ipc(read_whole(file)))
