"""Per-series features at a cutoff. Lags and calendar phases are gathered per batch instead; see models/windows.py."""

from dataclasses import replace

import numpy as np
import polars as pl

from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import row_mean, signed_log
from nightcast.models.features import centred, history_features

# Read from the right, because titles hold underscores, dots and colons.
PAGE_NAME = (
    r"_(?:(?P<language>[a-z][a-z-]*)\.(?P<site>wik[a-z]+\.org)|(?P<other>[a-z]+\.[a-z]+\.org))"
    r"_(?P<agent>(?:all-access|desktop|mobile-web|mobile-app)_(?:all-agents|user|spider|automated))$"
)
NEIGHBOURS = "neighbours"
NEIGHBOUR_STEPS = 5000
MIN_CORRELATION = 0.5


def page_features(ids: np.ndarray) -> pl.DataFrame:
    """Agent, language and site from Wikipedia page names; no columns if no id is one."""
    parts = pl.Series(ids.tolist(), dtype=pl.String).str.extract_groups(PAGE_NAME).struct.unnest()
    if parts["agent"].null_count() == len(ids):
        return pl.DataFrame()
    language, site = pl.col("language"), pl.col("site")
    hosted = site == "wikimedia.org"  # commons.wikimedia.org has no language.
    return parts.select(
        "agent",
        language=pl.when(~hosted).then(language),
        site=pl.when(hosted).then(language + "." + site).otherwise(pl.coalesce(site, "other")),
    )


def nearest(history: Panel, count: int) -> dict[str, pl.Series]:
    """The rows of the series that move most like each one, and the moments that make their values comparable."""
    width = max(min(int(history.lengths.max()), NEIGHBOUR_STEPS), 1)
    x, _ = centred(
        logged := signed_log(history.window(slice(None), np.full(len(history), history.ends.max() - width), width))
    )
    unit = x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-12)
    rows = []
    for row in range(len(history)):
        similarity = unit @ unit[row]
        similarity[row] = -1
        best = np.argsort(-similarity, kind="stable")[:count]
        rows.append(best[similarity[best] >= MIN_CORRELATION].tolist())
    mean = row_mean(logged)
    return {
        "_neighbours": pl.Series(rows, dtype=pl.List(pl.Int64)),
        "_mean": pl.Series(mean),
        "_deviation": pl.Series(np.sqrt(row_mean(np.square(logged - mean[:, None]))) + 1e-9),
    }


def learn(history: Panel, seasons: tuple[int, ...], neighbours: int) -> pl.DataFrame:
    """A row of features per series. `history` must end at the cutoff: nothing later may shape a feature."""
    columns = {name: pl.Series(column) for name, column in history_features(history, seasons).items()}
    columns |= page_features(history.ids).to_dict()
    return pl.DataFrame(columns | (nearest(history, neighbours) if neighbours else {}))


def neighbour_gap(panel: Panel, features: pl.DataFrame) -> np.ndarray:
    """At each step, how far a series' neighbours stand above it, in standard deviations. Laid out like its values."""
    mean, deviation = (features[name].to_numpy()[:, None] for name in ("_mean", "_deviation"))
    gap = np.full(len(panel.values), np.nan, dtype=np.float32)
    for row, others in enumerate(features["_neighbours"].to_list()):
        if others:
            rows, length = np.array([row, *others]), int(panel.lengths[row])
            x = (
                signed_log(panel.window(rows, np.full(len(rows), panel.starts[row]), length)) - mean[rows]
            ) / deviation[rows]
            gap[panel.offsets[row] : panel.offsets[row] + length] = row_mean(x[1:].T) - x[0]
    return gap


def attach(panel: Panel, features: pl.DataFrame) -> Panel:
    """The panel with the features as covariates. The user's own keep their names."""
    static = {column.name: column.to_numpy() for column in features if not column.name.startswith("_")}
    past = {NEIGHBOURS: neighbour_gap(panel, features)} if "_neighbours" in features.columns else {}
    return replace(panel, static=static | dict(panel.static), past=past | dict(panel.past))
