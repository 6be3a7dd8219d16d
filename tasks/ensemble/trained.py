"""From the models' outcomes to a predictor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nightcast.data_contracts.reading import Reading
from nightcast.data_contracts.settings.config import NIGHTLY, RUNNING, Config
from nightcast.tasks.ensemble.combination import Combination, combine
from nightcast.tasks.ensemble.leaderboard import leaderboard
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.train.jobs import Outcome
from nightcast.tasks.train.plan import Plan


@dataclass(frozen=True)
class Trained:
    reading: Reading
    plan: Plan
    outcomes: Sequence[Outcome]
    combination: Combination
    predictor: Predictor


def _model_settings(config: Config, reading: Reading, plan: Plan) -> Config:
    """With what was inferred, so that newer data is read in the same way, and without where and when it was trained."""
    settings = config.model_dump(exclude_unset=True) | reading.source.model_dump(exclude_unset=True)
    left_out = {*NIGHTLY, *RUNNING, "expectations", "compare"} - {"name"}
    return Config.parse({name: v for name, v in settings.items() if name not in left_out} | {"metric": plan.metric})


def _compared(reading: Reading, plan: Plan, combination: Combination) -> np.ndarray | None:
    """The user's own forecasts of the last fold's points."""
    if reading.compared is None:
        return None
    points = combination.folds[-1].points
    rows = plan.sampled_rows(reading.panel)[points.rows]
    return reading.compared.window(rows, points.inputs.ends, plan.goal.horizon)


def ensemble(config: Config, reading: Reading, plan: Plan, outcomes: Sequence[Outcome]) -> Trained:
    panel = reading.panel
    combination = combine(panel, config, plan, outcomes)
    predictor = Predictor(
        _model_settings(config, reading, plan),
        plan.goal,
        panel.grid,
        plan.neighbours,
        combination.ensemble,
        combination.final.calibration,
        combination.final.intervals,
        int(panel.ends.max()),
        leaderboard(combination, outcomes, plan, _compared(reading, plan, combination)),
    )
    return Trained(reading, plan, outcomes, combination, predictor)
