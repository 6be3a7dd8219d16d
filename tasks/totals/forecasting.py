"""From the chunks of the parts' forecast, and the totals' own, to reconciled means and a table of totals."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Goal
from nightcast.models.local.fallback import EMPTY, IDLE, PLACED
from nightcast.models.traits import recent_sizes
from nightcast.models.uncertainty.dependence import Draws
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.tables import ForecastTables, TotalsForecast
from nightcast.tasks.totals import joint
from nightcast.tasks.totals.groups import Hierarchy
from nightcast.tasks.totals.tables import totals_table
from nightcast.tasks.validate.stages import validate_totals


def settings_of_totals(config: Config, goal: Goal) -> Config:
    """Totals are trained as their parts are. Limits, thresholds and ways to read data are the parts' alone."""
    kept = {"name", "horizon", "gap", "preset", "models", "extra_models", "seed", "folds"}
    time_limit = config.time_limit and config.time_limit / 4
    return Config.parse(
        config.model_dump(include=kept) | {"metric": goal.metric, "season": goal.season, "time_limit": time_limit}
    )


@dataclass(frozen=True)
class Sampling:
    """How many series each one stands for: in the sums that are wanted, and in the model's own totals.

    The second alone decides the means, so that they are the same whatever is asked for.
    """

    wanted: np.ndarray
    of_totals: np.ndarray
    draws: Draws
    totals: Hierarchy  # The model's own.

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        panel: Panel,
        hierarchy: Hierarchy | None = None,
        paths: int | None = None,
        seed: int = 0,
    ) -> Self:
        """For the sums of a `hierarchy`, or else for the model's own totals."""
        goal, sizes = predictor.goal, recent_sizes(panel, predictor.goal.recent)
        own = Hierarchy.of(panel, predictor.config.totals)
        hierarchy = hierarchy or own
        wanted = joint.drawn(hierarchy, sizes, goal)
        draws = Draws.of(panel, goal, paths or joint.path_count(hierarchy, goal), seed)
        of_totals = joint.drawn(own, sizes, goal) if predictor.totals else wanted
        return cls(wanted, of_totals, draws, own)

    @property
    def kept(self) -> np.ndarray:
        return self.wanted + self.of_totals > 0


def join_parts(
    predictor: Predictor, panel: Panel, tables: ForecastTables, sampling: Sampling, totals: ForecastTables | None
) -> tuple[ForecastTables, joint.Parts]:
    """Both with reconciled means, if there are `totals`, which are their own forecasts.

    The totals' history holds neither a new series nor one that has long been silent. So the first is added to their own
    forecasts, and the second counts as zero.
    """
    config, reasons, marginals = predictor.config, tables.reasons, tables.marginals
    mean, limits = tables.means(), (config.minimum, config.maximum)
    if totals:
        mean[reasons == IDLE], marginals = 0, marginals.zero_at((reasons == IDLE)[sampling.kept, None])
    rebased = predictor.rebased(panel)
    drawn = joint.Drawn.of(rebased, sampling.wanted, sampling.kept, marginals)
    if not (totals and predictor.totals):
        return tables, joint.Parts(drawn, sampling.draws, mean, mean, None, limits)
    hierarchy, draws = sampling.totals, Draws.of(panel, predictor.goal, joint.FEWEST_PATHS)
    cells = joint.Drawn.of(rebased, sampling.of_totals, sampling.kept, marginals).cells(
        hierarchy, hierarchy.cells_of(mean), draws
    )
    theirs = totals.marginals
    if (is_new := reasons == PLACED).any():
        theirs = theirs.plus(hierarchy.totals_of(hierarchy.cells_of(mean * is_new[:, None])))
    theirs = theirs.with_base(np.where(totals.reasons == EMPTY, np.nan, theirs.base))
    own = joint.OwnForecasts.of(theirs, joint.of_totals(cells, hierarchy), panel, predictor.totals.trusts)
    published = joint.reconciled_means(mean, tables.is_modelled(), hierarchy, own)
    if limits != (None, None):
        np.clip(published, *limits, out=published, where=published != mean)
    return replace(tables, reconciled=published), joint.Parts(drawn, sampling.draws, mean, published, own, limits)


def sum_up(
    predictor: Predictor, tables: ForecastTables, parts: joint.Parts, hierarchy: Hierarchy, history: Panel
) -> ForecastTables:
    """Add the table of totals, held to its contract. `history` is the totals' own."""
    table, published = totals_table(parts, hierarchy, predictor.config), tables.means()
    sums = hierarchy.totals_of(hierarchy.cells_of(published))
    sizes = hierarchy.totals_of(hierarchy.cells_of(np.abs(published, out=published)))
    verdicts = validate_totals(table, sums, sizes, predictor.config)
    return replace(tables, totals=TotalsForecast(table, history), verdicts=[*tables.verdicts, *verdicts])
