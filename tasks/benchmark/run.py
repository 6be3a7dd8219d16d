"""Fits and scores a benchmark's jobs, each once, and gathers them into its table."""

import hashlib
import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models.backtest import Points
from nightcast.models.base import Fitted
from nightcast.models.metrics import LABELS, point_errors
from nightcast.models.neural import FittedNetwork
from nightcast.models.traits import Traits, mase_scale
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Entry, Row
from nightcast.tasks.cache import cached
from nightcast.tasks.ingest.export import write_table
from nightcast.tasks.plan import Job
from nightcast.tasks.tracking import Tracker

POINTS_AT_ONCE = 2_000_000
SCHEMA = pl.Schema(
    {"data": pl.String, "model": pl.String, "horizon": pl.Int64, "metric": pl.String}
    | {"ours": pl.Float64, "published": pl.Float64}
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """A job on a case. Entries that share a job share its fit; only one that is `pooled` keeps its forecast."""

    data: str
    horizon: int
    job: Job
    pooled: bool = field(compare=False)

    @property
    def key(self) -> str:
        return json.dumps([self.data, self.horizon, self.job.name, self.job.seed, self.job.options], sort_keys=True)

    @property
    def title(self) -> str:
        return f"{self.data}-{self.horizon}-{self.job.key}"


def fits_of(entry: Entry) -> list[Fit]:
    return [Fit(entry.data, entry.horizon, job, len(entry.jobs) > 1) for job in entry.jobs]


def plan_fits(benchmark: Benchmark) -> list[Fit]:
    """Every fit once. All the data is read here, so that a missing file stops the run before any training."""
    fits: dict[str, Fit] = {}
    for entry in benchmark.entries():
        benchmark.case(entry.data, entry.horizon)
        fits |= {fit.key: fit for fit in fits_of(entry) if fit.pooled or fit.key not in fits}
    return list(fits.values())


def digest(panel: Panel) -> str:
    total = hashlib.sha256()
    for array in (panel.values, panel.starts, panel.lengths, *panel.past.values()):
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()


class Scorer:
    """Sums a case's errors part by part, since all the windows of a long test period would fill the memory."""

    def __init__(self, case: Case, metrics: tuple[str, ...]) -> None:
        self.case, self.sums = case, {metric: np.zeros(2) for metric in metrics}
        self.scale = mase_scale(case.fold.history(case.panel), case.goal.season)

    def parts(self) -> list[np.ndarray]:
        fold, horizon, count = self.case.fold, self.case.goal.horizon, len(self.case.panel)
        points = count * horizon * ((fold.span - horizon) // fold.stride + 1)
        return np.array_split(np.arange(count), min(points // POINTS_AT_ONCE + 1, count))

    def points(self, rows: np.ndarray) -> Points:
        points = self.case.fold.points(self.case.panel.take(rows), self.case.goal)
        for windows, block in points.inputs.blocks(self.case.needs) if self.case.needs else ():
            points.truth[windows[np.isnan(block).all(axis=1)]] = np.nan
        return points

    def add(self, rows: np.ndarray, points: Points, forecast: np.ndarray) -> None:
        if self.case.counts:
            forecast = Traits.of(points.inputs).conform(forecast)
        scale, step = self.scale[rows[points.rows]], POINTS_AT_ONCE // 50 // forecast.shape[1] + 1
        for part in (slice(first, first + step) for first in range(0, len(forecast), step)):  # These fit the cache.
            for metric, sums in self.sums.items():
                errors = point_errors(metric, forecast[part], points.truth[part], scale[part])
                scored = errors[~np.isnan(errors)] if np.isnan(errors.sum()) else errors
                sums += scored.sum(dtype=np.float64), scored.size

    def scores(self) -> dict[str, float]:
        return {
            name: float(total / count) ** (0.5 if name == "rmse" else 1) for name, (total, count) in self.sums.items()
        }


def trainable_weights(fitted: Fitted) -> int | None:
    if not isinstance(fitted, FittedNetwork):
        return None
    return sum(weight.numel() for weight in fitted.module.parameters() if weight.requires_grad)


def fit_and_score(benchmark: Benchmark, fit: Fit) -> Path:
    case = benchmark.case(fit.data, fit.horizon)

    def write(folder: Path) -> None:
        started = time.process_time()
        fitted = fit.job.model(case.goal).fit(case.fold.history(case.panel))
        trained, scorer = time.process_time(), Scorer(case, benchmark.metrics)
        for index, rows in enumerate(scorer.parts()):
            points = scorer.points(rows)
            forecast = fitted.predict(points.inputs)
            scorer.add(rows, points, forecast)
            if fit.pooled:
                np.save(folder / f"forecast-{index}.npy", forecast)
        costs = {"train_cpu_seconds": trained - started, "score_cpu_seconds": time.process_time() - trained}
        facts = {"scores": scorer.scores(), "costs": costs, "weights": trainable_weights(fitted)}
        (folder / "fit.json").write_text(json.dumps(facts | {"curve": fitted.history.curve}))
        metric = benchmark.metrics[0]
        logger.info(
            "%s: %s %.4f in %.1f CPU s", fit.title, LABELS[metric], scorer.scores()[metric], sum(costs.values())
        )

    return cached("benchmark", [benchmark.name, fit.key, fit.pooled, digest(case.panel)], write)


def facts_in(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "fit.json").read_text())


def tabulate(benchmark: Benchmark, folders: Mapping[str, Path]) -> list[Row]:
    """The table, from each fit's folder by its key."""
    rows = []
    for entry in benchmark.entries():
        members = [folders[fit.key] for fit in fits_of(entry)]
        scores = facts_in(members[0])["scores"]
        if len(members) > 1:
            scorer = Scorer(benchmark.case(entry.data, entry.horizon), benchmark.metrics)
            for index, part in enumerate(scorer.parts()):
                forecasts = [np.load(folder / f"forecast-{index}.npy") for folder in members]
                scorer.add(part, scorer.points(part), benchmark.pool(forecasts))
            scores = scorer.scores()
        rows += [benchmark.row(entry.data, entry.model, entry.horizon, metric, x) for metric, x in scores.items()]
    return rows + benchmark.derived(rows)


def summary(benchmark: Benchmark, rows: list[Row], folders: Mapping[str, Path]) -> str:
    """The table for people: a line per model, with the published figure in brackets after each of ours."""
    metrics = list(dict.fromkeys(row.metric for row in rows))
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        figure = f"{row.ours:.3f}" + (f" ({row.published:g})" if row.published is not None else "")
        cells.setdefault((row.data, str(row.horizon or ""), row.model), {})[row.metric] = figure
    table = [["data", "horizon", "model", *(f"{LABELS.get(m, m.upper())} (published)" for m in metrics)]]
    table += [[*line, *(figures.get(metric, "") for metric in metrics)] for line, figures in cells.items()]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
    seconds = sum(sum(facts_in(folder)["costs"].values()) for folder in folders.values())
    cost = f"{len(folders)} fits took {seconds:.0f} CPU seconds, scoring included."
    return "\n".join([*lines, "", *benchmark.findings(rows), benchmark.size, cost, ""])


def write_results(benchmark: Benchmark, folders: Mapping[str, Path], out: Path) -> list[Row]:
    rows = tabulate(benchmark, folders)
    write_table(pl.DataFrame(rows, SCHEMA, orient="row").with_columns(pl.col("ours").round(6)), out / "results.csv")
    (out / "summary.txt").write_text(summary(benchmark, rows, folders), encoding="utf-8")
    return rows


def track(benchmark: Benchmark, rows: list[Row], folders: Mapping[str, Path], out: Path) -> None:
    """One MLflow run with the table, and a child run for each fit."""
    tracker = Tracker(f"benchmark-{benchmark.name}")
    figures = {"/".join(str(part) for part in (r.data, r.horizon, r.model, r.metric) if part): r.ours for r in rows}
    parent = tracker.log(
        benchmark.name, {"full": benchmark.full, "seed": benchmark.seed, "size": benchmark.size}, figures
    )
    tracker.client.log_artifact(parent, str(out / "results.csv"))
    for fit in plan_fits(benchmark):
        facts = facts_in(folders[fit.key])
        params = {"data": fit.data, "horizon": fit.horizon, "model": fit.job.name, "seed": fit.job.seed}
        metrics = facts["scores"] | facts["costs"] | {"weights": facts["weights"]}
        tracker.log(fit.title, params | fit.job.options, metrics, facts["curve"], parent)
