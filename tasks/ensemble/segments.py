"""Ways to group series, by which errors are broken down."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models.traits import recent_sizes
from nightcast.tasks.datasets.page_names import page_features

MAX_SEGMENTS = 25


def _quarters(values: np.ndarray, names: list[str]) -> np.ndarray:
    quarter = np.searchsorted(np.nanquantile(values, [0.25, 0.5, 0.75]), values)
    return np.where(np.isnan(values), "(none)", np.array(names)[quarter])


def _few(column: pl.Series, is_number: bool) -> np.ndarray:
    """Many numbers go into quarters, and of many categories, the rarer ones go together."""
    if column.n_unique() <= MAX_SEGMENTS:
        return column.fill_null("(none)").to_numpy()
    if is_number:
        values = column.cast(pl.Float64, strict=False).to_numpy()
        edges = np.nanquantile(values, np.linspace(0, 1, 5))
        return _quarters(values, [f"{k + 1}: {edges[k]:.6g} to {edges[k + 1]:.6g}" for k in range(4)])
    counts = column.alias("label").value_counts().sort("count", "label", descending=[True, False])
    is_common = column.is_in(counts["label"][: MAX_SEGMENTS - 1].implode()).fill_null(False).to_numpy()
    return np.where(is_common, column.to_numpy(), "(others)")


def segments(inputs: Panel) -> Iterator[tuple[str, np.ndarray]]:
    """Each with a label per row. A series that has several rows has one label, from its first."""
    _, first, of_row = np.unique(inputs.ids, return_index=True, return_inverse=True)
    series = inputs.take(first)
    if len(series) <= MAX_SEGMENTS:
        yield "series", inputs.ids
    else:
        names = ["1: smallest quarter", "2: small", "3: large", "4: largest quarter"]
        yield "size", _quarters(np.nan_to_num(recent_sizes(series, 28)), names)[of_row]
    labels = series.labels
    own = [pl.Series(name, column.tolist(), pl.String) for name, column in labels.columns.items()]
    for column in {column.name: column for column in (*page_features(series.ids), *own)}.values():
        is_id, kind = column.name in labels.ids, str(labels.types.get(column.name))
        is_number = not is_id and kind.startswith(("Int", "UInt", "Float"))
        is_number |= not is_id and column.name in series.static and series.static[column.name].dtype != object
        if column.n_unique() > 1 and (is_number or column.n_unique() < len(series)):
            yield column.name, _few(column, is_number)[of_row]
