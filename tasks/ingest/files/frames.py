"""Opens a Polars, pandas or Arrow frame as a Table."""

import re
from typing import Any

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.ingest.table import Table


def from_frame(frame: Any) -> Table:
    """A Polars, pandas or Arrow table. A pandas index counts as columns, unless it only numbers the rows."""
    if isinstance(frame, pl.DataFrame):
        return Table.of("the table", frame)
    try:
        if hasattr(frame, "reset_index"):
            frame = _from_pandas(frame)
        elif isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        elif isinstance(frame, dict) or hasattr(frame, "__arrow_c_stream__"):
            frame = pl.DataFrame(frame)
        else:
            raise TypeError(f"it is of type {type(frame).__name__}")
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise NightcastError(
            f"Cannot read the data ({error}). Give a path, or a Polars, pandas or Arrow table."
        ) from None
    return Table.of("the table", frame)


def _from_pandas(frame: Any) -> pl.DataFrame:
    if frame.ndim == 1:
        frame = frame.to_frame("y" if frame.name is None else frame.name)
    index = frame.index
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        frame = frame.reset_index(drop=True)
    else:
        frame = frame.reset_index(drop=all(name in frame.columns for name in index.names))
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    for name, dtype in frame.dtypes.items():
        if str(dtype).startswith("period"):
            frame[name] = frame[name].dt.to_timestamp()
        elif str(dtype) == "object" or re.search(r"UTC[+-]\d\d:[1-5]", str(dtype)):  # Polars has no such zones.
            frame[name] = frame[name].astype("string")
    return pl.from_pandas(frame)
