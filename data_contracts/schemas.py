"""The tables that Nightcast writes, and the conversions between them and panels."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.labels import ColumnType, Labels

_KEPT_TYPES = (pl.Boolean, pl.Date, pl.Categorical, pl.Float32, pl.Float64)


def quantile_name(level: float) -> str:
    return f"q{100 * level:g}"


def chance_name(threshold: float) -> str:
    return f"p_above_{threshold:.12g}"


def time_column(grid: Grid, positions: np.ndarray) -> pl.Series:
    """Positions as a `time` column: Int64 on an integer grid, otherwise Datetime, in the grid's zone if it has one."""
    times = pl.Series("time", grid.times(positions))
    if grid.timezone is None:
        return times
    if grid.unit == "second":
        return times.dt.replace_time_zone("UTC").dt.convert_time_zone(grid.timezone)
    return in_zone(times, grid.timezone)


def in_zone(wall: pl.Series, zone: str) -> pl.Series:
    """A time that the clocks skip, in some zones midnight, becomes the hour after."""
    zoned, later = (
        times.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for times in (wall, wall.dt.offset_by("1h"))
    )
    return zoned.fill_null(later)


def grid_times(times: pl.Series, grid: Grid) -> np.ndarray:
    """A `time` column as the grid counts it: instants if it is finer than a day, otherwise the wall clock's times."""
    on_the_wall = grid.timezone is not None and grid.unit != "second"
    return (times.dt.replace_time_zone(None) if on_the_wall else times).to_numpy()


def forecast_schema(grid: Grid, quantiles: tuple[float, ...], thresholds: tuple[float, ...]) -> pl.Schema:
    """The columns of a forecast table, to which the forecast contract holds it."""
    time = pl.Int64() if grid.unit == "integer" else pl.Datetime("us", grid.timezone)
    names = ["forecast", *map(quantile_name, quantiles), *map(chance_name, thresholds)]
    numbers = dict.fromkeys(names, pl.Float64())
    return pl.Schema({"series_id": pl.String(), "time": time, **numbers, "fallback": pl.String(), "mean": pl.Float64()})


def step_table(grid: Grid, ids: np.ndarray, origins: np.ndarray, columns: Mapping[str, np.ndarray]) -> pl.DataFrame:
    """Lay [series, steps] arrays out as rows of series_id, time and the columns. NaN becomes null."""
    steps = next(iter(columns.values())).shape[1]
    distinct, index = np.unique(origins, return_inverse=True)
    times = time_column(grid, (distinct[:, None] + np.arange(steps)).ravel())
    return pl.DataFrame(
        [
            pl.Series("series_id", ids.tolist(), pl.String).gather(np.arange(len(ids)).repeat(steps)),
            times.gather((index[:, None] * steps + np.arange(steps)).ravel()),
            *(pl.Series(name, column.ravel(), nan_to_null=True) for name, column in columns.items()),
        ]
    )


def column_type(dtype: pl.DataType) -> ColumnType:
    """How `Labels` record it. A type that is rare for a label counts as text."""
    if isinstance(dtype, pl.Enum):
        return tuple(dtype.categories)
    return dtype.base_type().__name__ if dtype.is_integer() or dtype in _KEPT_TYPES else "String"


def as_text(column: pl.Series) -> pl.Series:
    """Labels as text. A whole number reads the same whether it was stored as an integer or as a float."""
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Duration):
        raise NightcastError(f"The column {column.name!r} holds {column.dtype} values; give it numbers, text or dates.")
    return column if column.dtype == pl.String else column.cast(pl.String)


def typed(texts: pl.Series, kind: ColumnType) -> pl.Series:
    """Labels in their column's type. They stay text if any would not be written the same again, as 007 would not."""
    if kind == "Boolean":
        found = texts == "true"
    elif kind == "Date":
        found = texts.str.to_date("%F", strict=False)
    else:
        found = texts.cast(getattr(pl, kind) if isinstance(kind, str) else pl.Enum(kind), strict=False)
    return found if as_text(found).eq_missing(texts).all() else texts


def label_table(labels: Labels, names: Iterable[str]) -> pl.DataFrame:
    """Some of the columns in their own types, with a row for each series."""
    return pl.DataFrame(
        [typed(pl.Series(name, labels.columns[name].tolist(), pl.String), labels.types[name]) for name in names]
    )


def free_name(name: str, taken: Collection[str]) -> str:
    """A user's column that has the name of one of ours gains an underscore."""
    return free_name(f"{name}_", taken) if name in taken else name


def with_labels(table: pl.DataFrame, labels: pl.DataFrame, rows: np.ndarray | None = None) -> pl.DataFrame:
    """Add labels as the last columns. `rows` is each row's series; by default each series has as many, in order."""
    for column in labels:
        rows = np.arange(len(column)).repeat(len(table) // max(len(column), 1)) if rows is None else rows
        table = table.with_columns(column.gather(rows).alias(free_name(column.name, table.columns)))
    return table


def id_table(labels: Labels) -> pl.DataFrame:
    """The id columns, which stand beside `series_id` in every table."""
    return label_table(labels, [name for name in labels.ids if name != "series_id"])
