"""The nightly report: accuracy over the nights, and what each night did."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.nightly import attendance, problems
from nightcast.tasks.nightly.disk import numbered, root_of
from nightcast.tasks.nightly.ledger import Ledger, Score
from nightcast.tasks.nightly.status import alert_lines, drift_lines, night_lines
from nightcast.tasks.report.charts import Chart, Line, chart
from nightcast.tasks.report.explorer import Explorer, examples, explorer
from nightcast.tasks.report.results import Results
from nightcast.tasks.report.templates import render
from nightcast.tasks.report.text import plain
from nightcast.tasks.report.verdict import against_baselines

NIGHTS = 90
EXPLORER = "explorer.json"  # Kept with a forecast, so that an alarm can rewrite the page without reading it.
_ERRORS = (
    ("Naive", "naive", "actual"),
    ("Seasonal naive", "seasonal_naive", "second"),
    ("Forecast", "error", "ensemble"),
)


def _errors(title: str, note: str, scores: dict[int, Score], label: Callable[[int], str] | None = None) -> list[Chart]:
    lines = [
        Line(name, list(scores), [getattr(s, key) for s in scores.values()], style) for name, key, style in _ERRORS
    ]
    return [chart(title, "night" if label else "step", lines, note, label, include=[0])] if scores else []


def _charts(ledger: Ledger, metric: str) -> Sequence[Chart]:
    alike = {
        night.end: night for night in ledger.nights if night.metric == ledger.published.metric and not night.undone
    }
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
            charts.append(chart("Coverage by night", "night", lines, note, label, percent=True, include=[0.5, 1]))
    return charts


def verdict(ledger: Ledger) -> str:
    if not ledger.accuracy:
        return "The forecast is published. It will be scored as its actuals come."
    live = ledger.accuracy.overall
    baselines = {"seasonal-naive": live.seasonal_naive, "naive": live.naive}
    return f"Since it was issued, the forecast {against_baselines(live.error, baselines, ledger.published.metric)}"


def write_explorer(results: Results, folder: Path) -> None:
    (folder / EXPLORER).write_text(json.dumps(asdict(explorer(results, examples(results)))))


def page(config: Config, ledger: Ledger) -> str:
    issued, alarms, upcoming = ledger.published, problems.alarms(config), attendance.next_night(config)
    kept = numbered(root_of(config.name) / "forecasts", issued.number) / EXPLORER
    return render(
        "nightly.html",
        Path(__file__).parent,
        title=config.name,
        verdict=f"This forecast is from {issued.as_of}, and no newer one has come." if alarms else verdict(ledger),
        scope=f"{issued.counts['series']:,} series, as of {issued.as_of}, from the model of night {issued.champion}",
        ledger=ledger,
        config=config,
        metric=LABELS[issued.metric],
        charts=_charts(ledger, LABELS[issued.metric]),
        nights=ledger.nights[-NIGHTS:][::-1],
        lines=night_lines(ledger.nights[-1]),
        drift=drift_lines(ledger.nights[-1]),
        alarms=alarms,
        overdue=upcoming and {"after": upcoming[1].isoformat(), "sentence": attendance.missed_sentence(upcoming[0])},
        explorer=Explorer(**json.loads(kept.read_bytes())) if kept.exists() else None,
        link=ledger.nights[-1].run_link,
    )


def summary(ledger: Ledger) -> str:
    """Markdown, for Prefect's UI."""
    night = ledger.nights[-1]
    lines = [*night_lines(night), *alert_lines(night)[1:]]
    return "\n".join([plain(verdict(ledger)), "", *(f"- {plain(line)}" for line in lines)])
