"""A leaderboard in words, for the report, the terminal and Prefect."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from nightcast.models.evaluation.metrics import LABELS
from nightcast.tasks.ensemble.leaderboard import YOURS
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.report.text import number, plain, text_table
from nightcast.tasks.train.presets import BASELINES

SIGNIFICANT = 0.05


def against_baselines(error: float, baselines: Mapping[str, float], metric: str) -> str:
    """What follows "the forecast" in a sentence that compares it with the better baseline."""
    rival = min(baselines, key=baselines.__getitem__)
    theirs, name = baselines[rival], rival.replace("-", " ")
    figures = f"{LABELS[metric]} {number(error)} against {number(theirs)}"
    if error < 0.995 * theirs:
        return f"erred {1 - error / theirs:.0%} less than the {name} one: {figures}."
    if error <= 1.005 * theirs:
        return f"did no better than the {name} one: {figures}."
    how_much = f"{error / theirs:.1f} times " if error >= 1.5 * theirs > 0 else ""
    return f"did {how_much}worse than the {name} one, so treat it with care: {figures}."


def baseline_errors(predictor: Predictor) -> dict[str, float]:
    errors = dict(predictor.leaderboard.select("model", "error").iter_rows())
    return {name: errors[name] for name in BASELINES if errors.get(name) is not None}


def verdict(predictor: Predictor) -> str:
    error, metric = predictor.of_ensemble("error"), predictor.metric
    if not (baselines := baseline_errors(predictor)):
        return f"In the backtest, the forecast's {LABELS[metric]} was {number(error)}."
    return f"In the backtest, the forecast {against_baselines(error, baselines, metric)}"


def rival_of(predictor: Predictor) -> dict[str, Any] | None:
    """The better baseline's row of the leaderboard."""
    errors = baseline_errors(predictor)
    return (
        predictor.leaderboard.row(by_predicate=pl.col("model") == min(errors, key=errors.__getitem__), named=True)
        if errors
        else None
    )


def evidence(predictor: Predictor) -> str:
    """How far the verdict can be trusted."""
    if not (rival := rival_of(predictor)) or "steps" not in rival:
        return ""
    chance, steps, horizon = rival["p_value"], rival["steps"], predictor.config.horizon
    if chance is None:
        sure = "The backtest is too short to tell that from chance."
    else:
        figure = "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"
        sure = f"The difference {'is larger than chance' if chance < SIGNIFICANT else 'could be chance'} ({figure})."
    if steps < horizon:
        return f"{sure} Only {steps:,} of the {horizon:,} steps ahead could be tested, so the later ones are less sure."
    return f"{sure} The whole horizon was tested."


def against_yours(predictor: Predictor) -> str:
    """Empty without `compare`."""
    for row in predictor.leaderboard.filter(model=YOURS).iter_rows(named=True):
        if row["status"] != "ok":
            return f"Your own forecast was scored apart: {row['status']}."
        compared = against_baselines(predictor.of_ensemble("error"), {"present": row["error"]}, predictor.metric)
        is_sure = row["p_value"] is not None and row["p_value"] < SIGNIFICANT
        chance = "That is larger than chance." if is_sure else "That could be chance."
        return f"It {compared.replace('the present', 'your present')} {chance}"
    return ""


def _leaderboard(predictor: Predictor, style: str, escape: Callable[[str], str] = str) -> str:
    rows = []
    for row in predictor.leaderboard.iter_rows(named=True):
        weight = f"{row['weight']:.0%}" if row["weight"] and row["model"] != "ensemble" else ""
        seconds = f"{row['seconds'] or 0:.1f}"
        rows.append([escape(row["model"]), number(row["error"]), weight, seconds, escape(row["status"])])
    return text_table(["model", LABELS[predictor.metric], "weight", "seconds", "status"], rows, "lrrrl", style)


def _levels(predictor: Predictor, style: str, escape: Callable[[str], str] = str) -> str:
    """A second table, if there are totals."""
    if not predictor.totals:
        return ""
    rows = [
        [escape(level), f"{count:,}", number(errors["published"]), number(errors.get("seasonal-naive")), f"{trust:.0%}"]
        for (level, count, errors), trust in zip(predictor.totals.errors(), predictor.totals.trusts, strict=True)
    ]
    header = ["level", "totals", LABELS[predictor.goal.metric], "seasonal naive", "trust"]
    return f"\n\n{text_table(header, rows, 'lrrrr', style)}"


def leaderboard_text(predictor: Predictor) -> str:
    tables = _leaderboard(predictor, "plain") + _levels(predictor, "plain")
    sentences = filter(None, (verdict(predictor), evidence(predictor), against_yours(predictor)))
    return "\n".join([*sentences, "", tables])


def leaderboard_markdown(predictor: Predictor) -> str:
    return _leaderboard(predictor, "pipe", plain) + _levels(predictor, "pipe", plain)
