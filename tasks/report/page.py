"""Gathers what the stages found, and fills the templates with it."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import jinja2
import numpy as np
import polars as pl

from nightcast.models.features import mean_autocorrelation
from nightcast.models.metrics import LABELS
from nightcast.models.traits import Traits
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.ingest import Reading
from nightcast.tasks.report import charts, examples
from nightcast.tasks.report.charts import Chart, Line, chart
from nightcast.tasks.report.verdict import leaderboard_markdown, number, plain, verdict

STYLES = {"ensemble": "ensemble", "seasonal-naive": "second", "naive": "actual"}
MAX_CURVES = 12
MEANINGS = {
    "smape": "the mean miss as a percentage of the average of forecast and actual",
    "mase": "the mean miss, divided by each series' usual change over a season",
    "mae": "the mean miss, in the data's own units",
    "rmse": "the root of the mean squared miss, in the data's own units",
}


def render(template: str, *folders: Path, **context: Any) -> str:
    """Fill a template from this folder or one of `folders`. Every value is escaped."""
    loader = jinja2.FileSystemLoader([*folders, Path(__file__).parent])
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {"number": number, "count": "{:,}".format, "percent": "{:.0%}".format}
    environment.globals["box"] = charts
    return environment.get_template(template).render(context)


@dataclass(frozen=True)
class Findings:
    reading: Reading
    forecaster: Forecaster
    breakdowns: dict[str, Any]
    backtest: pl.DataFrame
    checks: dict[str, list[dict[str, Any]]]
    forecast: Path

    @classmethod
    def gather(cls, data: Path, checked: Path, ensemble: Path, forecast: Path) -> Self:
        suites = {"input": checked, "forecast": forecast}
        return cls(
            Reading.load(data),
            Forecaster.load(ensemble),
            json.loads((ensemble / "breakdowns.json").read_text()),
            pl.read_parquet(ensemble / "backtest.parquet"),
            {suite: json.loads((folder / "checks.json").read_text()) for suite, folder in suites.items()},
            forecast / "forecast.parquet",
        )

    def scope(self) -> str:
        panel, config = self.reading.panel, self.forecaster.config
        until = f" from data up to {panel.grid.label(int(panel.ends.max()) - 1)}" if panel.aligned else ""
        return f"{len(panel):,} {panel.grid.name} series, forecast {config.horizon:,} steps ahead{until}."

    def summary(self) -> str:
        coverage = f"The 80% interval held {self.breakdowns['coverage']['80%']:.0%} of the actual values."
        sentences = plain(f"{verdict(self.forecaster)} {self.scope()} {coverage}")
        return f"## {plain(self.forecaster.config.name)}\n\n{sentences}\n\n{leaderboard_markdown(self.forecaster)}\n"

    def step_charts(self) -> dict[str, Chart]:
        goal, found = self.forecaster.goal, self.breakdowns
        steps = np.arange(1, goal.horizon + 1)
        errors = [Line(name, steps, found["by_step"][name], style) for name, style in reversed(STYLES.items())]
        covered = [
            Line("aim", steps[[0, -1]], [0.8, 0.8], "aim"),
            Line("held", steps, found["coverage_by_step"], "ensemble"),
        ]
        return {
            "by_step": chart(f"{LABELS[goal.metric]} by steps ahead", errors, include=[0]),
            "coverage": chart("The 80% interval, by steps ahead", covered, y_label="{:.0%}".format, include=[0.5, 1]),
        }

    def autocorrelation(self) -> Chart:
        panel, goal = self.reading.panel, self.forecaster.goal
        lags = max(min(max(round(1.15 * goal.seasons[-1]), 3 * goal.season, 12), int(panel.lengths.max()) * 2 // 3), 1)
        line = Line("mean over series", np.arange(lags + 1), mean_autocorrelation(panel, lags), "ensemble")
        return chart("Autocorrelation by lag", [line], "Of log1p values. Peaks mark the cycles.", include=[0])

    def curves(self) -> list[Chart]:
        """The first seed of each model."""
        first = {key.rpartition("-seed-")[0]: curve for key, curve in reversed(self.breakdowns["curves"].items())}
        drawn = []
        for title, curve in list(reversed(first.items()))[:MAX_CURVES]:
            steps, parts = [point["step"] for point in curve], {"train": "ensemble", "validation": "second"}
            lines = [Line(part, steps, [p.get(part, np.nan) for p in curve], style) for part, style in parts.items()]
            drawn.append(chart(f"{title}: loss by training step", lines))
        return drawn

    def quality(self) -> dict[str, Any]:
        panel = self.reading.panel
        labelled = pl.scan_parquet(self.forecast).select("fallback").drop_nulls().group_by("fallback").len().collect()
        fallbacks = Counter({reason: rows // self.forecaster.config.horizon for reason, rows in labelled.iter_rows()})
        observed = int(Traits.of(panel).observed.sum())
        return {"observed": observed, "missing": int(panel.lengths.sum()) - observed, "fallbacks": fallbacks}

    def context(self) -> dict[str, Any]:
        panel, forecaster = self.reading.panel, self.forecaster
        days = self.forecast.with_name("daily.csv")
        return {
            "title": forecaster.config.name,
            "verdict": verdict(forecaster),
            "scope": self.scope(),
            "config": forecaster.config,
            "metric": LABELS[forecaster.goal.metric],
            "meaning": MEANINGS[forecaster.goal.metric],
            "board": forecaster.leaderboard.to_dicts(),
            "found": self.breakdowns,
            "panel": panel,
            "notes": self.reading.notes,
            "checks": self.checks,
            "days": pl.read_csv(days, n_rows=60, schema_overrides={"series_id": pl.String}) if days.exists() else None,
            "examples": examples.examples(panel, forecaster, self.forecast, self.backtest),
            "decompositions": examples.decompositions(panel, forecaster, self.backtest),
            "autocorrelation": self.autocorrelation(),
            "curves": self.curves(),
            **self.step_charts(),
            **self.quality(),
        }
