"""A trained ensemble with all that it needs to forecast newer data."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name, step_table
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.local import fallback
from nightcast.models.traits import Traits
from nightcast.models.uncertainty import exceedance
from nightcast.models.uncertainty.intervals import Distribution, Intervals, volatility
from nightcast.tasks.validate.future import check_future


@dataclass(frozen=True)
class Predictor:
    """Its methods take a panel that has its features attached, or a chunk of one."""

    config: Config
    goal: Goal
    grid: Grid
    neighbours: int
    ensemble: Ensemble = field(repr=False)
    intervals: Intervals = field(repr=False)
    typical_levels: list[float] = field(repr=False)
    trained_until: int  # The grid position after the last that training saw.
    leaderboard: pl.DataFrame = field(repr=False)

    @property
    def forecasts_days(self) -> bool:
        return bool(self.config.thresholds) and exceedance.has_days(self.grid)

    def of_ensemble(self, column: str) -> float:
        """The ensemble's own figure in the leaderboard."""
        return self.leaderboard.filter(model="ensemble")[column].item()

    def check_fits(self, panel: Panel) -> None:
        if (panel.grid.unit, panel.grid.step) != (self.grid.unit, self.grid.step):
            raise NightcastError(
                f"The model was trained on {self.grid.name} data, and this data is {panel.grid.name}. "
                "Give it data of the same frequency, or train a new model."
            )
        check_future(panel, self.goal.horizon)

    def distribution(self, panel: Panel) -> tuple[Distribution, np.ndarray]:
        """What may happen to each series, and the index of its fallback reason."""
        traits = Traits.of(panel)
        reasons = fallback.reasons(panel, self.goal, traits)
        modelled, others = np.flatnonzero(reasons == fallback.MODELLED), np.flatnonzero(reasons != fallback.MODELLED)
        lowest, median = self.typical_levels[0], self.typical_levels[50]
        centre = np.empty((len(panel), self.goal.horizon), dtype=np.float32)
        centre[modelled] = self.ensemble.predict(panel.take(modelled))
        centre[others] = np.nan_to_num(fallback.last_level(panel.take(others)), nan=median)[:, None]
        empty = traits.observed == 0
        traits.minimum[empty], traits.whole[empty] = lowest, median.is_integer()
        return self.intervals.around(traits.clip(centre), volatility(panel, self.goal, traits), traits), reasons

    def table(self, panel: Panel) -> pl.DataFrame:
        distribution, reasons = self.distribution(panel)
        columns, empty, gap = {"forecast": distribution.forecast}, distribution.traits.observed == 0, self.goal.gap
        for level in self.config.quantiles:
            columns[quantile_name(level)] = distribution.quantile(level)
            columns[quantile_name(level)][empty] = self.typical_levels[round(100 * level)]
        for threshold in self.config.thresholds:
            columns[chance_name(threshold)] = distribution.above(threshold)
            columns[chance_name(threshold)][empty] = np.mean(np.array(self.typical_levels) > threshold)
        published = {name: column[:, gap:].astype(np.float64) for name, column in columns.items()}
        why = pl.Series("fallback", [None, *fallback.REASONS]).gather((reasons + 1).repeat(self.config.horizon))
        return step_table(panel.grid, panel.ids, panel.ends + gap, published).with_columns(why)

    def day_table(self, panel: Panel) -> pl.DataFrame:
        days, thresholds = exceedance.Days.of(panel, self.goal.horizon), self.config.thresholds
        mean, chances = days.chances(self.distribution(panel)[0], thresholds)
        columns = {"series_id": pl.Series(panel.ids[days.windows].tolist(), dtype=pl.String), "day": days.dates}
        table = pl.DataFrame(columns | {"mean": mean} | dict(zip(map(chance_name, thresholds), chances, strict=True)))
        return table.fill_nan(None)
