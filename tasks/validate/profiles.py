"""A row of facts per series. Contracts judge these, so that no check has to hold all the cells at once."""

from itertools import pairwise

import numpy as np
import polars as pl

from nightcast.data_contracts.digits import widened
from nightcast.data_contracts.errors import ContractError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.schemas import chance_name, forecast_schema, grid_times, quantile_name, time_column
from nightcast.data_contracts.settings.training import TrainingSettings
from nightcast.models.arrays import run_starts
from nightcast.models.local.fallback import CLOSED, EMPTY, REASONS
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.bounds import Bounds

FAULT_KINDS = ("conflicts", "off_grid")


def _ids(panel: Panel) -> pl.Series:
    return pl.Series("series_id", panel.ids.tolist(), pl.String)


def profile_input(reading: Reading) -> pl.DataFrame:
    panel = reading.panel
    observed, infinite = np.zeros((2, len(panel)), dtype=np.int64)
    low, high = np.full((2, len(panel)), np.nan)
    examples: list[str | None] = [None] * len(panel)
    has_digits = panel.has_digits()
    for rows, block in panel.blocks():
        observed[rows] = block.shape[1] - np.isnan(block).sum(axis=1, dtype=np.int32)
        low[rows], high[rows] = widened(np.fmin.reduce(block, axis=1)), widened(np.fmax.reduce(block, axis=1))
        if len(long := rows[has_digits[rows]]):
            exact = panel.exact_window(long, panel.ends[long] - block.shape[1], block.shape[1])
            low[long], high[long] = np.fmin.reduce(exact, axis=1), np.fmax.reduce(exact, axis=1)
        for index in np.flatnonzero(np.isinf(low[rows]) | np.isinf(high[rows])):
            row, steps = rows[index], np.flatnonzero(np.isinf(block[index]))
            time = panel.grid.label(panel.starts[row] + panel.lengths[row] - block.shape[1] + steps[0])
            infinite[row], examples[row] = len(steps), f"{block[index, steps[0]]} at {time}"
    profile = pl.DataFrame(
        [
            _ids(panel),
            time_column(panel.grid, np.minimum(panel.starts, panel.ends - 1)).alias("first"),
            time_column(panel.grid, panel.ends - 1).alias("last"),
            pl.Series("steps", panel.lengths),
            pl.Series("observed", observed),
            pl.Series("missing_share", 1 - observed / np.maximum(panel.lengths, 1)),
            pl.Series("minimum", low, nan_to_null=True),
            pl.Series("maximum", high, nan_to_null=True),
            pl.Series("infinite", infinite),
            pl.Series("infinite_example", examples, pl.String),
        ]
    )
    for kind in FAULT_KINDS:
        by_series = reading.faults.filter(kind=kind).group_by("series_id")
        faults = by_series.agg(pl.col("count").sum().alias(kind), pl.col("example").first().alias(f"{kind}_example"))
        profile = profile.join(faults, on="series_id", how="left", maintain_order="left")
    return profile.with_columns(pl.col(FAULT_KINDS).fill_null(0))


def _positions(times: pl.Series, panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each time's position, and whether it lies on the grid."""
    positions = panel.grid.positions(grid_times(times, panel.grid))
    first = positions.min(initial=2**62)
    if len(positions) and positions.max() - first < len(positions):
        expected = time_column(panel.grid, np.arange(first, positions.max() + 1)).gather(positions - first)
    else:
        expected = time_column(panel.grid, positions)
    return positions, (expected == times).fill_null(False).to_numpy()


def profile_forecast(table: pl.DataFrame, panel: Panel, settings: TrainingSettings) -> pl.DataFrame:
    """Facts about the forecast of each of the panel's series. `table` has each series' rows together, in time order."""
    schema = forecast_schema(panel.grid, settings.quantiles, settings.thresholds)
    if table.schema != schema:
        raise ContractError(f"The forecast's columns are {dict(table.schema)}, and must be {dict(schema)}.")
    runs, count = table["series_id"].rle().struct.unnest(), len(panel)
    index = {name: row for row, name in enumerate(panel.ids.tolist())}
    rows = np.array([index.get(name, count) for name in runs["value"].to_list()], dtype=np.int64)
    rows = rows.repeat(runs["len"].to_numpy())

    def per_series(wrong: np.ndarray) -> np.ndarray:
        return np.bincount(rows[wrong], minlength=count + 1)[:count]

    positions, on_grid = _positions(table["time"], panel)
    follows, starts = np.diff(positions, prepend=0) == 1, run_starts(rows)
    follows[starts] = positions[starts] >= np.append(panel.ends, 0)[rows[starts]]
    columns = [table[name].to_numpy() for name in ("forecast", "mean", *map(quantile_name, settings.quantiles))]
    chances = [table[chance_name(threshold)].to_numpy() for threshold in settings.thresholds]
    crossed = [low > high for low, high in pairwise(columns[2:])]
    none = np.zeros(table.height, dtype=bool)
    traits, lowest, highest = Traits.of(panel), np.min(columns, axis=0), np.max(columns, axis=0)
    bounds = Bounds.of(traits, settings.gap + settings.horizon)  # They are widest at the last step.
    floor, ceiling = (np.append(panel.with_base(one[:, -1:]), np.nan)[rows] for one in (bounds.lowest, bounds.highest))
    # Rounding may carry a count half a unit past its bound. A negative value has a check of its own.
    absurd = (highest > ceiling + 0.5) | ((lowest < floor - 0.5) & (floor != 0))
    is_closed, is_empty = ((table["fallback"] == REASONS[kind]).fill_null(False).to_numpy() for kind in (CLOSED, EMPTY))
    return pl.DataFrame(
        {
            "series_id": _ids(panel),
            "extra_steps": np.bincount(rows, minlength=count + 1)[:count] - settings.horizon,
            "misplaced": per_series(~(follows & on_grid)),
            "non_finite": per_series(~np.all([np.isfinite(column) for column in columns], axis=0) & ~is_empty),
            "crossed": per_series(np.any([none, *crossed], axis=0)),
            "negative": per_series(lowest < 0) * (panel.with_base(traits.minimum[:, None])[:, 0] >= 0),
            "absurd": per_series(absurd & ~is_closed),
            "bad_chances": per_series(np.any([none, *(~((p >= 0) & (p <= 1)) for p in chances)], axis=0) & ~is_empty),
        }
    )


def profile_totals(
    table: pl.DataFrame, sums: np.ndarray, sizes: np.ndarray, settings: TrainingSettings
) -> pl.DataFrame:
    """`sums` and `sizes` are [totals, steps]: the sums of the parts' published means, and of their sizes."""
    names = ("forecast", "mean", *map(quantile_name, settings.quantiles))
    columns = np.array([table[name].to_numpy().reshape(sums.shape) for name in names])
    wrong = {
        "apart": np.abs(columns[1] - sums) > 1e-9 * sizes,
        "non_finite": ~np.isfinite(columns).all(axis=0),
        "crossed": (np.diff(columns[2:], axis=0) < 0).any(axis=0),
        "negative": (columns[1] < 0) & (sums == sizes),
    }
    ids = table["series_id"].gather_every(settings.horizon)
    return pl.DataFrame({"series_id": ids} | {name: steps.sum(axis=1) for name, steps in wrong.items()})
