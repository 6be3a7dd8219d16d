"""The parts of a forecast, as a picture."""

import numpy as np
import polars as pl

from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.schemas import grid_times
from nightcast.tasks.report.charts import Line, chart
from nightcast.tasks.report.templates import Page, render


def explanation_page(name: str, table: pl.DataFrame, grid: Grid) -> Page:
    """The parts share one scale, so that their sizes can be compared."""
    x, parts = grid.positions(grid_times(table["time"], grid)), table.drop("time", "level", "forecast")
    scale = [min(float(np.min(parts.to_numpy())), 0), max(float(np.max(parts.to_numpy())), 0)]
    whole = [Line("level", x, table["level"], "aim"), Line("forecast", x, table["forecast"], "ensemble")]
    charts = [chart("Forecast and level", "time", whole, x_label=grid.label)]
    for part in parts:
        charts.append(chart(part.name, "time", [Line("adds", x, part, "second")], "", grid.label, include=scale))
    return Page(render("explanation.html", title=name, charts=charts), 120 + 320 * ((len(charts) + 1) // 2))
