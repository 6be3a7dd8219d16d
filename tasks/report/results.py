"""A forecast with each series' recent history and errors, in which one series can be looked up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name
from nightcast.models.arrays import row_mean
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.ensemble.forecasting import ForecastTables
from nightcast.tasks.ensemble.predictor import Predictor, reason_column
from nightcast.tasks.storage.tables import scan

FORECAST, TOTALS, SERIES = "forecast.parquet", "totals.parquet", "series.parquet"
LISTED = ("series_id", "size", "error", "bias", "fallback", "alerts")
MAX_HISTORY, MAX_HISTORY_VALUES = 1000, 12_000_000
MAX_SUGGESTED, ROWS_AT_ONCE = 2000, 1_000_000

Sort = Literal["series_id", "size", "error", "bias", "fallback", "alerts"]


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


def _histories(panel: Panel, width: int) -> pl.DataFrame:
    window = panel.exact_window if panel.has_digits().any() else panel.window
    history = window(slice(None), panel.ends - width, width)
    names, sizes = pl.Series(panel.ids.tolist(), dtype=pl.String), row_mean(np.abs(history[:, -max(width // 3, 1) :]))
    return pl.DataFrame({"series_id": names, "end": panel.ends, "size": sizes.astype(float), "history": history})


@dataclass(frozen=True)
class Results:
    """`index` and `details` have a row for each series, and then for each total, in the order of the forecasts."""

    facts: Facts
    index: pl.DataFrame
    details: pl.LazyFrame  # Its history, and an earlier forecast of it.
    forecast: pl.LazyFrame
    totals: pl.LazyFrame | None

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
        table = _histories(panel, width).with_columns(reason_column(tables.reasons))
        counts = (errors.clear() if alerts is None else alerts).group_by("series_id").agg(alerts=pl.len())
        for more in (errors, counts):
            table = table.join(more, on="series_id", how="left", maintain_order="left")
        if totals:
            sums = _histories(totals.history, width).cast({"history": table["history"].dtype})
            table = pl.concat([table, sums], how="diagonal")
        table = table.with_columns(pl.col("size").fill_nan(None), pl.col("alerts").fill_null(0))
        quantiles = [quantile_name(level) for level in config.quantiles]
        facts = Facts(
            grid=panel.grid,
            gap=goal.gap,
            horizon=config.horizon,
            metric=LABELS[goal.metric],
            columns=["forecast", *quantiles, *map(chance_name, config.thresholds), "mean"],
            band=[quantiles[0], quantiles[-1]] if len(quantiles) > 1 else quantiles,
            earlier=earlier,
            totals=len(totals.history) if totals else 0,
        )
        return cls(facts, table.select(LISTED), table.lazy(), tables.table, totals.table.lazy() if totals else None)

    def write(self, folder: Path) -> None:
        """Beside the forecast's own tables."""
        metadata = {"nightcast": self.facts.model_dump_json()}
        self.details.collect().write_parquet(folder / SERIES, compression="lz4", statistics=False, metadata=metadata)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / SERIES).is_file():
            raise NightcastError(
                f"{folder} has no {SERIES}. Give the folder of a run, or the config of a night that has run; "
                "if it is from an earlier Nightcast, run it again."
            )
        facts = Facts.model_validate_json(pl.read_parquet_metadata(folder / SERIES)["nightcast"])
        details, forecast, totals = (scan(folder / name) for name in (SERIES, FORECAST, TOTALS))
        return cls(facts, details.select(LISTED).collect(), details, forecast, totals if facts.totals else None)

    def in_memory(self) -> Self:
        """For many lookups, which then outlive the files. A row's text is its series', so the forecast keeps none."""
        kept = ["time", *self.facts.columns]
        details, forecast = (table.collect().rechunk().lazy() for table in (self.details, self.forecast.select(kept)))
        return replace(
            self,
            details=details,
            forecast=forecast,
            totals=self.totals.collect().lazy() if self.totals is not None else None,
        )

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
        horizon, parts, rows = self.facts.horizon, len(self.index) - self.facts.totals, np.asarray(rows)
        tables = []
        for table, own in ((self.forecast, rows[rows < parts]), (self.totals, rows[rows >= parts] - parts)):
            if table is not None and len(own):
                cells = (own[:, None] * horizon + np.arange(horizon)).ravel()
                tables.append(_rows(table.select("time", *self.facts.columns), cells))
        return pl.concat(tables)

    def view(self, rows: Sequence[int] | np.ndarray) -> pl.DataFrame:
        """All that the page shows of each, with a list for each of the forecast's columns."""
        numbers = self.forecast_of(rows).select(pl.col(self.facts.columns).reshape((-1, self.facts.horizon)))
        return _rows(self.details, np.asarray(rows)).hstack(numbers)


def _rows(table: pl.LazyFrame, rows: np.ndarray) -> pl.DataFrame:
    """In ascending order. Only the stretch that holds them is read, and that a part at a time."""
    parts = np.split(rows, np.flatnonzero(np.diff(rows // ROWS_AT_ONCE)) + 1)
    return pl.concat(table.slice(int(p[0]), int(p[-1] - p[0]) + 1).collect()[p - p[0]].rechunk() for p in parts)
