"""The series that a report shows one by one: a typical one, the largest and the worst."""

from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.schemas import quantile_name
from nightcast.models.networks.nbeats import components
from nightcast.tasks import featurize
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.report.charts import Chart, Line, chart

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
    title: str, note: str, series: Panel, forecaster: Forecaster, forecast: pl.DataFrame, backtest: pl.DataFrame | None
) -> Chart:
    """One series' history, its forecast with the widest interval, and its last backtest window."""
    goal, end, levels = forecaster.goal, int(series.ends[0]), forecaster.config.quantiles
    width = min(max(4 * goal.horizon, 4 * goal.season, 40), max(int(series.lengths[0]), 1))
    ahead = np.arange(end + goal.gap, end + goal.horizon)
    low, high = (forecast[quantile_name(level)].to_numpy() for level in (levels[0], levels[-1]))
    lines = [
        Line(f"{levels[0]:.0%} to {levels[-1]:.0%}", ahead, low, "band", high),
        Line(
            "actual", np.arange(end - width, end), series.window(slice(None), series.ends - width, width)[0], "actual"
        ),
        Line("forecast", ahead, forecast["forecast"].to_numpy(), "ensemble"),
    ]
    if backtest is not None:
        last = backtest.tail(goal.horizon)
        lines.append(
            Line("backtest", series.grid.positions(_instants(last["time"], series)), last["forecast"], "second")
        )
    return chart(title, lines, note, series.grid.label)


def _instants(times: pl.Series, panel: Panel) -> np.ndarray:
    on_the_wall = panel.grid.timezone is not None and panel.grid.unit != "second"
    return (times.dt.replace_time_zone(None) if on_the_wall else times).to_numpy()


def examples(panel: Panel, forecaster: Forecaster, forecast: Path, backtest: pl.DataFrame) -> list[Chart]:
    chosen = choose(backtest)
    table = pl.scan_parquet(forecast).filter(pl.col("series_id").is_in(list(chosen))).collect(engine="streaming")
    charts = []
    for name, (kind, note) in chosen.items():
        own, series = pl.col("series_id") == name, panel.take(np.flatnonzero(panel.ids == name))
        charts.append(
            forecast_chart(f"{kind}: {name}", note, series, forecaster, table.filter(own), backtest.filter(own))
        )
    return charts


def decompositions(panel: Panel, forecaster: Forecaster, backtest: pl.DataFrame) -> list[Chart]:
    """The typical series' forecast as trend and seasonality, from each member that can split it so."""
    name, charts = next(iter(choose(backtest))), []
    series = panel.take(np.flatnonzero(panel.ids == name))
    series = featurize.attach(series, featurize.learn(series, forecaster.goal.seasons, forecaster.neighbours))
    ahead = series.ends[0] + np.arange(forecaster.goal.horizon)
    for title, seeds in forecaster.ensemble.members.items():
        for part, values in (components(seeds[0], series) or {}).items():
            line = Line(part, ahead, values[0], "ensemble")
            charts.append(chart(f"{part.capitalize()}: {name}", [line], f"From {title}.", series.grid.label))
    return charts
