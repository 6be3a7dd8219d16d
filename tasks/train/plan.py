"""Settles what a config leaves open for a panel: the metric, the seasons, the folds and the models."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.settings.config import Config
from nightcast.data_contracts.settings.training import ModelSpec
from nightcast.models import custom, registry
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold, plan_folds, with_values
from nightcast.models.rebasing import rebased
from nightcast.models.statistics import find_season
from nightcast.models.uncertainty.exceedance import has_days
from nightcast.tasks.stage import stage
from nightcast.tasks.train.jobs import Job
from nightcast.tasks.train.presets import BASELINES, budget_of, preset_models

NEIGHBOURS = 8
MAX_NEIGHBOUR_SERIES = 2000
MAX_FORECAST_ROWS = 2_000_000_000
TRAINING_VALUES = 20_000_000  # A preset's models draw fewer windows than these hold.


def sample_of(panel: Panel, most: int) -> Panel:
    """A fixed sample of the series. It is a copy, so that no stage is handed the buffers of all the others."""
    return panel if len(panel) <= most else panel.take(spread_rows(len(panel), most)).packed()


def for_training(panel: Panel, least: int) -> Panel:
    """The series that a final fit sees: all, or of a very large panel a sample of at least so many."""
    return sample_of(panel, max(least, int(TRAINING_VALUES / max(panel.lengths.mean(), 1))))


@dataclass(frozen=True)
class Plan:
    goal: Goal
    folds: tuple[Fold, ...]
    jobs: tuple[Job, ...]
    neighbours: int
    backtest_series: int
    metric: str  # By which models are ranked and weighed. Under "pinball", the goal's own is MASE, for the points.

    def sampled_rows(self, panel: Panel) -> np.ndarray:
        """The series on which folds are trained and scored: all of them, or a fixed sample of a large panel."""
        return spread_rows(len(panel), self.backtest_series)

    def sample(self, panel: Panel) -> Panel:
        sample = sample_of(panel, self.backtest_series)
        return rebased(sample, known=self.folds[0].history(sample))


def checked_options(spec: ModelSpec) -> dict[str, Any]:
    """A model's options in their right types. A wrong model, option or value is refused before any work."""
    custom.import_models([spec.name])
    registry.check_option_names(spec.name, spec.options)
    entry = registry.entry(spec.name)
    try:
        options = TypeAdapter(entry.kind.Options).validate_python(entry.presets | spec.options)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"option {problem['loc'][0]!r} of the " if problem["loc"] else ""
        raise NightcastError(f"The {where}model {spec.name!r} is wrong: {problem['msg']}.") from None
    return {name: getattr(options, name) for name in spec.options}


def jobs_of(spec: ModelSpec, seed: int, time_limit: float | None = None) -> list[Job]:
    """A job for each seed. One serves a model that does not learn."""
    options = checked_options(spec)
    seeds = spec.seeds if registry.entry(spec.name).learns else 1
    code = custom.code_digest(spec.name)
    return [Job(spec.title, spec.name, seed + k, options, time_limit=time_limit, code=code) for k in range(seeds)]


def _takes_time(spec: ModelSpec) -> bool:
    entry = registry.entry(spec.name)
    return entry.learns and (entry.presets | spec.options).get("optimizer") != "exact"


def plan_jobs(config: Config, panel: Panel, goal: Goal) -> tuple[Job, ...]:
    chosen = config.models or preset_models(config.preset, panel, goal, config.time_limit)
    specs = (*chosen, *config.extra_models)
    titles = [spec.title for spec in specs]
    for title in titles:
        if titles.count(title) > 1 or title == "ensemble":
            raise NightcastError(f"The model name {title!r} is taken; give that model a `label` of its own.")
    custom.import_models(config.model_names)
    timed = [spec for spec in specs if _takes_time(spec)]
    share = config.time_limit and config.time_limit / max(sum(spec.seeds for spec in timed), 1)
    jobs = [Job(name, name, config.seed, {}, candidate=False) for name in BASELINES if name not in titles]
    for spec in specs:
        jobs += jobs_of(spec, config.seed, share if spec in timed else None)
    return tuple(jobs)


def choose_metric(history: Panel) -> str:
    """sMAPE for positive data, and otherwise MASE. A missed zero costs sMAPE 200, so even a few would rule it."""
    counts = np.zeros(3)
    for _, block in history.blocks():
        counts += [(block < 0).sum(), (block == 0).sum(), (block > 0).sum()]
    negative, zero, positive = counts
    return "smape" if not negative and zero <= 0.01 * positive else "mase"


def choose_neighbours(panel: Panel, config: Config, backtest_series: int) -> int:
    """By default, only a few long series that run side by side inform one another."""
    most = min(MAX_NEIGHBOUR_SERIES, backtest_series)
    if config.neighbours is None and config.preset == "instant" and not config.model_names:
        return 0
    if config.neighbours is None:
        return NEIGHBOURS if panel.aligned and 1 < len(panel) <= min(most, np.median(panel.lengths) / 20) else 0
    if config.neighbours and (len(panel) > most or not panel.aligned):
        raise NightcastError(
            f"Neighbours need at most {most:,} series, most of which end at the same time. Set `neighbours: 0`."
        )
    return config.neighbours


@stage("plan")
def make_plan(panel: Panel, config: Config) -> Plan:
    steps = config.gap + config.horizon
    if len(panel) * steps > MAX_FORECAST_ROWS:
        raise NightcastError(f"{len(panel):,} series by {steps:,} steps is past the limit of 2 billion forecasts.")
    seasons = panel.grid.seasons
    if config.season:
        seasons = (config.season, *(s for s in seasons if s > config.season and s % config.season == 0))[:2]
    budget = budget_of(config, panel, Goal(steps, seasons=seasons))
    series = config.backtest_series if config.neighbours else min(budget.backtest_series, config.backtest_series)
    sample = sample_of(panel, series)
    # Choices made from the values see only the first half of each series, which no fold scores.
    early = rebased(sample.until(sample.starts + (sample.lengths + 1) // 2))
    if panel.grid.unit == "integer" and not config.season:
        seasons = (find_season(early),)
    metric = config.metric or choose_metric(early)
    goal = Goal(steps, "mase" if metric == "pinball" else metric, seasons, config.gap)
    by_day = bool(config.thresholds) and has_days(panel.grid)
    folds = plan_folds(sample, goal, config.folds, whole_seasons=by_day, windows=budget.windows)
    if (scorable := with_values(folds, sample, goal)) is None and by_day:  # The horizon may lie in closed hours.
        scorable = with_values(plan_folds(sample, goal, config.folds, windows=budget.windows), sample, goal)
    if scorable is None:
        raise NightcastError(
            f"A backtest needs observed values in {len(folds)} stretches of {folds[0].span} steps"
            f"{' (past the gap)' if config.gap else ''}, and just before each, and the data has too few. "
            "Give more history, or shorten the horizon."
        )
    neighbours = choose_neighbours(panel, config, series)
    return Plan(goal, tuple(scorable), plan_jobs(config, panel, goal), neighbours, series, metric)


@stage("plan-totals")
def plan_totals(history: Panel, config: Config, parts: Plan) -> Plan:
    """On the parts' folds, so that the two can be compared, unless the totals are unobserved there."""
    plan = replace(make_plan(history, config), goal=parts.goal, backtest_series=len(history))
    return (
        replace(plan, folds=parts.folds) if all(len(f.points(history, plan.goal).rows) for f in parts.folds) else plan
    )
