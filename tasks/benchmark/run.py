"""Backtests a benchmark's jobs, each once, and gathers them into its table."""

import json
import logging
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import TransientError
from nightcast.models.evaluation.backtest import Backtest, Scoring, Split, score_forecast
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks import pipeline
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Contestant, Row
from nightcast.tasks.report.text import text_table
from nightcast.tasks.stage import Executor, stage, with_progress
from nightcast.tasks.storage.owned import OwnedFolder
from nightcast.tasks.storage.tables import write_table
from nightcast.tasks.tracking.tracker import MLFLOW_ERRORS, Tracker
from nightcast.tasks.train.jobs import Failure, Job

RESULTS, SUMMARY = "results.csv", "summary.txt"
SCHEMA = pl.Schema(
    {"data": pl.String, "model": pl.String, "horizon": pl.Int64, "metric": pl.String}
    | {"ours": pl.Float64, "published": pl.Float64}
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fit:
    """A job on a case. Contestants that share a job share its fit; only one that is `pooled` keeps its forecast."""

    data: str
    horizon: int
    job: Job
    pooled: bool = field(compare=False)

    @property
    def key(self) -> str:
        return json.dumps([self.data, self.horizon, self.job.name, self.job.seed, self.job.options], sort_keys=True)

    @property
    def titled_job(self) -> Job:
        return replace(self.job, title=f"{self.data}-{self.horizon}-{self.job.title}")


def run_benchmark(execute: Executor, benchmark: Benchmark, out: Path) -> str:
    """Write the results to a folder, and return their summary."""
    whole = all((out / name).is_file() for name in (RESULTS, SUMMARY))
    earlier = whole and (out / RESULTS).read_bytes().startswith(",".join(SCHEMA).encode())
    folder = OwnedFolder(out, "benchmark", [RESULTS, SUMMARY] if earlier else [])
    folder.check([RESULTS, SUMMARY])
    fits = execute(plan_fits, benchmark)
    logger.info("%s: %d fits. %s", benchmark.name, len(fits), benchmark.size)
    results = {fit.key: backtest_of(execute, benchmark, fit) for fit in with_progress(fits, "fits")}
    rows = table_rows(benchmark, results)
    text = summary(benchmark, rows, results)
    with folder.replacing() as draft:
        write_table(pl.DataFrame(rows, SCHEMA, orient="row").with_columns(pl.col("ours").round(6)), draft / RESULTS)
        (draft / SUMMARY).write_text(text, encoding="utf-8")
    if error := execute.attempt(track, benchmark, fits, results, rows, uuid.uuid4().hex, out):
        logger.warning("The results are written, but MLflow did not take them: %s", error)
    return text


def fits_of(contestant: Contestant) -> list[Fit]:
    return [Fit(contestant.data, contestant.horizon, job, len(contestant.jobs) > 1) for job in contestant.jobs]


@stage(retry_on=(TransientError,))
def plan_fits(benchmark: Benchmark) -> list[Fit]:
    """Every fit once. All the data is read here, so that a missing file stops the run before any training."""
    fits: dict[str, Fit] = {}
    for contestant in benchmark.contestants():
        benchmark.case(contestant.data, contestant.horizon)
        fits |= {fit.key: fit for fit in fits_of(contestant) if fit.pooled or fit.key not in fits}
    return list(fits.values())


def _scoring(benchmark: Benchmark, case: Case, keep_forecasts: bool) -> Scoring:
    return Scoring(benchmark.metrics, keep_forecasts, case.counts, case.needs)


def backtest_of(execute: Executor, benchmark: Benchmark, fit: Fit) -> Backtest:
    case = benchmark.case(fit.data, fit.horizon)
    splits, scoring = [Split(case.panel, case.fold)], _scoring(benchmark, case, fit.pooled)
    (outcome,) = pipeline.backtest(execute, [fit.titled_job], case.goal, splits, scoring)
    if isinstance(outcome, Failure):
        raise outcome.error
    return outcome.backtest


def table_rows(benchmark: Benchmark, results: Mapping[str, Backtest]) -> list[Row]:
    """The table, from each fit's backtest by its key."""
    rows = []
    for one in benchmark.contestants():
        members = [results[fit.key] for fit in fits_of(one)]
        errors = members[0].folds[0].errors
        if len(members) > 1:
            case, pooled = benchmark.case(one.data, one.horizon), benchmark.pool([m.forecasts[0] for m in members])
            errors = score_forecast(pooled, Split(case.panel, case.fold), case.goal, _scoring(benchmark, case, False))
        rows += [benchmark.row(one.data, one.model, one.horizon, metric, error) for metric, error in errors.items()]
    return rows + benchmark.derived(rows)


def summary(benchmark: Benchmark, rows: list[Row], results: Mapping[str, Backtest]) -> str:
    """The table for people: a line per model, with the published figure in brackets after each of ours."""
    metrics = list(dict.fromkeys(row.metric for row in rows))
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for row in rows:
        figure = f"{row.ours:.3f}" + (f" ({row.published:g})" if row.published is not None else "")
        cells.setdefault((row.data, str(row.horizon or ""), row.model), {})[row.metric] = figure
    header = ["data", "horizon", "model", *(f"{LABELS.get(name, name.upper())} (published)" for name in metrics)]
    lines = [[*line, *(figures.get(metric, "") for metric in metrics)] for line, figures in cells.items()]
    seconds = sum(fold.fit_seconds + fold.score_seconds for result in results.values() for fold in result.folds)
    cost = f"{len(results)} fits took {seconds:.0f} CPU seconds, scoring included."
    table = text_table(header, lines, "l" * len(header))
    return "\n".join([table, "", *benchmark.findings(rows), benchmark.size, cost, ""])


@stage(retry_on=MLFLOW_ERRORS)
def track(
    benchmark: Benchmark, fits: list[Fit], results: Mapping[str, Backtest], rows: list[Row], batch: str, out: Path
) -> None:
    """One MLflow run with the table, and a child run for each fit."""
    tracker = Tracker(f"benchmark-{benchmark.name}", batch)
    figures = {"/".join(str(part) for part in (r.data, r.horizon, r.model, r.metric) if part): r.ours for r in rows}
    sizes = {"full": benchmark.full, "seed": benchmark.seed, "size": benchmark.size}
    parent = tracker.log(benchmark.name, sizes, figures)
    tracker.client.log_artifact(parent, str(out / RESULTS))
    for fit in fits:
        result, (fold,) = results[fit.key], results[fit.key].folds
        params = {"data": fit.data, "horizon": fit.horizon, "model": fit.job.name, "seed": fit.job.seed}
        costs = {"train_cpu_seconds": fold.fit_seconds, "score_cpu_seconds": fold.score_seconds}
        metrics = fold.errors | costs | {"weights": result.trainable_weights}
        tracker.log(fit.titled_job.key, params | fit.job.options, metrics, result.curve, parent)
