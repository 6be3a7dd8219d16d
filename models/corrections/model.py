"""The pretrained network, whose quantiles are moved and stretched by what was learnt from its past misses.

A correction is three numbers: the shift in widths, and the logarithms of the stretch below and above the median.
"""

import json
import time
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, History, Model
from nightcast.models.corrections.closures import Closures, closed_steps, find_closures, while_open
from nightcast.models.corrections.examples import Examples
from nightcast.models.corrections.features import LIMIT, Features, widths_of
from nightcast.models.corrections.mlp import Mlp
from nightcast.models.corrections.profile import WEIGHTS, Profile, weight_from
from nightcast.models.corrections.trees import Boosting, Trees
from nightcast.models.network import require_positive
from nightcast.models.pretrained import zero_shot
from nightcast.models.pretrained.past_windows import PastWindows, steps_since
from nightcast.models.pretrained.zero_shot import FittedPretrained, forecast_panel
from nightcast.models.registry import register

MIN_POINTS = 100
JUDGING_WINDOWS = 1200  # Of which `PastWindows` draws a quarter from the newest steps.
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
        if fit.features.future and fit.features.calendar and time.monotonic() < deadline:
            if isinstance(warm, FittedCorrected):
                judged, age = warm, steps_since(panel, warm.profile.end) if warm.profile else 0
            else:
                age = int(held_out.window_ages.max())
                earlier = history.until(history.cutoff(age))
                judged = replace(fit, profile=Profile.fit(earlier, fit.features, self.goal, self.seed))
            fit.profile_errors = (fit.profile_errors + judged.errors_with_profile(history, age)).tolist()
            may_help = fit.profile_errors[1] <= fit.profile_errors[0]
            fit.profile = Profile.fit(history, fit.features, self.goal, self.seed) if may_help else None
        return fit

    def load(self, folder: Path) -> Fitted:
        saved, network = json.loads((folder / TREES).read_text()), zero_shot.load(folder / zero_shot.WEIGHTS)
        features, mlp = Features.of_json(saved["features"]), Mlp.load(folder / MLP) if saved["mlp"] else None
        trees, rare_trees = (one and Trees.of_json(one) for one in saved["trees"])
        profile, errors = saved["profile"] and Profile.of_json(saved["profile"]), saved["profile_errors"]
        closures = saved["closures"]
        return FittedCorrected(self, network, History(), features, closures, trees, rare_trees, mlp, profile, errors)


@dataclass(eq=False)
class FittedCorrected(FittedPretrained):
    features: Features
    closures: Closures
    trees: Trees | None = None  # None if there was too little to learn from, or none helped.
    rare_trees: Trees | None = None  # For what the others leave at rare steps.
    mlp: Mlp | None = None
    profile: Profile | None = None
    profile_errors: list[float] = field(default_factory=lambda: [0.0] * len(WEIGHTS))  # On steps that it had not seen.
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

    def toward_profile(self, history: Panel, median: np.ndarray) -> np.ndarray:
        """How far the profile's forecast lies from the median. Rare steps stay with their own trees."""
        assert self.profile
        distance = np.nan_to_num(self.profile.forecast(history, self.features, self.model.goal) - median)
        return distance * ~self.features.rare_steps(history, self.model.goal.horizon) if self.rare_trees else distance

    def errors_with_profile(self, history: Panel, age: int) -> np.ndarray:
        """The summed errors, in widths, on windows within the last `age` steps, at each weight of the profile."""
        if not self.profile:
            return np.zeros(len(WEIGHTS))
        goal = self.model.goal
        windows = PastWindows.draw(history, goal, JUDGING_WINDOWS, newest=age)
        if not len(rows := np.flatnonzero(windows.ages <= age)):
            return np.zeros(len(WEIGHTS))
        inputs = windows.inputs.take(rows)
        base = forecast_panel(self.network, inputs, goal)
        widths = widths_of(base)
        median = base.median + self.corrections(inputs, base)[0] * widths
        other = self.toward_profile(inputs, median)
        misses = np.abs(windows.truth[rows] - median - WEIGHTS[:, None, None] * other)
        scale = widths.mean(axis=1, keepdims=True)
        return np.nansum(np.minimum(misses / np.where(scale > 0, scale, np.nan), LIMIT), axis=(1, 2))

    def forecast(self, panel: Panel) -> Forecast:
        goal, history = self.model.goal, while_open(panel, self.closures)
        base = forecast_panel(self.network, history, goal)
        shift, below, above = self.corrections(history, base)
        offsets, median = base.quantiles - base.median, base.median + shift * widths_of(base)
        weight, narrowing = weight_from(self.profile_errors)
        if self.profile and weight and len(panel):
            median += weight * self.toward_profile(history, median)
            offsets *= narrowing**0.5
        quantiles = median + offsets * np.where(offsets < 0, np.exp(below), np.exp(above))
        is_open = ~closed_steps(panel, self.closures, panel.ends, goal.horizon)
        events = np.clip((np.abs(shift) - EVENT_FROM) / (EVENT_AT - EVENT_FROM), 0, 1)
        return replace(Forecast.of_quantiles(quantiles * is_open + 0), events=np.where(is_open, events, np.float32(1)))

    def save(self, folder: Path) -> None:
        super().save(folder)
        if self.mlp:
            self.mlp.save(folder / MLP)
        trees = [one and one.as_json() for one in (self.trees, self.rare_trees)]
        saved = {"features": asdict(self.features), "closures": self.closures, "trees": trees, "mlp": bool(self.mlp)}
        saved |= {"profile": self.profile and self.profile.as_json(), "profile_errors": self.profile_errors}
        (folder / TREES).write_text(json.dumps(saved))
