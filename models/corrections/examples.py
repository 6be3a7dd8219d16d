"""What the network missed in a panel's own past, with a row for each step of each past window."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nightcast.data_contracts.forecast import ODD_DECILES
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Goal
from nightcast.models.corrections.features import LIMIT, Features, widths_of
from nightcast.models.pretrained.past_windows import PastWindows, held_out_from, steps_since
from nightcast.models.pretrained.transformer import Transformer
from nightcast.models.pretrained.zero_shot import forecast_panel


class Rows(NamedTuple):
    """Sizes are in widths of the network's 80% interval."""

    table: np.ndarray
    misses: np.ndarray  # Of the median.
    offsets: np.ndarray  # [rows, ODD_DECILES]: the quantiles' distances from the median.
    window_ages: np.ndarray
    steps: np.ndarray
    rare: np.ndarray  # Whether a covariate that is nearly always 0 is not.

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(*(field[rows] for field in self))

    def split(self, horizon: int) -> tuple["Rows", "Rows"]:
        """The newest windows are held out, and training has no step as new as theirs."""
        age = held_out_from(self.window_ages, horizon)
        return self.take(self.window_ages - self.steps > age), self.take(self.window_ages <= age)


@dataclass(frozen=True)
class Examples:
    rows: Rows
    end: int  # Of the panel from which the ages count.

    @classmethod
    def draw(
        cls,
        network: Transformer,
        panel: Panel,
        features: Features,
        goal: Goal,
        most: tuple[int, int],
        earlier: Self | None,
    ) -> Self:
        """At `most` so many windows and rows. Those of an earlier fit are joined by some that the data has gained."""
        grown, (count, points) = steps_since(panel, earlier.end) if earlier else None, most
        windows = PastWindows.draw(panel, goal, count, grown)
        base = forecast_panel(network, windows.inputs, goal)
        widths = widths_of(base)
        usable = np.argwhere(~np.isnan(windows.truth) & (widths > 0))
        window, step = usable[spread_rows(len(usable), points * len(widths) // count if earlier else points)].T
        median, width = base.median[window, step], widths[window, step]
        rows = Rows(
            features.table(windows.inputs, base, goal)[window, step],
            np.clip((windows.truth[window, step] - median) / width, -LIMIT, LIMIT),
            ((base.quantiles[ODD_DECILES, window, step] - median) / width).T,
            windows.ages[window],
            step,
            features.rare_steps(windows.inputs, goal.horizon)[window, step],
        )
        if earlier:
            older = earlier.rows._replace(window_ages=earlier.rows.window_ages + grown)
            rows = Rows(*map(np.concatenate, zip(older, rows, strict=True)))
        return cls(rows, int(panel.ends.max()))
