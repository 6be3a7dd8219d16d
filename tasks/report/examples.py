"""The series that a report shows one by one: a typical one, the largest and the worst."""

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import grid_times, quantile_name
from nightcast.models.networks.nbeats import components
from nightcast.tasks.ensemble.forecasting import TotalsForecast
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.featurize.features import featurize
from nightcast.tasks.report.charts import Chart, Line, chart
from nightcast.tasks.totals.history import LEVEL

MAX_LEVELS = 6
KINDS = {
    "Typical": ("error", 0.5, "Half of the series were forecast better in the backtest, and half worse."),
    "Largest": ("size", 1.0, "The highest mean in the backtest."),
    "Worst": ("error", 1.0, "The highest error in the backtest."),
    "Among the best": ("error", 0.1, "Nine series in ten were forecast worse."),
}


def choose(backtest: pl.DataFrame) -> dict[str, tuple[str, str]]:
    """For each series to show, why it was chosen and a note."""
    table = backtest.group_by("series_id").agg(pl.col("error").mean().fill_null(0), size=pl.col("y").abs().mean())
    chosen: dict[str, tuple[str, str]] = {}
    for kind, (column, rank, note) in KINDS.items():
        name = table.sort(column, "series_id")["series_id"][round(rank * (len(table) - 1))]
        chosen[name] = (f"{chosen[name][0]}, and {kind.lower()}", "") if name in chosen else (kind, note)
    return chosen


def forecast_chart(
    title: str, note: str, series: Panel, predictor: Predictor, forecast: pl.DataFrame, backtest: pl.DataFrame
) -> Chart:
    """One series' history, its forecast with the widest interval, and its last backtest window."""
    goal, end, levels = predictor.goal, int(series.ends[0]), predictor.config.quantiles
    width = min(max(4 * goal.horizon, 4 * goal.season, 40), max(int(series.lengths[0]), 1))
    ahead = np.arange(end + goal.gap, end + goal.horizon)
    low, high = (forecast[quantile_name(level)].to_numpy() for level in (levels[0], levels[-1]))
    actual = series.exact_window(slice(None), series.ends - width, width)[0]
    last = backtest.tail(goal.horizon)
    lines = [
        Line(f"{levels[0]:.0%} to {levels[-1]:.0%}", ahead, low, "band", high),
        Line("actual", np.arange(end - width, end), actual, "actual"),
        Line("forecast", ahead, forecast["forecast"].to_numpy(), "ensemble"),
        Line("backtest", series.grid.positions(grid_times(last["time"], series.grid)), last["forecast"], "second"),
    ]
    return chart(title, lines, note, series.grid.label)


def examples(panel: Panel, predictor: Predictor, forecast: pl.LazyFrame, backtest: pl.DataFrame) -> list[Chart]:
    chosen = choose(backtest)
    table = forecast.filter(pl.col("series_id").is_in(list(chosen))).collect(engine="streaming")
    charts = []
    for name, (kind, note) in chosen.items():
        own, series = pl.col("series_id") == name, panel.take(np.flatnonzero(panel.ids == name))
        charts.append(
            forecast_chart(f"{kind}: {name}", note, series, predictor, table.filter(own), backtest.filter(own))
        )
    return charts


def totals(predictor: Predictor, forecast: TotalsForecast | None) -> list[Chart]:
    """The largest total of each level."""
    if forecast is None:
        return []
    history, table, charts = forecast.history, forecast.table, []
    sizes = table["mean"].abs().to_numpy().reshape(len(history), -1).sum(axis=1)
    for level in list(dict.fromkeys(history.static[LEVEL]))[:MAX_LEVELS]:
        rows = np.flatnonzero(history.static[LEVEL] == level)
        largest, steps = int(rows[sizes[rows].argmax()]), predictor.config.horizon
        title, note = history.ids[largest], f"The largest of {len(rows):,}." if len(rows) > 1 else "Of all series."
        own = table[largest * steps : (largest + 1) * steps]
        charts.append(forecast_chart(title, note, history.take(np.array([largest])), predictor, own, own.clear()))
    return charts


def decompositions(panel: Panel, predictor: Predictor, backtest: pl.DataFrame) -> list[Chart]:
    """The typical series' forecast as trend and seasonality, from each member that can split it so."""
    name, charts = next(iter(choose(backtest))), []
    series = panel.take(np.flatnonzero(panel.ids == name))
    series = featurize(series, predictor.goal.seasons, predictor.neighbours).attach(series)
    ahead = series.ends[0] + np.arange(predictor.goal.horizon)
    for title, seeds in predictor.ensemble.members.items():
        for part, values in (components(seeds[0], series) or {}).items():
            line = Line(part, ahead, values[0], "ensemble")
            charts.append(chart(f"{part.capitalize()}: {name}", [line], f"From {title}.", series.grid.label))
    return charts
