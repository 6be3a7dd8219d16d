"""The stages in order, in memory: no server, no tracking and no files. The flow runs the same functions."""

from collections.abc import Sequence

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.operations import Operations
from nightcast.data_contracts.panel import Panel
from nightcast.models import fallback
from nightcast.tasks import evaluate
from nightcast.tasks.ensemble import Combination, combine
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.ingest import Reading
from nightcast.tasks.plan import Plan, make_plan
from nightcast.tasks.train import Outcome, failure, features_at, train


def pinned(config: Config, reading: Reading) -> Config:
    """The config with what the reader inferred, so that newer data is read in the same way."""
    return config.changed(**reading.source.model_dump(exclude_unset=True))


def assemble(panel: Panel, config: Config, plan: Plan, outcomes: Sequence[Outcome]) -> tuple[Forecaster, Combination]:
    combination = combine(panel, plan, outcomes)
    # Where and when it was trained is no part of a model.
    settings = config.model_dump(exclude_unset=True, exclude={"out", *Operations.model_fields})
    forecaster = Forecaster(
        Config.parse(settings | {"metric": plan.goal.metric}),
        plan.goal,
        panel.grid,
        plan.neighbours,
        combination.ensemble,
        combination.intervals,
        fallback.typical_levels(panel),
        int(panel.ends.max()),
        evaluate.leaderboard(combination, outcomes, plan.goal),
        panel,
    )
    return forecaster, combination


def fit(panel: Panel, config: Config) -> Forecaster:
    plan = make_plan(panel, config)
    features = [features_at(panel, plan, cutoff) for cutoff in range(len(plan.folds) + 1)]
    outcomes = []
    for job in plan.jobs:
        try:
            outcomes.append(train(job, panel, plan, features))
        except Exception as error:  # Whatever one model does, the others go on.
            outcomes.append(Outcome(job, error=failure(job, error)))
    return assemble(panel, config, plan, outcomes)[0]
