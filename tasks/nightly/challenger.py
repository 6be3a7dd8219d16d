"""Decides how tonight's challenger is trained, and continues the champion's members for a warm one."""

import time
from dataclasses import dataclass, replace

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.models.base import Fitted
from nightcast.tasks import pipeline
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.ledger import Cause, Ledger, Night, Training
from nightcast.tasks.stage import Executor, stage
from nightcast.tasks.totals.history import sum_history
from nightcast.tasks.train.plan import for_training

GATE_DAYS = 7


def choose(config: Config, ledger: Ledger, night: Night) -> tuple[Training, Cause]:
    """How to train, and why."""
    if not night.champion:
        return "full", Cause.OTHER_OUTPUT if ledger.champions else Cause.UNDO if ledger.nights else Cause.FIRST_NIGHT
    if night.number <= ledger.held_until:
        return "none", Cause.ROLLBACK
    fulls = [one for one in ledger.nights if one.training == "full" and one.has_model]
    if fulls[-1].training_digest != night.training_digest:
        return "full", Cause.SETTINGS
    if ledger.regular[-1].decision == "failed":
        return "full", Cause.FAILURE
    if night.number - fulls[-1].number >= config.full_every:
        return "full", Cause.CADENCE
    # Lasting drift earns another retrain once the gate has let go of the days on which it began.
    answered = any(one.cause == Cause.DRIFT and night.number - one.number < GATE_DAYS for one in fulls)
    last_gate = ledger.regular[-1].gate
    if (night.drift or (last_gate and last_gate.both_lose)) and config.full_on_drift and not answered:
        return "full", Cause.DRIFT
    return "warm", Cause.ORDINARY


def held_steps(config: Config, panel: Panel, champion: Predictor | None) -> int:
    """How many of the last steps tonight's training leaves for the gate. The champion has seen none of them."""
    tenth = int(np.median(panel.lengths[panel.lengths > 0])) // 10
    held = config.gate_steps or max(min(steps_in(panel.grid, GATE_DAYS), tenth), 1)
    return min(held, int(panel.ends.max()) - champion.trained_until) if champion else held


@dataclass(frozen=True)
class Warmed:
    name: str
    fitted: Fitted
    seconds: float


@stage("warm-{name}-seed-{fitted.model.seed}", cached=True)
def warm_member(name: str, fitted: Fitted, history: Panel, effort: float, time_limit: float | None) -> Warmed:
    """One of the champion's members, trained on for the share `effort` of its first training."""
    started = time.monotonic()
    return Warmed(name, fitted.model.fit(history, fitted, effort, time_limit), time.monotonic() - started)


def train_warm(execute: Executor, config: Config, champion: Predictor, history: Panel) -> tuple[Predictor, float]:
    """The champion with its members trained on, and the seconds that they took. Its weights and intervals stay."""
    sample = history if champion.neighbours else for_training(history, config.backtest_series)
    ready = pipeline.featurized(execute, champion.rebased(sample), champion.goal, champion.neighbours)
    before = [(name, fitted) for name, seeds in champion.ensemble.members.items() for fitted in seeds]
    time_limit = config.time_limit and config.time_limit / len(before)
    calls = [(name, fitted, ready, config.warm_effort, time_limit) for name, fitted in before]
    after = execute.each(warm_member, calls, [fitted.model.is_thread_safe for _, fitted in before])
    members = {name: [one.fitted for one in after if one.name == name] for name in champion.ensemble.members}
    ensemble = replace(champion.ensemble, members=members)
    totals, seconds = champion.totals, sum(one.seconds for one in after)
    if totals:
        sums = execute(sum_history, history, champion.config.totals, champion.goal)
        warmed, more = train_warm(execute, config, totals.predictor, sums)
        totals, seconds = replace(totals, predictor=warmed), seconds + more
    return replace(champion, ensemble=ensemble, trained_until=int(history.ends.max()), totals=totals), seconds
