"""A config's state, as facts and in words. It reads one JSON file, so it needs no server and no lock."""

from typing import Any

from nightcast.data_contracts.errors import counted
from nightcast.data_contracts.settings.config import Config
from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.nightly import attendance, problems
from nightcast.tasks.nightly.disk import is_busy, numbered, root_of
from nightcast.tasks.nightly.ledger import Ledger, Night, Score
from nightcast.tasks.report.text import amount, text_table

SHOWN, ALERTS_SHOWN = 10, 5


def facts(config: Config) -> dict[str, Any]:
    root = root_of(config.name)
    ledger = Ledger.load(root)
    issued, alarms = ledger.published if ledger.nights else None, problems.alarms(config)
    upcoming = attendance.next_night(config)

    def night_facts(night: Night) -> dict[str, Any]:
        file = numbered(root / "forecasts", night.number) / "forecast.parquet"
        internal = {"cutoff", "end", "training_digest", "output_digest"}
        return night.model_dump(mode="json", exclude=internal) | {"forecast": str(file) if file.exists() else None}

    return {
        "name": config.name,
        "forecast": issued and str(root / "current" / "forecast.parquet"),
        "totals": str(totals) if (totals := root / "current" / "totals.parquet").exists() else None,
        "report": issued and str(root / "current" / "report.html"),
        "alerts": str(alerts) if (alerts := root / "current" / "alerts.csv").exists() else None,
        "as_of": issued and issued.as_of,
        "metric": issued and issued.metric,
        "champion": issued and issued.champion,
        "earlier_champions": ledger.champions[-2::-1],
        "nights_held": max(ledger.held_until - len(ledger.nights), 0),
        "running": is_busy(root),
        "next_due": upcoming and upcoming[0].isoformat(),
        "alarms": alarms,
        "trouble": alarms + problems.warnings_of(config),
        "accuracy": ledger.accuracy and ledger.accuracy.model_dump(mode="json"),
        "nights": list(map(night_facts, ledger.nights)),
    }


def score_text(score: Score, metric: str) -> str:
    inside = "" if score.coverage is None else f"; {score.coverage:.0%} of actuals inside the interval"
    rivals = f"seasonal naive {score.seasonal_naive:.4g}, naive {score.naive:.4g}"
    return f"{LABELS[metric]} {score.error:.4g} ({rivals}) on {score.points:,} points{inside}"


def drift_lines(night: Night) -> list[str]:
    return [f"Drift: {sentence}" for sentence in night.drift]


def _alert_count(night: Night) -> str:
    judged = counted(night.counts["judged"], "new value")
    return f"Alerts: {night.counts['alerts']:,} of {judged} lay far from the forecast."


def alert_lines(night: Night) -> list[str]:
    """How many there were, and the largest."""
    lines = [
        f"{one.series_id[:80]!r} on {one.time}: {amount(one.actual)}, against {amount(one.low)} to {amount(one.high)}."
        for one in night.alerts[:ALERTS_SHOWN]
    ]
    return [_alert_count(night), *lines] if lines else []


def night_lines(night: Night) -> list[str]:
    counts = {kind: f"{count:,}" for kind, count in night.counts.items()}
    lines = [
        "Values: {new} new, {late} late, {revised} revised, {withdrawn} withdrawn.".format(**counts),
        "Series: {series} forecast, {new_series} new, {silent_series} silent, {dead_series} dead.".format(**counts),
    ]
    if night.spikes:
        lines.append(f"Spikes in {counts['spikes']} series, led by {', '.join(repr(s[:80]) for s in night.spikes)}.")
    lines += alert_lines(night)[:1] + drift_lines(night)
    training = f"Training: {night.training}, for {night.cause}. " if night.training != "none" else ""
    return [*lines, f"{training}{night.decision.capitalize()}. {night.reason}"]


def _table(nights: list[Night]) -> str:
    rows = []
    for night in nights:
        errors = [f"{night.live.error:.4g}", f"{night.live.seasonal_naive:.4g}"] if night.live else ["", ""]
        rows.append([night.number, night.as_of, night.training, night.outcome, *errors, "yes" if night.drift else ""])
    return text_table(["night", "as of", "training", "decision", "error", "seasonal naive", "drift"], rows, "rlllrrl")


def text(config: Config) -> str:
    root = root_of(config.name)
    ledger, lines = Ledger.load(root), [f"ALARM     {line}" for line in problems.alarms(config)]
    lines += [f"TROUBLE   {line}" for line in problems.warnings_of(config)]
    if is_busy(root):
        lines.append("A run is under way.")
    if not ledger.last:
        return "\n".join(
            [*lines, f"{config.name!r} has published nothing yet; run `nightcast nightly` with its config."]
        )
    issued, held = ledger.published, ledger.held_until - len(ledger.nights)
    live = score_text(ledger.accuracy.overall, issued.metric) if ledger.accuracy else "no actuals have come yet"
    totals = ledger.accuracy.totals if ledger.accuracy else {}
    lines += [
        f"Forecast  {root / 'current' / 'forecast.parquet'} (as of {issued.as_of})",
        f"Report    {root / 'current' / 'report.html'}",
        f"Champion  the model of night {issued.champion} ({ledger.night(issued.champion).as_of})"
        + (f", held by a rollback for {counted(held, 'more night')}" if held > 0 else ""),
        f"Live      {live}",
        *(f"          {level[:80]}: {score_text(score, issued.metric)}" for level, score in totals.items()),
        "",
        _table(ledger.nights[-SHOWN:]),
    ]
    last = ledger.nights[-1]
    largest = ["", f"The largest alerts; all are in {root / 'current' / 'alerts.csv'}"] if last.alerts else []
    return "\n".join([*lines, "", f"Night {last.number}", *night_lines(last), *largest, *alert_lines(last)[1:]])
