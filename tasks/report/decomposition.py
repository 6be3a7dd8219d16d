"""A forecast as trend and seasonality, from each member that can split it so."""

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.featurize.features import featurize
from nightcast.tasks.report.charts import Chart, Line, chart


def decompositions(panel: Panel, predictor: Predictor, row: int) -> list[Chart]:
    from nightcast.models.networks.nbeats import components

    series, charts = panel.take(np.array([row])), []
    series = featurize(series, predictor.goal.seasons, predictor.neighbours).attach(series)
    ahead = series.ends[0] + np.arange(predictor.goal.horizon)
    for title, seeds in predictor.ensemble.members.items():
        for part, values in (components(seeds[0], series) or {}).items():
            lines, name = [Line(part, ahead, values[0], "ensemble")], f"{part.capitalize()}: {series.ids[0]}"
            charts.append(chart(name, "time", lines, f"From {title}.", series.grid.label))
    return charts
