"""A leaderboard in words, for the report, the terminal and Prefect."""

from collections.abc import Callable

from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.report.text import number, plain, text_table
from nightcast.tasks.train.presets import BASELINES


def verdict(predictor: Predictor) -> str:
    errors = dict(predictor.leaderboard.select("model", "error").iter_rows())
    ours, label = errors["ensemble"], LABELS[predictor.goal.metric]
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


def _leaderboard(predictor: Predictor, style: str, escape: Callable[[str], str] = str) -> str:
    rows = []
    for row in predictor.leaderboard.iter_rows(named=True):
        weight = f"{row['weight']:.0%}" if row["weight"] and row["model"] != "ensemble" else ""
        seconds = f"{row['seconds'] or 0:.1f}"
        rows.append([escape(row["model"]), number(row["error"]), weight, seconds, escape(row["status"])])
    return text_table(["model", LABELS[predictor.goal.metric], "weight", "seconds", "status"], rows, "lrrrl", style)


def leaderboard_text(predictor: Predictor) -> str:
    return f"{verdict(predictor)}\n\n{_leaderboard(predictor, 'plain')}"


def leaderboard_markdown(predictor: Predictor) -> str:
    return _leaderboard(predictor, "pipe", plain)
