"""Gathers what the stages found, and fills the templates with it."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from nightcast.data_contracts.errors import listed
from nightcast.data_contracts.reading import Reading
from nightcast.models.evaluation.metrics import LABELS
from nightcast.models.local.fallback import MODELLED, REASONS
from nightcast.models.statistics import mean_autocorrelation
from nightcast.tasks.ensemble.evaluation import Evaluation
from nightcast.tasks.ensemble.explanation import rank_covariates
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.ensemble.trained import Trained
from nightcast.tasks.report.charts import Chart, Line, chart
from nightcast.tasks.report.decomposition import decompositions
from nightcast.tasks.report.explorer import examples, explorer
from nightcast.tasks.report.results import Results
from nightcast.tasks.report.templates import render
from nightcast.tasks.report.text import plain
from nightcast.tasks.report.verdict import against_yours, evidence, leaderboard_markdown, rival_of, verdict
from nightcast.tasks.train.jobs import Success
from nightcast.tasks.validate.verdicts import Verdict

STYLES = {"ensemble": "ensemble", "seasonal-naive": "second", "naive": "actual"}
MAX_CURVES, MAX_DAYS = 12, 60
TOO_NARROW = 0.2  # An interval that held this much less than it should gets a warning.
MEANINGS = {
    "smape": "the mean miss as a percentage of the average of forecast and actual",
    "mase": "the mean miss, divided by each series' usual change over a season",
    "mae": "the mean miss, in the data's own units",
    "wape": "the sum of the misses, as a percentage of the sum of the actuals",
    "pinball": "twice the mean quantile loss of the nine deciles, on the scale of MASE",
    "rmse": "the root of the mean squared miss, in the data's own units",
}


@dataclass(frozen=True)
class Findings:
    """All that a run has found."""

    verdicts: list[Verdict]  # On the input.
    trained: Trained
    evaluation: Evaluation
    forecast: ForecastTables
    link: str | None = None  # To the run in Prefect.

    @property
    def reading(self) -> Reading:
        return self.trained.reading

    @property
    def predictor(self) -> Predictor:
        return self.trained.predictor

    @cached_property
    def results(self) -> Results:
        return Results.of(self.predictor, self.reading.panel, self.forecast, self.evaluation.by_series)

    def scope(self) -> str:
        panel, config = self.reading.panel, self.predictor.config
        until = f" from data up to {panel.grid.label(int(panel.ends.max()) - 1)}" if panel.aligned else ""
        targets = config.inferred.target if config.inferred else ()
        of = f" of {listed(targets, 4)}" if targets else ""
        return f"{len(panel):,} {panel.grid.name} series{of}, forecast {config.horizon:,} steps ahead{until}."

    def coverage(self) -> str:
        found = self.evaluation
        return f"The {100 * found.interval:g}% interval held {found.held:.0%} of the actual values in the backtest."

    def summary(self) -> str:
        sentences = plain(f"{verdict(self.predictor)} {evidence(self.predictor)} {self.scope()} {self.coverage()}")
        return f"## {plain(self.predictor.config.name)}\n\n{sentences}\n\n{leaderboard_markdown(self.predictor)}\n"

    def step_charts(self) -> dict[str, Chart]:
        goal, found = self.predictor.goal, self.evaluation
        steps = np.arange(1, goal.horizon + 1)
        errors = [Line(name, steps, found.by_step[name], style) for name, style in reversed(STYLES.items())]
        covered = [
            Line("aim", steps[[0, -1]], [found.interval] * 2, "aim"),
            Line("held", steps, found.coverage_by_step, "ensemble"),
        ]
        return {
            "by_step": chart(f"{LABELS[goal.metric]} by steps ahead", "step", errors, include=[0]),
            "coverage": chart(
                f"The {100 * found.interval:g}% interval, by steps ahead",
                "step",
                covered,
                percent=True,
                include=[0.5, 1],
            ),
        }

    def autocorrelation(self) -> Chart:
        panel, goal = self.reading.panel, self.predictor.goal
        lags = max(min(max(round(1.15 * goal.seasons[-1]), 3 * goal.season, 12), int(panel.lengths.max()) * 2 // 3), 1)
        line = Line("mean over series", np.arange(lags + 1), mean_autocorrelation(panel, lags), "ensemble")
        return chart("Autocorrelation by lag", "lag", [line], "Of log1p values. Peaks mark the cycles.", include=[0])

    def curves(self) -> list[Chart]:
        """The first seed of each model."""
        first: dict[str, list[dict[str, float]]] = {}
        for outcome in self.trained.outcomes:
            if isinstance(outcome, Success) and outcome.backtest.curve:
                first.setdefault(outcome.job.title, outcome.backtest.curve)
        drawn = []
        for title, curve in list(first.items())[:MAX_CURVES]:
            steps, parts = [point["step"] for point in curve], {"train": "ensemble", "validation": "second"}
            lines = [Line(part, steps, [p.get(part, np.nan) for p in curve], style) for part, style in parts.items()]
            drawn.append(chart(f"{title}: loss by training step", "step", lines))
        return drawn

    def quality(self) -> dict[str, Any]:
        panel = self.reading.panel
        reasons = self.forecast.reasons
        fallbacks = Counter(REASONS[reason] for reason in reasons[reasons != MODELLED])
        observed = sum(int(np.count_nonzero(~np.isnan(block))) for _, block in panel.blocks())
        return {"observed": observed, "missing": int(panel.lengths.sum()) - observed, "fallbacks": fallbacks}

    def page(self, alone: bool = False) -> str:
        """One that stands `alone` has no links to the other files of a run."""
        panel, predictor = self.reading.panel, self.predictor
        days, found, shown = self.forecast.days, self.evaluation, examples(self.results)
        contracts = {"input": self.verdicts, "forecast": self.forecast.verdicts}
        context: dict[str, Any] = {
            "title": predictor.config.name,
            "verdict": verdict(predictor),
            "scope": self.scope(),
            "config": predictor.config,
            "metric": LABELS[predictor.goal.metric],
            "ranking": LABELS[predictor.metric],
            "meaning": MEANINGS[predictor.metric]
            + (f", weighted by {weight!r}" if (weight := predictor.config.weight) else ""),
            "board": predictor.leaderboard.to_dicts(),
            "found": found,
            "evidence": f"{evidence(predictor)} {against_yours(predictor)}",
            "rival": rival_of(predictor),
            "warning": self.coverage() if found.held < found.interval - TOO_NARROW else None,
            "panel": panel,
            "sampled": self.trained.plan.backtest_series,
            "notes": [note.text for note in self.reading.notes],
            "checks": {name: [check for one in found for check in one.checks] for name, found in contracts.items()},
            "days": None if days is None else days.head(MAX_DAYS),
            "covariates": [] if (ranked := rank_covariates(self.trained)) is None else ranked.to_dicts(),
            "explorer": explorer(self.results, shown),
            "levels": predictor.totals.leaderboard.to_dicts() if predictor.totals else [],
            "decompositions": decompositions(panel, predictor, shown.get("Typical", 0)),
            "autocorrelation": self.autocorrelation(),
            "curves": self.curves(),
            **self.step_charts(),
            **self.quality(),
        }
        return render("report.html", link=self.link, alone=alone, **context)
