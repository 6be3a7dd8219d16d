"""Greedy ensemble selection (Caruana et al., 2004), and the weighted ensemble that it yields."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Fitted
from nightcast.models.evaluation.metrics import point_errors, score

ROUNDS = 100
MAX_POINTS = 30_000
CLOSE = 0.04  # A model whose error is this share above the best gets 1/e of its weight.
MIN_WEIGHT = 0.02


def select(forecasts: Mapping[str, np.ndarray], truth: np.ndarray, scale: np.ndarray, metric: str) -> dict[str, float]:
    """Each round adds the model that most lowers the error of the running mean. Weights are the shares of the
    rounds up to the best one. Ties go to a model that is already in, then to the first listed."""
    scales = np.broadcast_to(scale[:, None], truth.shape).ravel()
    scored = np.flatnonzero(~np.isnan(point_errors(metric, truth, truth, scale)))
    scored = scored[spread_rows(len(scored), MAX_POINTS)]
    names = list(forecasts)
    if not len(scored):
        return {names[0]: 1.0}
    candidates = np.stack([forecasts[name].ravel()[scored] for name in names], axis=1).astype(np.float64)
    actual, scale = truth.ravel()[scored, None], scales[scored]
    total, picks, errors = np.zeros_like(candidates[:, :1]), list[int](), []
    for size in range(1, ROUNDS + 1):
        trial = point_errors(metric, (total + candidates) / size, actual, scale).mean(axis=0)
        tied = np.flatnonzero(trial <= trial.min() * (1 + 1e-9)).tolist()
        picks.append(next((index for index in tied if index in picks), tied[0]))
        total += candidates[:, picks[-1], None]
        errors.append(trial.min())
    best = int(np.argmax(np.array(errors) <= min(errors) * (1 + 1e-9))) + 1
    return {names[index]: count / best for index, count in Counter(picks[:best]).most_common()}


def weigh(forecasts: Mapping[str, np.ndarray], truth: np.ndarray, scale: np.ndarray, metric: str) -> dict[str, float]:
    """Half of the weight goes by greedy selection, and half to the models whose errors are close to the best.

    Series share their shocks, so a few folds hold less evidence than their points suggest, and selection alone
    trusts them too far.
    """
    greedy = select(forecasts, truth, scale, metric)
    errors = np.nan_to_num([score(metric, forecast, truth, scale) for forecast in forecasts.values()])
    if errors.min() == 0:
        return greedy
    closeness = np.exp((1 - errors / errors.min()) / CLOSE)
    weights = (np.array([greedy.get(name, 0) for name in forecasts]) + closeness / closeness.sum()) / 2
    weights[weights < min(MIN_WEIGHT, weights.max())] = 0
    return {name: float(weight / weights.sum()) for name, weight in zip(forecasts, weights, strict=True) if weight}


def blend(forecasts: Mapping[str, np.ndarray], weights: Mapping[str, float]) -> np.ndarray:
    return np.sum([np.float32(weight) * forecasts[name] for name, weight in weights.items()], axis=0)


@dataclass(frozen=True)
class Ensemble:
    """A weighted mean of models, each of them the plain mean of its seeds."""

    members: Mapping[str, Sequence[Fitted]]
    weights: Mapping[str, float]

    def predict(self, panel: Panel) -> np.ndarray:
        means = {name: np.mean([fit.predict(panel) for fit in self.members[name]], axis=0) for name in self.weights}
        return blend(means, self.weights)

    def save(self, folder: Path) -> None:
        listing = []
        for index, (name, weight) in enumerate(self.weights.items()):
            folders = [f"member-{index}-{number}" for number in range(len(self.members[name]))]
            for fitted, subfolder in zip(self.members[name], folders, strict=True):
                fitted.save(folder / subfolder)
            listing.append({"name": name, "weight": weight, "folders": folders})
        (folder / "ensemble.json").write_text(json.dumps(listing, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        listing = json.loads((folder / "ensemble.json").read_text())
        members = {one["name"]: [registry.load(folder / name) for name in one["folders"]] for one in listing}
        return cls(members, {one["name"]: one["weight"] for one in listing})
