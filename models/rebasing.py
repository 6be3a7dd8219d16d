"""A meter near 123,456,789 that rises by five a day has too many digits for a model, so models see its distance
from a base. Whatever is published gets the base back."""

from dataclasses import dataclass, replace

import numpy as np

from nightcast.data_contracts.digits import Digits, narrowed
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.bounds import Limit
from nightcast.models.uncertainty.distribution import Outlook
from nightcast.models.uncertainty.marginals import Marginals

FIRST_STEPS = 32
FINEST = 4e-6  # A typical change below this share of the level is lost among the roundings of float32,
STEADY = 0.05  # and a base helps if the series keeps within this share of it.


def _bases(panel: Panel) -> np.ndarray:
    """Just above a meter's first value, so that no model takes the base for a floor. It is 0 for any other series."""
    bases, start = np.zeros(len(panel)), panel.window(slice(None), panel.starts, FIRST_STEPS)
    rows = np.flatnonzero(row_mean(np.abs(np.diff(start))) < FINEST * np.abs(start[:, 0]))
    exact, traits = panel.exact_window(rows, panel.starts[rows], FIRST_STEPS), Traits.of(panel.take(rows))
    first, change = exact[:, 0], row_mean(np.abs(np.diff(exact)))
    is_meter = (change > 0) & (traits.maximum - traits.minimum < STEADY * np.abs(first))
    is_whole = ~(np.floor(exact) < exact).any(axis=1)
    bases[rows[is_meter]] = (first + np.where(is_whole, np.ceil(change), change))[is_meter]
    return bases


def rebased(panel: Panel, known: Panel | None = None) -> Panel:
    """The panel itself, unless it has such a meter. `known` is the part of it from which that may be decided."""
    if panel.base is not None or not (bases := _bases(panel if known is None else known)).any():
        return panel
    own = panel.packed()
    exact = own.digits.restore(own.values, np.arange(len(own.values)))
    return replace(own, values=narrowed(exact - bases.repeat(own.spans)), digits=Digits(), base=bases)


def limits_for(panel: Panel, minimum: float | None, maximum: float | None) -> tuple[Limit, Limit]:
    """The user's limits, less each series' base."""
    low, high = (None if limit is None else panel.less_base(limit) for limit in (minimum, maximum))
    return low, high


@dataclass(frozen=True)
class Published:
    """An `Outlook` in the data's own terms: with each series' base, and zero at closed steps."""

    inner: Outlook
    panel: Panel
    closed: np.ndarray | None = None  # [series, steps]

    def _own(self, values: np.ndarray) -> np.ndarray:
        values = self.panel.with_base(values)
        return values if self.closed is None else np.where(self.closed, 0, values)

    @property
    def forecast(self) -> np.ndarray:
        return self._own(self.inner.forecast)

    @property
    def mean(self) -> np.ndarray:
        return self._own(self.inner.mean)

    @property
    def marginals(self) -> Marginals:
        marginals = self.inner.marginals.with_base(self.panel.base)
        return marginals if self.closed is None else marginals.zero_at(self.closed)

    def quantile(self, level: float) -> np.ndarray:
        return self._own(self.inner.quantile(level))

    def above(self, threshold: float | np.ndarray) -> np.ndarray:
        chance = self.inner.above(self.panel.less_base(threshold))
        return chance if self.closed is None else np.where(self.closed, np.reshape(threshold, (-1, 1)) < 0, chance)

    def scenario(self, index: int) -> np.ndarray:
        return self._own(self.inner.scenario(index))

    @property
    def scenarios(self) -> int:
        return self.inner.scenarios
