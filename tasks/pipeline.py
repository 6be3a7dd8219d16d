"""The stages in order, in memory: no server, no tracking and no files. The flow runs the same functions."""

from collections.abc import Sequence
from dataclasses import replace

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.panel import Panel
from nightcast.models import fallback
from nightcast.models.base import Fitted
from nightcast.tasks import evaluate, featurize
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
    forecaster = Forecaster(
        config.changed(metric=plan.goal.metric),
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


def warm_start(forecaster: Forecaster, panel: Panel, effort: float) -> Forecaster:
    """Continue each member on newer data, for the share `effort` of its first training. Weights and intervals stay."""
    ready = featurize.attach(panel, featurize.learn(panel, forecaster.goal.seasons, forecaster.neighbours))
    members: dict[str, list[Fitted]] = {
        name: [fitted.model.fit(ready, fitted, effort) for fitted in seeds]
        for name, seeds in forecaster.ensemble.members.items()
    }
    ensemble = replace(forecaster.ensemble, members=members)
    return replace(forecaster, ensemble=ensemble, trained_until=int(panel.ends.max()), panel=panel)
