"""The long-horizon protocol: fixed splits, channels standardised on the training rows, and every window scored."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import geometric_mean
from typing import Any

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import Fold
from nightcast.tasks.benchmark import panels
from nightcast.tasks.benchmark.protocol import Benchmark, Case, Contestant, Row, against

HORIZONS = (96, 192, 336, 720)
LINEAR = ("linear", "nlinear", "dlinear")
TRANSFORMERS = ("patchtst", "fedformer", "autoformer", "informer")
ETT_HOURS = (8640, 11_520, 14_400)
# The linear models' learning rate and batch in the paper.
RECIPES = {
    "ETTh1": (0.005, 32),
    "ETTh2": (0.005, 32),
    "ETTm1": (1e-4, 8),
    "Exchange": (5e-4, 8),
    "Weather": (1e-4, 16),
    "ILI": (0.01, 32),
}
REDUCED_LINEAR: dict[str, Any] = {"steps": 500, "learning_rate": 2e-3, "patience": 10, "ema": 0.98, "bf16": True}
PAPER_TRANSFORMER = {"width": 512, "heads": 8, "hidden": 2048, "learning_rate": 1e-4}
PAPER_PATCHTST = {"hidden": 128, "dropout": 0.3, "learning_rate": 1e-4, "schedule": "one_cycle"}


@dataclass(frozen=True)
class Split:
    panel: Panel
    train: int
    validation: int
    test: int


@cache
def split(data: str) -> Split:
    panel = panels.long_horizon(data)
    first, count = int(panel.starts.min()), int(panel.lengths.max())
    ends = [int(0.7 * count), count - int(0.2 * count), count]
    if data.startswith("ETT"):
        ends = [hours * 3600 // panel.grid.step for hours in ETT_HOURS]
    values = panel.window(slice(None), np.full(len(panel), first), ends[2]).astype(np.float64)
    mean, deviation = (moment(values[:, : ends[0]], axis=1, keepdims=True) for moment in (np.nanmean, np.nanstd))
    scaled = Panel.from_matrix(panel.grid, panel.ids, (values - mean) / deviation, first)
    return Split(scaled, ends[0], ends[1] - ends[0], ends[2] - ends[1])


class LongHorizon(Benchmark):
    source = "ltsf"
    metrics = ("mse", "mae")

    def case(self, data: str, horizon: int) -> Case:
        parts = split(data)
        return Case(parts.panel, Goal(horizon, "mse", parts.panel.grid.seasons), Fold(parts.test, parts.test))

    def protocol(self, data: str, lookback: int) -> dict[str, Any]:
        """Train on the training rows alone. The validation rows stop the training, or choose the ridge penalty."""
        windows = {"lookback": lookback, "full_windows": True, "recency": 1.0, "validation": split(data).validation}
        return windows | {"scaler": "none", "log": False}

    def epochs(self, data: str, batch: int, count: int = 10) -> dict[str, Any]:
        """The papers' schedule. One of their windows holds every channel, and one of ours holds one."""
        parts = split(data)
        steps = count * parts.train // batch
        return {"batch_size": batch * len(parts.panel), "steps": steps, "schedule": "tenths", "clip": 0.0}

    def linear(self, data: str, horizon: int, name: str, exact: bool = False) -> Contestant:
        options = self.protocol(data, 104 if data == "ILI" else 336)
        if exact:
            return self.contestant(data, horizon, f"{name}-exact", **options, steps=4000 if self.full else 250)
        rate, batch = RECIPES[data]
        if self.full:
            batch = 32 if data == "Exchange" and horizon >= 336 else batch
            return self.contestant(data, horizon, name, **options | self.epochs(data, batch), learning_rate=rate)
        start = "last" if data == "Exchange" else "zero"  # As the validation rows prefer.
        return self.contestant(data, horizon, name, **options | REDUCED_LINEAR, start=start)

    def transformer(self, data: str, name: str, steps: int) -> dict[str, Any]:
        patches = name == "patchtst"
        options = self.protocol(data, 336 if patches else 96) | ({"scaler": "standard"} if patches else {})
        if not self.full:
            return options | {"steps": steps, "patience": 10, "ema": 0.98}
        if patches:
            return options | self.epochs(data, 128, 100) | PAPER_PATCHTST
        return options | self.epochs(data, 32) | PAPER_TRANSFORMER | ({"quirks": True} if name == "fedformer" else {})


class EttLinear(LongHorizon):
    @property
    def size(self) -> str:
        if self.full:
            return "The paper's size: up to ten epochs, and closed forms from every training window."
        return (
            "Reduced size: 500 steps of 256 windows, and closed forms from at most 64,000. Every test window is scored."
        )

    def contestants(self) -> Iterator[Contestant]:
        for data in RECIPES:
            for horizon in (24, 36, 48, 60) if data == "ILI" else HORIZONS:
                yield self.contestant(data, horizon, "naive")
                yield from (self.linear(data, horizon, name, exact) for exact in (False, True) for name in LINEAR)

    def published(self, data: str, model: str, horizon: int | None, metric: str) -> float | None:
        return super().published(data, model.removesuffix("-exact"), horizon, metric)

    def findings(self, rows: list[Row]) -> list[str]:
        ratios = [(row.model, row.ours / row.published) for row in rows if row.metric == "mse" and row.published]
        exact = tuple(f"{name}-exact" for name in LINEAR)
        groups = {"trained": LINEAR, "closed form": exact, "both": LINEAR + exact}
        means = {title: geometric_mean([x for m, x in ratios if m in names]) for title, names in groups.items()}
        return [f"Geometric mean of ours over published MSE, {title}: {mean:.3f}" for title, mean in means.items()]


class EttTransformers(LongHorizon):
    @property
    def size(self) -> str:
        if self.full:
            return "The papers' sizes: width 512 for ten epochs, and PatchTST for 100."
        return "Reduced size: horizons 96 and 192, width 32 for 512, and 600 steps of 32 windows (PatchTST: of 64)."

    def contestants(self) -> Iterator[Contestant]:
        for horizon in HORIZONS if self.full else HORIZONS[:2]:
            yield self.contestant("ETTh1", horizon, "naive")
            yield from (self.linear("ETTh1", horizon, name) for name in LINEAR)
            for name in TRANSFORMERS:
                yield self.contestant("ETTh1", horizon, name, **self.transformer("ETTh1", name, 600))

    def findings(self, rows: list[Row]) -> list[str]:
        lines = []
        for horizon in dict.fromkeys(row.horizon for row in rows):
            own = [row for row in rows if (row.horizon, row.metric) == (horizon, "mse") and row.published]
            for title, column in (("ours", "ours"), ("published", "published")):
                order = sorted((getattr(row, column), row.model) for row in own)
                lines.append(f"Best first at horizon {horizon}, {title}: {', '.join(model for _, model in order)}.")
        return lines


class Revin(LongHorizon):
    source = "revin"

    @property
    def size(self) -> str:
        if self.full:
            return "Full size: Informer of width 512 and N-BEATS of 30 blocks, for ten epochs."
        return (
            "Reduced size: Informer of width 32 for 500 steps, at horizon 24; "
            "N-BEATS of 4 blocks for 500 steps, at 24 and 720."
        )

    def contestants(self) -> Iterator[Contestant]:
        cases = [(data, horizon) for data in ("ETTh1", "ETTh2") for horizon in (24, 720)]
        for data, horizon in [*cases, ("ETTm1", 96)] if self.full else cases:
            yield self.contestant(data, horizon, "naive")
            size = {"blocks": 30, "layers": 4, "width": 512} | self.epochs(data, 32) if self.full else {"steps": 500}
            models: dict[str, dict[str, Any]] = {
                "nbeats": self.protocol(data, 96 if horizon < 720 else 360) | size | {"bf16": True}
            }
            if self.full or horizon == 24:
                models["informer"] = self.transformer(data, "informer", 500)
            for name, options in models.items():
                yield self.contestant(data, horizon, name, **options)
                with_revin: dict[str, Any] = options | {"scaler": "revin"}
                yield self.contestant(data, horizon, f"{name}-revin", name, **with_revin)

    def findings(self, rows: list[Row]) -> list[str]:
        errors = {(row.data, row.horizon, row.model): row for row in rows if row.metric == "mse"}
        return [
            f"Horizon {horizon}, {against(row, errors[data, horizon, model.removesuffix('-revin')])}"
            for (data, horizon, model), row in errors.items()
            if model.endswith("-revin")
        ]
