"""A trained ensemble with all that it needs to forecast newer data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np
import polars as pl

from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.opening_times import closed_ahead
from nightcast.data_contracts.panel import Panel, Rows
from nightcast.data_contracts.schemas import chance_name, id_table, with_labels
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Fitted, Goal
from nightcast.models.ensemble import Ensemble
from nightcast.models.local import fallback
from nightcast.models.local.analogues import Placed
from nightcast.models.rebasing import Published, limits_for, rebased
from nightcast.models.threads import side_by_side
from nightcast.models.traits import Traits
from nightcast.models.uncertainty import exceedance
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.calibration import Calibration
from nightcast.models.uncertainty.distribution import Distribution, Outlook
from nightcast.models.uncertainty.intervals import Intervals, Spread, volatility
from nightcast.models.uncertainty.marginals import Marginals
from nightcast.tasks.featurize.features import featurize
from nightcast.tasks.validate.future import check_future

POINTS_AT_ONCE = 100_000  # Each has all its quantiles, from every member.

R = TypeVar("R")


def reason_column(reasons: np.ndarray) -> pl.Series:
    """Why series fell back, in words; null where a model forecast."""
    return pl.Series("fallback", [None, *fallback.REASONS]).gather(reasons - fallback.MODELLED)


@dataclass(frozen=True)
class Totals:
    """What forecasts the totals in their own right, how far each level is trusted, and how each fared."""

    predictor: "Predictor"
    trusts: tuple[float, ...]
    leaderboard: pl.DataFrame

    def errors(self) -> Iterator[tuple[str, int, dict[str, float]]]:
        """Each level, its number of totals, and each model's error. The first model stands for what is `published`."""
        for (level, count), rows in self.leaderboard.group_by("level", "totals", maintain_order=True):
            yield level, count, {"published": rows[0, "error"]} | dict(rows.select("model", "error").iter_rows())


@dataclass(frozen=True)
class Predictor:
    """Its methods forecast a panel that is `ready`."""

    config: Config
    goal: Goal
    grid: Grid
    neighbours: int
    ensemble: Ensemble = field(repr=False)
    calibration: Calibration | None = field(repr=False)  # A model of format 1 has none, and blends points.
    intervals: Intervals = field(repr=False)  # Around a fallback, or around such a blend.
    trained_until: int  # The grid position after the last that training saw.
    leaderboard: pl.DataFrame = field(repr=False)
    totals: Totals | None = field(default=None, repr=False)
    placed: Placed | None = field(default=None, repr=False)  # The new series of the panel at hand. Never saved.

    @property
    def forecasts_days(self) -> bool:
        return bool(self.config.thresholds) and exceedance.has_days(self.grid)

    @property
    def metric(self) -> str:
        """That of the leaderboard."""
        return self.config.metric or self.goal.metric

    @property
    def members(self) -> list[Fitted]:
        """The first seed of each, those of the totals included."""
        own = [seeds[0] for seeds in self.ensemble.members.values()]
        return own + (self.totals.predictor.members if self.totals else [])

    def with_settings(self, config: Config, *names: str) -> Self:
        return replace(self, config=self.config.model_copy(update=config.model_dump(include=set(names))))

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

    def with_shared_features(self, panel: Panel) -> Panel:
        """Neighbours are found among all the series. A panel that has them is small, and gets all its features here."""
        return self._featurized(panel) if self.neighbours else panel

    def with_own_features(self, series: Panel) -> Panel:
        """Some of the series that `with_shared_features` gave, ready to be forecast."""
        return series if self.neighbours else self._featurized(series)

    def _featurized(self, panel: Panel) -> Panel:
        return featurize(own := self.rebased(panel), self.goal.seasons, self.neighbours).attach(own)

    def ready(self, panel: Panel, rows: Rows = slice(None)) -> Panel:
        return self.with_own_features(self.with_shared_features(panel).take(rows))

    def outlook(self, panel: Panel) -> tuple[Published, np.ndarray]:
        """What may happen to each series, and the index of its fallback reason."""
        traits, known = Traits.of(panel), self.config.inferred.closed_steps if self.config.inferred else ()
        outlook, reasons = self._as_modelled(panel, traits)
        closed = closed_ahead(panel, traits.observed < panel.lengths, self.goal.horizon, known)
        return Published(outlook, panel, closed), reasons

    def _as_modelled(self, panel: Panel, traits: Traits) -> tuple[Outlook, np.ndarray]:
        horizon = self.goal.horizon
        reasons = fallback.reasons(panel, self.goal, traits)
        modelled, (new, theirs) = np.flatnonzero(reasons == fallback.MODELLED), self._place(panel, traits)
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
        forecast.put(new, theirs)
        reasons[new] = fallback.PLACED
        return Distribution(
            bounds.clip(forecast), bounds, traits.whole, self.goal.metric, self.calibration.paths
        ), reasons

    def _place(self, panel: Panel, traits: Traits) -> tuple[np.ndarray, Forecast]:
        """The rows of the new series that have analogues, and their forecasts, from which they take their traits."""
        if not self.placed:
            return np.zeros(0, int), Forecast.empty(0, self.goal.horizon)
        index = {name: row for row, name in enumerate(self.placed.ids.tolist())}
        rows = np.array([row for row in np.flatnonzero(panel.lengths == 0) if panel.ids[row] in index], int)
        theirs, placed = np.array([index[name] for name in panel.ids[rows]], int), self.placed.forecast
        quantiles = placed.quantiles[:, theirs]
        traits.minimum[rows], traits.maximum[rows] = quantiles[0].min(axis=1), quantiles[-1].max(axis=1)
        traits.whole[rows] = self.placed.whole[theirs]
        return rows, Forecast(quantiles, placed.mean[theirs])

    def _last_levels(self, panel: Panel) -> np.ndarray:
        levels = np.nan_to_num(fallback.last_level(panel))
        return levels[:, None].repeat(self.goal.horizon, axis=1)

    def _around(self, centre: np.ndarray, panel: Panel, traits: Traits) -> Spread:
        return self.intervals.around(centre, volatility(panel, self.goal, traits), traits)

    def by_block(self, function: Callable[[slice], R], series: int) -> list[R]:
        """For each block of the rows. The blocks go side by side if every member allows it."""
        blocks = slices(series, POINTS_AT_ONCE // self.goal.horizon)
        return side_by_side(function, blocks) if self.ensemble.is_thread_safe else list(map(function, blocks))

    def marginals(self, panel: Panel) -> Marginals:
        return Marginals.concatenate(
            self.by_block(lambda rows: self.outlook(panel.take(rows))[0].marginals, len(panel))
        )

    def day_table(self, outlook: Published) -> pl.DataFrame:
        panel, thresholds = outlook.panel, self.config.thresholds
        days = exceedance.Days.of(panel, self.goal.horizon, self.config.hours_end)
        mean, chances = days.chances(outlook, thresholds)
        columns = {"series_id": pl.Series(panel.ids[days.windows].tolist(), dtype=pl.String), "day": days.dates}
        table = pl.DataFrame(columns | {"mean": mean} | dict(zip(map(chance_name, thresholds), chances, strict=True)))
        table = with_labels(table, id_table(panel.labels), days.windows)
        return table.filter(panel.lengths[days.windows] > 0).fill_nan(None)
