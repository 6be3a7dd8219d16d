"""One series, for the terminal."""

import numpy as np

from nightcast.tasks.report.results import Results
from nightcast.tasks.report.text import amount, number, text_table

BARS, WIDTH = "▁▂▃▄▅▆▇█", 72


def _sparkline(history: np.ndarray, forecast: np.ndarray) -> str:
    """On one scale, with a mark where the forecast starts."""
    ahead = forecast[: WIDTH // 2]
    values = np.concatenate([history[len(ahead) - WIDTH :], ahead])
    if np.isnan(values).all():
        return ""
    low, span = np.nanmin(values), np.nanmax(values) - np.nanmin(values)
    bars = [" " if np.isnan(one) else BARS[round(7 * (one - low) / (span or 1))] for one in values]
    return f"{''.join(bars[: -len(ahead)]).lstrip()}┊{''.join(bars[-len(ahead) :])}"


def series_text(results: Results, name: str) -> str:
    facts, row = results.facts, results.row_of(name, may_guess=True)
    one = results.view([row]).row(0, named=True)
    history, forecast = (np.array(one[column], float) for column in ("history", "forecast"))
    lines = [
        "".join(c if c.isprintable() else repr(c)[1:-1] for c in one["series_id"]),
        _sparkline(history, forecast),
        "",
    ]
    if len(seen := np.flatnonzero(~np.isnan(history))):
        last = facts.grid.label(one["end"] - len(history) + int(seen[-1]))
        lines.append(f"Last value  {amount(history[seen[-1]])}, at {last}")
    if one["error"] is not None:
        bias = "" if one["bias"] is None else f", and a bias of {one['bias']:+.0%},"
        lines.append(f"Error       {facts.metric} {number(one['error'])}{bias} in the {facts.earlier}")
    lines += [f"{label:<12}{one[key]}" for label, key in (("Fallback", "fallback"), ("Alerts", "alerts")) if one[key]]
    times = facts.grid.labels(one["end"] + facts.gap + np.arange(facts.horizon))
    rows = [
        [time, *("–" if one[c][k] is None else amount(one[c][k]) for c in facts.columns)]
        for k, time in enumerate(times)
    ]
    return "\n".join([*lines, "", text_table(["time", *facts.columns], rows, "l" + "r" * len(facts.columns))])
