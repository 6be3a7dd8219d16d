"""A forecast as trend and seasonality, from each member that can split it so."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.report.charts import Chart, Line, chart


def decompositions(panel: Panel, predictor: Predictor, row: int) -> list[Chart]:
    from nightcast.models.networks.nbeats import components

    series, charts = predictor.ready(panel.take(np.array([row]))), []
    ahead = series.ends[0] + np.arange(predictor.goal.horizon)
    for title, seeds in predictor.ensemble.members.items():
        for part, values in (components(seeds[0], series) or {}).items():
            shown = series.with_base(values) if part == "trend" else values
            lines, name = [Line(part, ahead, shown[0], "ensemble")], f"{part.capitalize()}: {series.ids[0]}"
            charts.append(chart(name, "time", lines, f"From {title}.", series.grid.label))
    return charts
