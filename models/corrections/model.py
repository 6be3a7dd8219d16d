"""The pretrained network, whose quantiles are moved and stretched by what was learnt from its past misses.

A correction is three numbers: the shift in widths, and the logarithms of the stretch below and above the median.
"""

import json
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, History, Model
from nightcast.models.corrections.closures import Closures, closed_steps, find_closures, while_open
from nightcast.models.corrections.examples import Examples
from nightcast.models.corrections.features import Features, widths_of
from nightcast.models.corrections.mlp import Mlp
from nightcast.models.corrections.trees import Boosting, Trees
from nightcast.models.network import require_positive
from nightcast.models.pretrained import zero_shot
from nightcast.models.pretrained.zero_shot import FittedPretrained, forecast_panel
from nightcast.models.registry import register

MIN_POINTS = 100
EVENT_FROM, EVENT_AT = 1.0, 2.0  # Shifts, in widths, at which a step begins to be an event, and wholly is one.
DISAGREEMENT = 0.5  # The most by which the MLP may differ from the trees: it smears a sharp peak over the days around.
TREES, MLP = "trees.json", "mlp.safetensors"


@register("trees")
@register("trees-mlp", mlp_steps=1200)
@dataclass(frozen=True)
class Corrected(Model):
    prior = 3.0

    @dataclass(frozen=True)
    class Options:
        windows: int = 1500
        points: int = 50_000  # The most steps of those windows to learn from.
        trees: int = 250
        leaves: int = 31
        learning_rate: float = 0.06
        mlp_steps: int = 0  # With any, an MLP gives half of the correction.

        def __post_init__(self) -> None:
            require_positive(self, "windows", "points", "trees", "leaves", "learning_rate")
            require_positive(self, "mlp_steps", or_zero=True)

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        """A first fit holds out the newest windows, to find how many trees help. A later one grows that many anew."""
        options, deadline = self.options, time.monotonic() + (np.inf if time_limit is None else time_limit)
        if isinstance(warm, FittedCorrected):
            fit = replace(warm, model=self, history=History())
        else:
            fit = FittedCorrected(self, zero_shot.shipped(), History(), Features.of(panel), find_closures(panel))
        history, most = while_open(panel, fit.closures), (options.windows, options.points)
        fit.examples = Examples.draw(fit.network, history, fit.features, self.goal, most, fit.examples)
        rows, boosting = fit.examples.rows, Boosting(options.leaves, options.learning_rate, self.seed, deadline)
        if len(rows.misses) < MIN_POINTS:
            return fit
        if fit.trees:
            fit.trees, fit.history = boosting.again(rows, fit.trees)
        if fit.mlp:
            fit.mlp = fit.mlp.continued(rows, round(effort * options.mlp_steps), self.seed, deadline)
        training, held_out = rows.split(self.goal.horizon)
        if not fit.trees and len(training.misses) >= MIN_POINTS / 2:
            fit.trees, fit.history = boosting.first(training, held_out, options.trees)
            if options.mlp_steps and not fit.mlp:
                fit.mlp = Mlp.first_fit(training, held_out, options.mlp_steps, self.seed, deadline)
        rare = rows.take(rows.rare)
        left = rare._replace(misses=rare.misses - fit.usual_corrections(rare.table)[:, 0])
        fit.rare_trees = boosting.for_rare_steps(left, self.goal.season)
        return fit

    def load(self, folder: Path) -> Fitted:
        saved, network = json.loads((folder / TREES).read_text()), zero_shot.load(folder / zero_shot.WEIGHTS)
        features, mlp = Features.of_json(saved["features"]), Mlp.load(folder / MLP) if saved["mlp"] else None
        trees, rare_trees = (one and Trees.of_json(one) for one in saved["trees"])
        return FittedCorrected(self, network, History(), features, saved["closures"], trees, rare_trees, mlp)


@dataclass(eq=False)
class FittedCorrected(FittedPretrained):
    features: Features
    closures: Closures
    trees: Trees | None = None  # None if there was too little to learn from, or none helped.
    rare_trees: Trees | None = None  # For what the others leave at rare steps.
    mlp: Mlp | None = None
    examples: Examples | None = None  # For the next fit in this process; they are not saved.

    def usual_corrections(self, table: np.ndarray) -> np.ndarray:
        total = np.zeros((len(table), 3), np.float32)
        if self.trees and len(table):
            total += self.trees.corrections(table)
        if self.mlp and len(table):
            total += np.clip(self.mlp.corrections(table) - total, -DISAGREEMENT, DISAGREEMENT) / 2
        return total

    def corrections(self, panel: Panel, base: Forecast) -> np.ndarray:
        """[3, series, steps]."""
        if not (len(panel) and (self.trees or self.rare_trees or self.mlp)):
            return np.zeros((3, *base.mean.shape), np.float32)
        table = self.features.table(panel, base, self.model.goal).reshape(base.mean.size, -1)
        total, rare = self.usual_corrections(table), self.features.rare_steps(panel, self.model.goal.horizon).ravel()
        if self.rare_trees and rare.any():
            total[rare] += self.rare_trees.corrections(table[rare])
        return total.T.reshape(3, *base.mean.shape)

    def forecast(self, panel: Panel) -> Forecast:
        goal, history = self.model.goal, while_open(panel, self.closures)
        base = forecast_panel(self.network, history, goal)
        shift, below, above = self.corrections(history, base)
        offsets = base.quantiles - base.median
        quantiles = (
            base.median + shift * widths_of(base) + offsets * np.where(offsets < 0, np.exp(below), np.exp(above))
        )
        is_open = ~closed_steps(panel, self.closures, panel.ends, goal.horizon)
        events = np.clip((np.abs(shift) - EVENT_FROM) / (EVENT_AT - EVENT_FROM), 0, 1)
        return replace(Forecast.of_quantiles(quantiles * is_open + 0), events=np.where(is_open, events, np.float32(1)))

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.mlp:
            self.mlp.save(folder / MLP)
        trees = [one and one.as_json() for one in (self.trees, self.rare_trees)]
        saved = {"features": asdict(self.features), "closures": self.closures, "trees": trees, "mlp": bool(self.mlp)}
        (folder / TREES).write_text(json.dumps(saved))
