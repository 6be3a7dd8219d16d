"""A trained ensemble with all that it needs to forecast newer data."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name, step_table
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.local import fallback
from nightcast.models.traits import Traits
from nightcast.models.uncertainty import exceedance
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.calibration import Calibration
from nightcast.models.uncertainty.distribution import Distribution, Outlook
from nightcast.models.uncertainty.intervals import Intervals, Spread, volatility
from nightcast.tasks.validate.future import check_future

POINTS_AT_ONCE = 100_000  # Each has all its quantiles, from every member.


@dataclass(frozen=True)
class Predictor:
    """Its methods take a panel that has its features attached, or a chunk of one."""

    config: Config
    goal: Goal
    grid: Grid
    neighbours: int
    ensemble: Ensemble = field(repr=False)
    calibration: Calibration | None = field(repr=False)  # A model of format 1 has none, and blends points.
    intervals: Intervals = field(repr=False)  # Around a fallback, or around such a blend.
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

    def outlook(self, panel: Panel) -> tuple[Outlook, np.ndarray]:
        """What may happen to each series, and the index of its fallback reason."""
        traits, horizon = Traits.of(panel), self.goal.horizon
        reasons = fallback.reasons(panel, self.goal, traits)
        empty, modelled = traits.observed == 0, np.flatnonzero(reasons == fallback.MODELLED)
        traits.minimum[empty], traits.whole[empty] = self.typical_levels[0], self.typical_levels[50].is_integer()
        plausible = Bounds.of(traits, horizon)
        bounds = plausible.within(self.config.minimum, self.config.maximum, traits.whole)
        if self.calibration is None:
            centre, others = np.empty((len(panel), horizon), np.float32), np.flatnonzero(reasons != fallback.MODELLED)
            centre[others] = self._last_levels(panel.take(others))
            centre[modelled] = self.ensemble.predict(panel.take(modelled))
            return self._around(bounds.clip_points(centre), panel, traits).within(bounds), reasons
        forecast = Forecast.empty(len(panel), horizon)
        if len(modelled):
            blended, fine = self.ensemble.forecast(
                panel.take(modelled), traits.take(modelled), plausible.take(modelled)
            )
            forecast.put(modelled, self.calibration.apply(blended))
            reasons[modelled[~fine]] = fallback.IMPLAUSIBLE
        if len(others := np.flatnonzero(reasons != fallback.MODELLED)):
            rest = panel.take(others)
            forecast.put(others, self._around(self._last_levels(rest), rest, traits.take(others)).as_forecast())
        return Distribution(
            bounds.clip(forecast), bounds, traits.whole, self.goal.metric, self.calibration.paths
        ), reasons

    def _last_levels(self, panel: Panel) -> np.ndarray:
        levels = np.nan_to_num(fallback.last_level(panel), nan=self.typical_levels[50])
        return levels[:, None].repeat(self.goal.horizon, axis=1)

    def _around(self, centre: np.ndarray, panel: Panel, traits: Traits) -> Spread:
        return self.intervals.around(centre, volatility(panel, self.goal, traits), traits)

    def table(self, panel: Panel) -> pl.DataFrame:
        size = max(POINTS_AT_ONCE // self.goal.horizon, 1)
        return pl.concat(self._table(panel.take(slice(first, first + size))) for first in range(0, len(panel), size))

    def _table(self, panel: Panel) -> pl.DataFrame:
        outlook, reasons = self.outlook(panel)
        columns, empty, gap = {"forecast": outlook.forecast}, reasons == fallback.EMPTY, self.goal.gap
        for level in self.config.quantiles:
            columns[quantile_name(level)] = np.where(
                empty[:, None], self.typical_levels[round(100 * level)], outlook.quantile(level)
            )
        for threshold in self.config.thresholds:
            columns[chance_name(threshold)] = outlook.above(threshold)
            columns[chance_name(threshold)][empty] = np.mean(np.array(self.typical_levels) > threshold)
        columns["mean"] = np.where(empty[:, None], float(np.mean(self.typical_levels)), outlook.mean)
        published = {name: column[:, gap:].astype(np.float64) for name, column in columns.items()}
        why = pl.Series("fallback", [None, *fallback.REASONS]).gather((reasons + 1).repeat(self.config.horizon))
        return step_table(panel.grid, panel.ids, panel.ends + gap, published).select(pl.exclude("mean"), why, "mean")

    def day_table(self, panel: Panel) -> pl.DataFrame:
        days, thresholds = exceedance.Days.of(panel, self.goal.horizon), self.config.thresholds
        mean, chances = days.chances(self.outlook(panel)[0], thresholds)
        columns = {"series_id": pl.Series(panel.ids[days.windows].tolist(), dtype=pl.String), "day": days.dates}
        table = pl.DataFrame(columns | {"mean": mean} | dict(zip(map(chance_name, thresholds), chances, strict=True)))
        return table.fill_nan(None)
