"""A trained ensemble with all that it needs to forecast newer data."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.opening_times import closed_ahead
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import chance_name, quantile_name, step_table
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.local import fallback
from nightcast.models.rebasing import Published, limits_for, rebased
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
    group_levels: dict[str, list[float]] = field(repr=False)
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

    def rebased(self, panel: Panel) -> Panel:
        """The panel as the members learnt to see it, before its features are found."""
        return rebased(panel) if self.calibration else panel

    def outlook(self, panel: Panel) -> tuple[Outlook, np.ndarray]:
        """What may happen to each series, and the index of its fallback reason at each step."""
        traits, known = Traits.of(panel), self.config.inferred.closed_steps if self.config.inferred else ()
        outlook, reasons = self._as_modelled(panel, traits)
        closed = closed_ahead(panel, traits.observed < panel.lengths, self.goal.horizon, known)
        by_step = np.broadcast_to(reasons[:, None], (len(panel), self.goal.horizon))
        if closed is not None:
            by_step = np.where(closed, fallback.CLOSED, by_step)
        return Published(outlook, panel, closed), by_step

    def _as_modelled(self, panel: Panel, traits: Traits) -> tuple[Outlook, np.ndarray]:
        horizon = self.goal.horizon
        reasons = fallback.reasons(panel, self.goal, traits)
        modelled = np.flatnonzero(reasons == fallback.MODELLED)
        plausible = Bounds.of(traits, horizon)
        bounds = plausible.within(*limits_for(panel, self.config.minimum, self.config.maximum), traits.whole)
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
        levels = np.nan_to_num(fallback.last_level(panel))
        return levels[:, None].repeat(self.goal.horizon, axis=1)

    def _around(self, centre: np.ndarray, panel: Panel, traits: Traits) -> Spread:
        return self.intervals.around(centre, volatility(panel, self.goal, traits), traits)

    def table(self, panel: Panel) -> pl.DataFrame:
        size = max(POINTS_AT_ONCE // self.goal.horizon, 1)
        return pl.concat(self._table(panel.take(slice(first, first + size))) for first in range(0, len(panel), size))

    def _table(self, panel: Panel) -> pl.DataFrame:
        outlook, reasons = self.outlook(panel)
        columns, gap = {"forecast": outlook.forecast}, self.goal.gap
        columns |= {quantile_name(level): outlook.quantile(level) for level in self.config.quantiles}
        columns |= {chance_name(threshold): outlook.above(threshold) for threshold in self.config.thresholds}
        published = {name: one[:, gap:].astype(np.float64) for name, one in (columns | {"mean": outlook.mean}).items()}
        reasons, empty = reasons[:, gap:].copy(), np.flatnonzero(reasons[:, 0] == fallback.EMPTY)
        for row, group in zip(empty, fallback.groups_of(panel.take(empty), self.config.static), strict=True):
            levels = self.group_levels.get(group or "")
            reasons[row] = fallback.PLACED if levels else fallback.EMPTY
            for column, value in zip(published.values(), self._of_levels(levels), strict=True):
                column[row] = value
        why = pl.Series("fallback", [None, *fallback.REASONS]).gather(reasons.ravel() + 1)
        return step_table(panel.grid, panel.ids, panel.ends + gap, published).select(pl.exclude("mean"), why, "mean")

    def _of_levels(self, levels: list[float] | None) -> list[float]:
        """The columns of a series that is known only by its group's levels, or not at all."""
        config = self.config
        if not levels:
            return [np.nan] * (2 + len(config.quantiles) + len(config.thresholds))
        known = np.clip(levels, config.minimum, config.maximum)
        chances = [float(np.mean(known > threshold)) for threshold in config.thresholds]
        return [*np.interp([0.5, *config.quantiles], fallback.TENTHS, known), *chances, float(known.mean())]

    def day_table(self, panel: Panel) -> pl.DataFrame:
        days, thresholds = exceedance.Days.of(panel, self.goal.horizon, self.config.hours_end), self.config.thresholds
        mean, chances = days.chances(self.outlook(panel)[0], thresholds)
        columns = {"series_id": pl.Series(panel.ids[days.windows].tolist(), dtype=pl.String), "day": days.dates}
        table = pl.DataFrame(columns | {"mean": mean} | dict(zip(map(chance_name, thresholds), chances, strict=True)))
        return table.filter(panel.lengths[days.windows] > 0).fill_nan(None)
