"""Line charts, laid out here and drawn as SVG by the `chart` macro of base.html."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 520, 220
LEFT, RIGHT, TOP, BOTTOM = 52, WIDTH - 14, 10, HEIGHT - 26
MAX_POINTS = 600


@dataclass(frozen=True)
class Line:
    """`style` is a class in base.html. With `upper`, it is a band from `y` up to that. NaN leaves a gap."""

    label: str
    x: ArrayLike
    y: ArrayLike
    style: str
    upper: ArrayLike | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    note: str
    paths: list[tuple[str, str, str]]  # Label, style and SVG path.
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def ticks(low: float, high: float, whole: bool = False) -> np.ndarray:
    """About five round numbers that span a range."""
    rough = max((high - low) / 4, 1) if whole else (high - low) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= 0.8 * rough)
    return np.arange(math.floor(low / step), math.ceil(high / step) + 1) * float(step)


def short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if max(size, 1e4) <= abs(value) < 1e13:
            return f"{value / size:.4g}{suffix}"
    return f"{value + 0:.5g}"


def _path(x: np.ndarray, y: np.ndarray) -> str:
    """Each run starts with a step of no length, so that a lone point shows as a dot."""
    seen = np.isfinite(y)
    starts = seen & ~np.concatenate([[False], seen[:-1]])
    points = zip(x[seen], y[seen], starts[seen], strict=True)
    return "".join(f"M{a:.1f} {b:.1f}h0" if start else f"L{a:.1f} {b:.1f}" for a, b, start in points)


def chart(
    title: str,
    lines: Sequence[Line],
    note: str = "",
    x_label: Callable[[int], str] | None = None,
    y_label: Callable[[float], str] = short,
    include: Sequence[float] = (),
) -> Chart:
    """x is whole numbers. The y axis spans the lines, and the values to `include`."""
    xs = np.concatenate([np.asarray(line.x, float) for line in lines])
    columns = [include, *(line.y for line in lines), *(line.upper for line in lines if line.upper is not None)]
    ys = np.concatenate([np.asarray(column, float) for column in columns])
    ys = ys[np.isfinite(ys)] if np.isfinite(ys).any() else np.zeros(1)
    first, last = xs.min(), max(xs.max(), xs.min() + 1)
    marks = ticks(ys.min(), max(ys.max(), ys.min() + 1e-3 * (abs(ys.min()) or 1000)))

    def across(x: ArrayLike) -> np.ndarray:
        return LEFT + (np.asarray(x, float) - first) / (last - first) * (RIGHT - LEFT)

    def up(y: ArrayLike) -> np.ndarray:
        return BOTTOM - (np.asarray(y, float) - marks[0]) / (marks[-1] - marks[0]) * (BOTTOM - TOP)

    paths = []
    for line in lines:
        keep = slice(None, None, max(math.ceil(np.size(line.x) / MAX_POINTS), 1))
        x, y = across(line.x)[keep], up(line.y)[keep]
        if line.upper is not None:
            x, y = np.concatenate([x, x[::-1]]), np.concatenate([y, up(line.upper)[keep][::-1]])
        paths.append((line.label, line.style, _path(x, y)))
    places = np.rint(np.interp([0.1, 0.5, 0.9], [0, 1], [first, last])) if x_label else ticks(first, last, whole=True)
    places = np.unique(places[(first <= places) & (places <= xs.max())])
    x_ticks = [(float(across(place)), (x_label or short)(int(place))) for place in places]
    return Chart(title, note, paths, x_ticks, [(float(up(mark)), y_label(mark)) for mark in marks])
