"""The models that each preset trains. Their sizes follow the data's size, never its name."""

import logging
from dataclasses import dataclass

import numpy as np

from nightcast.data_contracts.grid import DAY
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.training import ModelSpec, Preset, TrainingSettings
from nightcast.models.base import Goal

BASELINES = ("naive", "seasonal-naive")
MIN_STEPS = 100
CHRONOS_SERIES_PER_SECOND = 5
# The values that a model needs before it adds to the pretrained network: the trees, and those that learn more.
ENOUGH_FOR_COVARIATES, ENOUGH_FOR_A_CALENDAR, ENOUGH_TO_LEARN = 100, 700, 5000
# The models that learn from past windows draw the same ones, so that the pretrained network reads them once.
WINDOWS: dict[Preset, int] = {"fast": 1000, "standard": 3000, "best": 6000}
CORRECTIONS: dict[Preset, tuple[str, dict[str, int]]] = {
    "fast": ("trees", {}),
    "standard": ("trees-mlp", {"trees": 350}),
    "best": ("trees-mlp", {"trees": 500, "mlp_steps": 2400}),
}
POINTS_PER_WINDOW = 30

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Budget:
    """The pretrained network takes about fifty times as long over a window as one trained from nothing."""

    pretrained_series: float  # Past this many, a preset goes without the models that build on it.
    backtest_series: int
    windows: int  # In a fold, where a few series are scored from many origins.


BUDGETS: dict[Preset, Budget] = {
    "instant": Budget(float("inf"), 24, 24),
    "fast": Budget(5_000, 300, 200),
    "standard": Budget(20_000, 2000, 600),
    "best": Budget(200_000, 2000, 600),
}
WITHOUT_PRETRAINED = Budget(0, 2**62, 3000)
# Past a preset's series, the network still joins as it is shipped, if it can read enough of each within so many steps.
PLAIN_PRETRAINED = Budget(0, 5000, 3000)
PRETRAINED_STEPS: dict[Preset, int] = {"standard": 70_000_000, "best": 500_000_000}
LEAST_LOOKBACK = 128


def _pretrained_lookback(preset: Preset, panel: Panel, goal: Goal) -> int | None:
    """It must span the longest season. On real pages, a shorter one made the ensemble worse."""
    lookback = max(goal.seasons[-1] + 4 * goal.season, 2 * goal.horizon, LEAST_LOOKBACK)
    steps = np.minimum(panel.lengths, lookback).sum() + len(panel) * goal.horizon
    return lookback if steps <= PRETRAINED_STEPS.get(preset, 0) else None


def budget_of(settings: TrainingSettings, panel: Panel, goal: Goal) -> Budget:
    if settings.models:
        return WITHOUT_PRETRAINED
    preset = settings.preset
    if len(panel) <= BUDGETS[preset].pretrained_series:
        return BUDGETS[preset]
    return PLAIN_PRETRAINED if _pretrained_lookback(preset, panel, goal) else WITHOUT_PRETRAINED


def preset_models(preset: Preset, panel: Panel, goal: Goal, time_limit: float | None) -> tuple[ModelSpec, ...]:
    """A small panel has less to teach, and a huge one more."""
    values = int(panel.lengths.sum())

    def model(name: str, **options: object) -> ModelSpec:
        return ModelSpec(name=name, options=options)

    def network(name: str, steps: int, **options: object) -> ModelSpec:
        scaled = round(steps * min(max((values / 2e6) ** 0.25, 1), 3 if preset == "best" else 2))
        return model(name, steps=max(min(scaled, round(steps * (values / 30_000) ** 0.5)), MIN_STEPS), **options)

    if preset == "instant":
        return (model("pretrained"),)
    if len(panel) > BUDGETS[preset].pretrained_series:
        if preset == "fast":
            return network("mixer", 200, members=2), network("mlp", 250, patience=0)
        own = network("mixer", 500), network("mlp", 1000, members=3)
        lookback = _pretrained_lookback(preset, panel, goal)
        return (model("pretrained", lookback=lookback), *own) if lookback else own

    has_calendar = 0 < panel.grid.seconds <= DAY
    for_trees = ENOUGH_FOR_COVARIATES if panel.future else ENOUGH_FOR_A_CALENDAR if has_calendar else ENOUGH_TO_LEARN
    models, windows = [model("pretrained")], WINDOWS[preset]
    if values >= for_trees:
        name, options = CORRECTIONS[preset]
        models.append(model(name, windows=windows, points=POINTS_PER_WINDOW * windows, **options))
    if values >= ENOUGH_TO_LEARN and preset == "standard":
        models += [model("pretrained-tuned", windows=windows, steps=120), network("mixer", 500), network("mlp", 800)]
    if values >= ENOUGH_TO_LEARN and preset == "best":
        models.append(model("pretrained-tuned", windows=windows, blocks=2, steps=150))
        models += [network("mixer", 1000, members=4), network("mlp", 1500, members=4)]
    if preset == "best" and _chronos_fits(len(panel), time_limit):
        models.append(model("chronos-2"))
    return tuple(models)


def _chronos_fits(series: int, time_limit: float | None) -> bool:
    from nightcast.models.pretrained import chronos

    if not chronos.installed():
        logger.warning("The preset 'best' goes without Chronos-2, which needs the extra [pretrained].")
        return False
    if series > CHRONOS_SERIES_PER_SECOND * (time_limit or 600):
        logger.warning("The preset 'best' goes without Chronos-2: for this many series it needs a higher time limit.")
        return False
    return True
