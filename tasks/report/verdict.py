"""A leaderboard in words, for the report, the terminal and Prefect."""

import math
import re
from collections.abc import Sequence

from nightcast.models.metrics import LABELS
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.presets import BASELINES


def number(value: float | None) -> str:
    """About four significant digits, without an exponent at everyday sizes."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == 0 or not 1e-4 <= abs(value) < 1e12:
        return f"{value:.3g}"
    return f"{value:,.{max(3 - max(math.floor(math.log10(abs(value))), -4), 0)}f}"


def plain(text: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[^\w\s,%]|_", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def verdict(forecaster: Forecaster) -> str:
    errors = dict(forecaster.leaderboard.select("model", "error").iter_rows())
    ours, label = errors["ensemble"], LABELS[forecaster.goal.metric]
    known = [name for name in BASELINES if errors.get(name) is not None]
    if not known:
        return f"In the backtest, the forecast's {label} was {number(ours)}."
    rival = min(known, key=errors.__getitem__)
    theirs, name = errors[rival], rival.replace("-", " ")
    figures = f"{label} {number(ours)} against {number(theirs)}"
    if ours < 0.995 * theirs:
        return f"In the backtest, the forecast erred {1 - ours / theirs:.0%} less than the {name} one: {figures}."
    if ours <= 1.005 * theirs:
        return f"In the backtest, the forecast did no better than the {name} one: {figures}."
    return f"In the backtest, the forecast did worse than the {name} one, so treat it with care: {figures}."


def _rows(forecaster: Forecaster) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [("model", LABELS[forecaster.goal.metric], "weight", "seconds", "status")]
    for row in forecaster.leaderboard.iter_rows(named=True):
        weight = f"{row['weight']:.0%}" if row["weight"] and row["model"] != "ensemble" else ""
        rows.append((row["model"], number(row["error"]), weight, f"{row['seconds'] or 0:.1f}", row["status"]))
    return rows


def leaderboard_text(forecaster: Forecaster) -> str:
    rows = _rows(forecaster)
    width = max(len(row[0]) for row in rows)
    lines = [f"{model:{width}}  {a:>10}  {b:>6}  {c:>8}  {status}" for model, a, b, c, status in rows]
    return "\n".join([verdict(forecaster), "", *lines])


def leaderboard_markdown(forecaster: Forecaster) -> str:
    header, *rows = ("| " + " | ".join(map(plain, row)) + " |" for row in _rows(forecaster))
    return "\n".join([header, "|---|--:|--:|--:|---|", *rows])
