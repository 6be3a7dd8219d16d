"""Describes line charts, which static/charts.js draws."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

MAX_POINTS = 2000


@dataclass(frozen=True)
class Line:
    """`style` is one of those in charts.js. x is whole numbers, and NaN leaves a gap."""

    label: str
    x: ArrayLike
    y: ArrayLike
    style: str


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    json: str


def chart(
    title: str,
    x_name: str,
    lines: Sequence[Line],
    note: str = "",
    x_label: Callable[[int], str] | None = None,
    percent: bool = False,
    include: Sequence[float] = (),
) -> Chart:
    """The y axis spans the lines, and the values to `include`."""
    x = np.unique(np.concatenate([np.asarray(line.x, np.int64) for line in lines]))
    x = np.union1d(x[:: math.ceil(len(x) / MAX_POINTS) or 1], x[-1:]).tolist()
    drawn = []
    for line in lines:
        values = dict(zip(np.asarray(line.x).tolist(), np.asarray(line.y, float).tolist(), strict=True))
        y = [value if math.isfinite(value := values.get(at, math.nan)) else None for at in x]
        drawn.append({"label": line.label, "style": line.style, "y": y})
    labels = list(map(x_label, x)) if x_label else None
    described = {"x": x, "x_name": x_name, "labels": labels, "lines": drawn, "percent": percent, "include": include}
    return Chart(title, note, json.dumps(described))
