"""The nightly report: accuracy over the nights, and what each night did."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.nightly.ledger import Ledger, Score
from nightcast.tasks.nightly.status import drift_lines, night_lines
from nightcast.tasks.report.charts import Chart, Line, chart
from nightcast.tasks.report.templates import render
from nightcast.tasks.report.text import number, plain

NIGHTS = 90
_ERRORS = (
    ("Naive", "naive", "actual"),
    ("Seasonal naive", "seasonal_naive", "second"),
    ("Forecast", "error", "ensemble"),
)


def _errors(title: str, note: str, scores: dict[int, Score], label: Callable[[int], str] | None = None) -> list[Chart]:
    lines = [
        Line(name, list(scores), [getattr(s, key) for s in scores.values()], style) for name, key, style in _ERRORS
    ]
    return [chart(title, lines, note, label, include=[0])] if scores else []


def _charts(ledger: Ledger, metric: str) -> Sequence[Chart]:
    alike = {night.end: night for night in ledger.nights if night.metric == ledger.published.metric}
    nights = [alike[end] for end in sorted(alike)][-NIGHTS:]

    def label(index: int) -> str:
        return nights[index].as_of[:10]

    first = {index: night.first_day for index, night in enumerate(nights) if night.first_day}
    whole = {index: night.live for index, night in enumerate(nights) if night.live}
    charts = _errors(f"{metric} by night, first day", "Each forecast on its first day or step.", first, label)
    charts += _errors(f"{metric} by night, so far", "Older forecasts have been scored further ahead.", whole, label)
    if accuracy := ledger.accuracy:
        charts += _errors(f"{metric} by steps ahead", "All the forecasts that are still scored.", accuracy.by_step)
        covered = {index: score.coverage for index, score in whole.items() if score.coverage is not None}
        if accuracy.nominal_coverage and covered:
            aim = Line("Stated", list(covered), [accuracy.nominal_coverage] * len(covered), "aim")
            lines = [aim, Line("Measured", list(covered), list(covered.values()), "ensemble")]
            note = "The share of actuals between the lowest and the highest quantile."
            charts.append(chart("Coverage by night", lines, note, label, "{:.0%}".format, include=[0.5, 1]))
    return charts


def verdict(ledger: Ledger) -> str:
    if not ledger.accuracy:
        return "The forecast is published. It will be scored as its actuals come."
    ours, theirs = ledger.accuracy.overall.error, ledger.accuracy.overall.seasonal_naive
    figures = f"{LABELS[ledger.published.metric]} {number(ours)} against {number(theirs)}"
    if ours < 0.995 * theirs:
        return f"The published forecasts have erred {1 - ours / theirs:.0%} less than the seasonal naive: {figures}."
    return f"The published forecasts have done no better than the seasonal naive: {figures}."


def page(config: Config, ledger: Ledger) -> str:
    issued = ledger.published
    return render(
        "nightly.html",
        Path(__file__).parent,
        title=config.name,
        verdict=verdict(ledger),
        scope=f"{issued.counts['series']:,} series, as of {issued.as_of}, from the model of night {issued.champion}",
        ledger=ledger,
        config=config,
        metric=LABELS[issued.metric],
        charts=_charts(ledger, LABELS[issued.metric]),
        nights=ledger.nights[-NIGHTS:][::-1],
        lines=night_lines(ledger.nights[-1]),
        alarms=drift_lines(ledger.nights[-1]),
    )


def summary(ledger: Ledger) -> str:
    """Markdown, for Prefect's UI."""
    return "\n".join([plain(verdict(ledger)), "", *(f"- {plain(line)}" for line in night_lines(ledger.nights[-1]))])
