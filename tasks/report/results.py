"""A forecast with each series' recent history and errors, in which one series can be looked up."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, Self, get_args

import numpy as np
import polars as pl
from pydantic import BaseModel

from nightcast.data_contracts.batches import by_position
from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import quantile_name
from nightcast.models.evaluation.metrics import LABELS
from nightcast.models.traits import recent_sizes
from nightcast.tasks.ensemble.forecasting import number_columns
from nightcast.tasks.ensemble.predictor import Predictor, reason_column
from nightcast.tasks.ensemble.tables import ForecastTables, steps_of, written_together
from nightcast.tasks.storage.tables import in_parts, scan

FORECAST, TOTALS, SERIES = "forecast.parquet", "totals.parquet", "series.parquet"
MAX_HISTORY, MAX_HISTORY_VALUES = 1000, 12_000_000
MAX_SUGGESTED, ROWS_AT_ONCE = 2000, 1_000_000

Sort = Literal["series_id", "size", "error", "bias", "fallback", "alerts"]
LISTED = get_args(Sort)
Lookup = Callable[[np.ndarray], pl.DataFrame]  # From some series' rows, which must ascend.


class Facts(BaseModel):
    """What all the series share."""

    grid: Grid
    gap: int
    horizon: int
    metric: str
    columns: list[str]  # The forecast's numbers.
    band: list[str]  # Those of its widest interval.
    earlier: str  # What the errors are of.
    totals: int = 0  # So many of the last series are totals.


def _matches(lowered: pl.Series, query: str) -> pl.Series:
    """Which names hold each word, in any letter case."""
    found = lowered.is_not_null()
    for word in pl.Series([query]).str.normalize("NFC").str.to_lowercase().item().replace("_", " ").split():
        found &= lowered.str.contains(word, literal=True)
    return found


def row_named(names: pl.Series, name: str, may_guess: bool = False) -> int:
    """With `may_guess`, a part of a name serves if only one series has it."""
    if (row := names.index_of(name)) is not None:
        return row
    near = _matches(names.str.to_lowercase(), name).arg_true()
    if may_guess and len(near) == 1:
        return int(near[0])
    choices = (names.gather(near) if len(near) else names).head(MAX_SUGGESTED)
    raise NightcastError(f"There is no series {name[:200]!r}. {suggest(name[:200], choices)}")


def _listed(panel: Panel, width: int) -> pl.DataFrame:
    sizes = pl.Series(recent_sizes(panel, max(width // 3, 1)), nan_to_null=True)
    return pl.DataFrame({"series_id": pl.Series(panel.ids.tolist(), dtype=pl.String), "size": sizes})


def _histories(panel: Panel, width: int, exact: bool, rows: np.ndarray) -> pl.DataFrame:
    ends = panel.ends[rows]
    return pl.DataFrame(
        {"end": ends, "history": (panel.exact_window if exact else panel.window)(rows, ends - width, width)}
    )


def _joined(parts: Lookup, count: int, totals: Lookup) -> Lookup:
    """The rows past the first `count` are those of the totals."""

    def look_up(rows: np.ndarray) -> pl.DataFrame:
        found = [(parts, rows[rows < count]), (totals, rows[rows >= count] - count)]
        return pl.concat([source(own) for source, own in found if len(own)], how="diagonal_relaxed")

    return look_up


def _in_table(table: pl.LazyFrame, steps: int, rows: np.ndarray) -> pl.DataFrame:
    """Where each series has so many `steps`. Only the stretch that holds them is read, and that a part at a time."""
    rows = steps_of(rows, steps)
    parts = (rows[own] for own in by_position(rows, ROWS_AT_ONCE))
    return pl.concat(table.slice(int(p[0]), int(p[-1] - p[0]) + 1).collect()[p - p[0]].rechunk() for p in parts)


@dataclass(frozen=True)
class Results:
    """Its rows are the series, and then the totals, in the order of the forecasts."""

    facts: Facts
    index: pl.DataFrame
    details: Lookup  # Its row of the index, its history, and an earlier forecast of it.
    forecasts: Lookup

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        panel: Panel,
        tables: ForecastTables,
        errors: pl.DataFrame,
        earlier: str = "backtest",
        alerts: pl.DataFrame | None = None,
    ) -> Self:
        """`errors` are as `errors_by_series` gives them. A large panel keeps less of its history."""
        config, goal, totals = predictor.config, predictor.goal, tables.totals
        wanted = min(max(4 * goal.horizon, 4 * goal.season, 40), MAX_HISTORY, int(panel.lengths.max()))
        width = max(min(wanted, max(MAX_HISTORY_VALUES // len(panel), goal.horizon)), 1)
        index = _listed(panel, width).with_columns(reason_column(tables.reasons))
        counts = (errors.clear() if alerts is None else alerts).group_by("series_id").agg(alerts=pl.len())
        for more in (errors.select("series_id", "error", "bias").with_row_index("scored"), counts):
            index = index.join(more, on="series_id", how="left", maintain_order="left")
        exact = bool(panel.has_digits().any())
        histories: Lookup = partial(_histories, panel, width, exact)
        forecasts: Lookup = tables.of_series
        if totals:
            index = pl.concat([index, _listed(totals.history, width)], how="diagonal")
            histories = _joined(histories, len(panel), partial(_histories, totals.history, width, exact))
            forecasts = _joined(forecasts, len(panel), totals.of_series)
        scored, index = index["scored"], index.with_columns(pl.col("alerts").fill_null(0)).select(LISTED)

        def details(rows: np.ndarray) -> pl.DataFrame:
            before = errors.select(pl.col("earlier_first", "earlier").gather(scored.gather(rows)))
            return pl.concat([index[rows], histories(rows), before], how="horizontal")

        quantiles = [quantile_name(level) for level in config.quantiles]
        facts = Facts(
            grid=panel.grid,
            gap=goal.gap,
            horizon=config.horizon,
            metric=LABELS[goal.metric],
            columns=number_columns(config),
            band=[quantiles[0], quantiles[-1]] if len(quantiles) > 1 else quantiles,
            earlier=earlier,
            totals=len(totals.history) if totals else 0,
        )
        return cls(facts, index, details, forecasts)

    def write(self, folder: Path) -> None:
        """Beside the forecast's own tables."""
        parts = written_together(len(self.index), self.facts.horizon)
        metadata = {"nightcast": self.facts.model_dump_json()}
        table = in_parts(lambda: map(self.details, parts), self.details(parts[0][:1]).schema)
        table.sink_parquet(
            folder / SERIES, compression="lz4", statistics=False, row_group_size=len(parts[0]), metadata=metadata
        )

    @classmethod
    def read(cls, folder: Path, in_memory: bool = False) -> Self:
        """`in_memory` is for many lookups, which then outlive the files."""
        if not (folder / SERIES).is_file():
            raise NightcastError(
                f"{folder} has no {SERIES}. Give the folder of a run, or the config of a night that has run; "
                "if it is from an earlier Nightcast, run it again."
            )
        facts = Facts.model_validate_json(pl.read_parquet_metadata(folder / SERIES)["nightcast"])

        def opened(name: str, steps: int, *columns: str) -> Lookup:
            table = scan(folder / name).select(*columns)
            return partial(_in_table, table.collect().rechunk().lazy() if in_memory else table, steps)

        index = scan(folder / SERIES).select(LISTED).collect()
        forecasts = opened(FORECAST, facts.horizon, "time", *facts.columns)
        if facts.totals:
            totals = opened(TOTALS, facts.horizon, "time", *facts.columns)
            forecasts = _joined(forecasts, len(index) - facts.totals, totals)
        return cls(facts, index, opened(SERIES, 1, "*"), forecasts)

    @cached_property
    def _lowered(self) -> pl.Series:
        return self.index["series_id"].str.to_lowercase()

    def search(self, query: str = "", sort: Sort = "size", descending: bool = True, limit: int = 50) -> dict[str, Any]:
        found = self.index.filter(_matches(self._lowered, query))
        first = found.sort(sort, descending=descending, nulls_last=True, maintain_order=True).head(limit)
        return {"count": len(found), "series": first.to_dicts()}

    def row_of(self, name: str, may_guess: bool = False) -> int:
        return row_named(self.index["series_id"], name, may_guess)

    def forecast_of(self, rows: Sequence[int] | np.ndarray) -> pl.DataFrame:
        """The time and the numbers of each of their steps. The rows must ascend."""
        return self.forecasts(np.asarray(rows)).select("time", *self.facts.columns)

    def view(self, rows: Sequence[int] | np.ndarray) -> pl.DataFrame:
        """All that the page shows of each, with a list for each of the forecast's columns."""
        numbers = self.forecast_of(rows).select(pl.col(self.facts.columns).reshape((-1, self.facts.horizon)))
        return self.details(np.asarray(rows)).hstack(numbers)
