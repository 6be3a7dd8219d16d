"""A second opinion that knows no forecast: each step as a multiple of its series' level, from covariates and calendar.

Where those explain nearly everything, as promotions and pay days do in a chain of shops, this beats any correction of
the network, whose forecast they have already confused. Elsewhere it is poor, and gets no weight.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, spread_rows
from nightcast.models.base import Goal
from nightcast.models.corrections.features import Features, covariate_window

if TYPE_CHECKING:
    from lightgbm import Booster

WEIGHTS = np.array([0, 0.15, 0.3, 0.5, 0.7, 0.85])
LEAST_GAIN = 0.01
POINTS, LEAST_STEPS = 150_000, 1100  # To learn from. The steps make three years of days.
OWN_SEASONS, LEVEL_SEASONS = 100, 8  # Those that show a series' own shape, and its present level.
NEIGHBOURING_STEPS = 2


def _table(panel: Panel, features: Features, season: int, back: int, width: int) -> np.ndarray:
    """[series, width, features], from so many steps `back` before each series' end."""
    steps, reach = min(int(panel.lengths.max()) // season + 1, OWN_SEASONS) * season, NEIGHBOURING_STEPS
    y = panel.window(slice(None), panel.ends - steps, steps)
    y = y / (row_mean(np.abs(y))[:, None] + np.float32(1e-9))
    shape = row_mean(y.reshape(len(panel), -1, season).swapaxes(1, 2))
    rest = y - np.tile(shape, steps // season)
    columns = [shape[:, (np.arange(width) - back) % season], *features.dates(panel, -back, width)]
    for name in features.future:
        past = np.where(np.isnan(y), np.nan, covariate_window(panel, "future", name, steps, 0))
        past -= row_mean(past)[:, None]
        columns.append((row_mean(past * rest) / np.sqrt(row_mean(past * past) + 1e-12))[:, None])
        around = covariate_window(panel, "future", name, back + reach, width - back + reach)
        columns += [around[:, shift : shift + width] for shift in range(2 * reach + 1)]
    return np.stack(np.broadcast_arrays(*columns), axis=2, dtype=np.float32)


@dataclass(frozen=True)
class Profile:
    booster: "Booster"
    end: int  # Of the panel that it learnt from.

    @classmethod
    def fit(cls, panel: Panel, features: Features, goal: Goal, seed: int) -> Self | None:
        import lightgbm

        width = int(min(panel.lengths.max(), max(LEAST_STEPS, POINTS // len(panel))))
        sample = panel.take(spread_rows(len(panel), 2 * POINTS // max(width, 1)))
        y = sample.window(slice(None), sample.ends - width, width)
        scale = row_mean(np.abs(y))[:, None]
        if not len(usable := np.argwhere(~np.isnan(y) & (scale > 0))):
            return None
        cells = tuple(usable[spread_rows(len(usable), POINTS)].T)
        settings = {"objective": "huber", "alpha": 0.2, "num_leaves": 63, "learning_rate": 0.15, "seed": seed}
        settings |= {"verbosity": -1, "deterministic": True, "force_col_wise": True}
        data = lightgbm.Dataset(
            _table(sample, features, goal.season, width, width)[cells], y[cells] / scale[cells[0], 0]
        )
        return cls(
            lightgbm.train(settings | {"num_threads": torch.get_num_threads()}, data, 200), int(panel.ends.max())
        )

    def forecast(self, panel: Panel, features: Features, goal: Goal) -> np.ndarray:
        """[series, horizon]. NaN for a series that has no present level."""
        back = LEVEL_SEASONS * goal.season
        table = _table(panel, features, goal.season, back, back + goal.horizon)
        found = self.booster.predict(table.reshape(-1, table.shape[2]), num_threads=torch.get_num_threads())
        multiples, y = np.reshape(found, table.shape[:2]), panel.window(slice(None), panel.ends - back, back)
        usual = row_mean(np.where(np.isnan(y), np.nan, multiples[:, :back]))
        return (multiples[:, back:] * (row_mean(y) / np.where(np.abs(usual) > 0.1, usual, np.nan))[:, None]).astype(
            "f4"
        )

    def as_json(self) -> dict[str, Any]:
        return {"booster": self.booster.model_to_string(), "end": self.end}

    @classmethod
    def of_json(cls, saved: dict[str, Any]) -> Self:
        import lightgbm

        return cls(lightgbm.Booster(model_str=saved["booster"]), saved["end"])


def weight_from(errors: list[float]) -> tuple[float, float]:
    """From the summed error at each of WEIGHTS: the best, if it gains enough, and the share of the error it leaves."""
    best = int(np.argmin(errors))
    left = errors[best] / errors[0] if errors[0] > 0 else 1.0
    return (float(WEIGHTS[best]), left) if left < 1 - LEAST_GAIN else (0.0, 1.0)
