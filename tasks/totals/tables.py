"""Tables of sums, from their paths."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.periods import Over, Periods
from nightcast.data_contracts.schemas import chance_name, id_table, quantile_name, step_table, time_column, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.local.fallback import EMPTY
from nightcast.models.traits import rounded
from nightcast.models.uncertainty import paths
from nightcast.models.uncertainty.sums import Cells, adding
from nightcast.tasks.ensemble.predictor import reason_column
from nightcast.tasks.totals.groups import Groups, Hierarchy
from nightcast.tasks.totals.history import LEVEL
from nightcast.tasks.totals.joint import Parts


def _columns(cells: Cells, config: Config, mean: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """Those of a forecast table. `mean` is the one to publish, if that is not the paths' own."""
    levels, mean = [0.5, *config.quantiles], cells.mean if mean is None else mean
    median, *quantiles = (rounded(one, cells.whole) for one in cells.quantiles(levels))
    columns = {"forecast": mean if config.metric == "rmse" else median}
    columns |= dict(zip(map(quantile_name, config.quantiles), quantiles, strict=True))
    return columns | {chance_name(one): cells.above(one) for one in config.thresholds} | {"mean": mean}


def _table(grid: Grid, ids: np.ndarray, periods: Periods, columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """Each row's time is its period's first step."""
    times = time_column(grid, periods.starts).gather(np.tile(np.arange(len(periods.starts)), len(ids)))
    return step_table(grid, ids, np.full(len(ids), periods.origin), columns).with_columns(times)


def _periods(parts: Parts, config: Config, end: int, over: Over) -> Periods:
    return Periods.of(parts.drawn.history.grid, end + config.gap, config.horizon, over, config.hours_end)


def _level(parts: Parts, cells: Cells, level: Groups, config: Config, over: Over) -> pl.DataFrame:
    history = parts.drawn.history
    periods = _periods(parts, config, int(history.ends[0]), over)
    columns = _columns(cells.added(adding(level.of_member)).over(periods), config)
    return _table(history.grid, np.array(level.ids, dtype=object), periods, columns)


def totals_table(parts: Parts, hierarchy: Hierarchy, config: Config) -> pl.DataFrame:
    """Every level's totals. A column by which a level does not group is empty in its rows."""
    cells, tables, labels = parts.cells(hierarchy), [], []
    for level in hierarchy.levels:
        tables.append(_level(parts, cells, level, config, 1).with_columns(pl.lit(level.name).alias(LEVEL)))
        unused = hierarchy.cells.labels.drop(level.labels.columns)
        labels.append(pl.DataFrame([*level.labels, *(column.clear(len(level)) for column in unused)]))
    order = hierarchy.cells.labels.columns
    return with_labels(pl.concat(tables), pl.concat(one.select(order) for one in labels))


def sums_across(parts: Parts, hierarchy: Hierarchy, config: Config, over: Over) -> pl.DataFrame:
    """By the hierarchy's last level, whose columns take the place of `series_id`."""
    level = hierarchy.levels[-1]
    table = _level(parts, parts.cells(hierarchy), level, config, over).drop("series_id")
    labelled = with_labels(table, level.labels)
    return labelled[[*labelled.columns[table.width :], *table.columns]]


def _each_series(parts: Parts) -> Iterator[tuple[np.ndarray, Cells]]:
    """Rows that end together, and their own paths."""
    history, marginals = parts.drawn.history, parts.drawn.marginals
    for block, drawn in paths.draw(history, marginals, parts.draws):
        ends = history.ends[block]
        for end in np.unique(ends):
            own = marginals.take(rows := block.start + np.flatnonzero(ends == end))
            yield rows, Cells.of(own.mean + own.base[:, None], drawn[rows - block.start], own.nonnegative, own.whole)


def sums_over_time(parts: Parts, reasons: np.ndarray, config: Config, over: Over) -> pl.DataFrame:
    """For each series. Like its quantiles at one step, those of its sums owe nothing to the totals."""
    history, tables, order = parts.drawn.history, [], []
    for rows, cells in _each_series(parts):
        periods = _periods(parts, config, int(history.ends[rows[0]]), over)
        columns = _columns(cells.over(periods), config, periods.sums(parts.mean[rows]))
        columns = {name: np.where(reasons[rows, None] == EMPTY, np.nan, one) for name, one in columns.items()}
        tables.append(_table(history.grid, history.ids[rows], periods, columns))
        order.append(rows.repeat(len(periods.starts)))
    rows = np.concatenate(order)
    table, rows = pl.concat(tables)[rows.argsort(kind="stable")], np.sort(rows)
    why = reason_column(reasons[rows])
    return with_labels(table.select(pl.exclude("mean"), why, "mean"), id_table(history.labels), rows)


def path_table(parts: Parts, hierarchy: Hierarchy, reasons: np.ndarray, config: Config) -> pl.DataFrame:
    """A row for each series, path and step. A reconciled count is rounded at random, which keeps its mean."""
    cells, history, count = parts.cells(hierarchy), parts.drawn.history, parts.draws.paths
    values = cells.values(cells.paths)
    noise = np.random.default_rng(parts.draws.seed).uniform(0.001, 0.999, values[cells.whole].shape)
    values[cells.whole] = np.floor(values[cells.whole] + (noise if parts.own else 0.5))
    values[reasons == EMPTY] = np.nan
    rows = np.arange(len(history)).repeat(count)
    columns = {"y": values.transpose(0, 2, 1).reshape(len(rows), -1)}
    table = step_table(history.grid, history.ids[rows], history.ends[rows] + config.gap, columns)
    table = table.insert_column(1, (pl.int_range(pl.len()) // config.horizon % count).alias("path"))
    return with_labels(table, id_table(history.labels))
