"""LightGBM learns how far the pretrained network's median misses, and all its quantiles are moved by that."""

import json
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Fitted, History, Model
from nightcast.models.network import require_positive
from nightcast.models.pretrained import zero_shot
from nightcast.models.pretrained.past_windows import PastWindows, held_out_from, steps_since
from nightcast.models.pretrained.transformer import Transformer
from nightcast.models.pretrained.zero_shot import FittedPretrained, forecast_panel
from nightcast.models.registry import register
from nightcast.models.trees.closures import Closures, closed_steps, find_closures, while_open
from nightcast.models.trees.features import LIMIT, Features, widths_of

if TYPE_CHECKING:
    from lightgbm import Booster

MIN_POINTS = 100
PATIENCE = 20
EVENT_FROM, EVENT_AT = 1.0, 2.0  # Corrections, in widths, at which a step begins to be an event, and wholly is one.


@dataclass(frozen=True)
class Examples:
    """A row for each step of each past window."""

    table: np.ndarray
    misses: np.ndarray
    window_ages: np.ndarray
    ages: np.ndarray  # Of the step itself.
    end: int  # Of the panel from which the ages count.


@register("trees")
@dataclass(frozen=True)
class Trees(Model):
    prior = 2.0

    @dataclass(frozen=True)
    class Options:
        windows: int = 1500
        points: int = 50_000  # The most steps of those windows to learn from.
        trees: int = 250
        leaves: int = 31
        learning_rate: float = 0.06

        def __post_init__(self) -> None:
            require_positive(self, "windows", "points", "trees", "leaves", "learning_rate")

    def examples(
        self, network: Transformer, panel: Panel, features: Features, closures: Closures, earlier: Examples | None
    ) -> Examples:
        """An earlier fit's are kept, and joined by those that the data has gained since."""
        goal, options, grown = self.goal, self.options, steps_since(panel, earlier.end) if earlier else None
        windows = PastWindows.draw(while_open(panel, closures), goal, options.windows, grown)
        base = forecast_panel(network, windows.inputs, goal)
        width = widths_of(base)
        rows, steps = np.nonzero(~np.isnan(windows.truth) & (width > 0))
        chosen = spread_rows(len(rows), options.points * len(width) // options.windows if earlier else options.points)
        cells = rows[chosen], steps[chosen]
        misses = np.clip((windows.truth - base.median)[cells] / width[cells], -LIMIT, LIMIT)
        parts = [
            features.table(windows.inputs, base, goal)[cells],
            misses,
            windows.ages[cells[0]],
            windows.ages[cells[0]] - cells[1],
        ]
        if earlier:
            older = earlier.table, earlier.misses, earlier.window_ages + grown, earlier.ages + grown
            parts = [np.concatenate(pair) for pair in zip(older, parts, strict=True)]
        table, misses, window_ages, ages = parts
        return Examples(table, misses, window_ages, ages, int(panel.ends.max()))

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        """A first fit holds out the newest windows, to find how many trees help. A later one grows that many anew."""
        deadline = time.monotonic() + (np.inf if time_limit is None else time_limit)
        before = warm if isinstance(warm, FittedTrees) else None
        network = before.network if before else zero_shot.shipped()
        features, closures = (
            (before.features, before.closures) if before else (Features.of(panel), find_closures(panel))
        )
        examples = self.examples(network, panel, features, closures, before.examples if before else None)
        booster, history, count, narrowing = None, History(), 0, 1.0
        if before and before.count:
            count, narrowing = before.count, before.narrowing
            booster, history = self.grow(examples, np.ones(len(examples.ages), bool), None, count, deadline)
        elif not before and len(examples.ages) >= MIN_POINTS:
            age = held_out_from(examples.window_ages, self.goal.horizon)
            held_out = examples.window_ages <= age
            if (examples.ages > age).sum() >= MIN_POINTS / 2:
                booster, history = self.grow(examples, examples.ages > age, held_out, self.options.trees, deadline)
                count, errors = history.best_step, [point["validation"] for point in history.curve]
                narrowing = min(min(errors) / (float(np.abs(examples.misses[held_out]).mean()) + 1e-9), 1.0)
        return FittedTrees(self, network, history, booster, features, closures, count, narrowing, examples)

    def grow(
        self, examples: Examples, training: np.ndarray, held_out: np.ndarray | None, count: int, deadline: float
    ) -> tuple["Booster", History]:
        import lightgbm

        settings = {
            "objective": "l1",
            "num_leaves": max(self.options.leaves, 2),
            "learning_rate": self.options.learning_rate,
            "feature_fraction": 0.6,
            "max_bin": 127,
            "lambda_l2": 10,
            "min_data_in_leaf": int(np.clip(training.sum() // 500, 10, 100)),
            "seed": self.seed,
            "verbosity": -1,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": torch.get_num_threads(),
        }
        data = lightgbm.Dataset(examples.table[training], examples.misses[training], params=settings)
        booster, history, best = lightgbm.Booster(settings, data), History(), np.inf
        if held_out is not None:
            booster.add_valid(
                data.create_valid(examples.table[held_out], examples.misses[held_out], params=settings), "held out"
            )
        for step in range(1, count + 1):
            booster.update()
            history.steps, error = step, 0.0
            if held_out is not None:
                error = booster.eval_valid()[0][2]
                history.curve.append({"step": step, "validation": error})
            if error <= best:
                best, history.best_step = error, step
            if step < count and ((late := time.monotonic() > deadline) or step - history.best_step >= PATIENCE):
                history.stopped = "time limit" if late else "early stop"
                break
        return lightgbm.Booster(model_str=booster.model_to_string(num_iteration=history.best_step)), history

    def load(self, folder: Path) -> Fitted:
        import lightgbm

        saved, network = json.loads((folder / "trees.json").read_text()), zero_shot.load(folder / zero_shot.WEIGHTS)
        booster = lightgbm.Booster(model_str=saved["booster"]) if saved["booster"] else None
        features = Features(**saved["features"])
        return FittedTrees(
            self, network, History(), booster, features, saved["closures"], saved["count"], saved["narrowing"]
        )


@dataclass(eq=False)
class FittedTrees(FittedPretrained):
    booster: "Booster | None"  # None if there was too little to learn from.
    features: Features
    closures: Closures
    count: int  # The number of trees that the held-out windows chose.
    narrowing: float  # The share of the network's error that they left on those windows.
    examples: Examples | None = None  # For the next fit in this process; they are not saved.

    def forecast(self, panel: Panel) -> Forecast:
        goal, history = self.model.goal, while_open(panel, self.closures)
        base = forecast_panel(self.network, history, goal)
        correction = np.zeros_like(base.mean)
        if self.booster and len(panel):
            table = self.features.table(history, base, goal)
            found = self.booster.predict(table.reshape(-1, table.shape[2]), num_threads=torch.get_num_threads())
            correction[:] = np.reshape(found, correction.shape)
        median = base.median + correction * widths_of(base)
        is_open = ~closed_steps(panel, self.closures, panel.ends, goal.horizon)
        quantiles, mean = (
            (median + self.narrowing * (part - base.median)) * is_open + 0 for part in (base.quantiles, base.mean)
        )
        events = np.clip((np.abs(correction) - EVENT_FROM) / (EVENT_AT - EVENT_FROM), 0, 1)
        return Forecast(quantiles, mean, np.where(is_open, events, np.float32(1)))

    def save(self, folder: Path) -> None:
        super().save(folder)
        saved = {"features": asdict(self.features), "closures": self.closures, "count": self.count}
        saved |= {"narrowing": self.narrowing, "booster": self.booster and self.booster.model_to_string()}
        (folder / "trees.json").write_text(json.dumps(saved))
