"""Turns covariates into numbers by name, with statistics taken from the training panel alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from torch import Tensor

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows

MAX_LEVELS = 32
CLIP = 6.0

Values = TypeVar("Values", np.ndarray, Tensor)


def _moments(values: np.ndarray) -> list[float]:
    seen = values[np.isfinite(values)].astype(np.float64)
    if not len(seen):
        return [0.0, 1.0]
    return [float(seen.mean()), float(seen.std()) or 1.0, float(seen.min()), float(seen.max())]


def standardise(values: Values, moments: list[float]) -> Values:
    """A value beyond the range that training saw counts as the end of that range."""
    mean, deviation, *extremes = moments
    known = values.clip(extremes[0], extremes[1]) if extremes else values
    return ((known - mean) / deviation).clip(-CLIP, CLIP)


def has_covariate(panel: Panel, role: str, name: str) -> bool:
    """Of one that a model was trained with. Only a category's level may be absent: it is then simply never on."""
    present = name in getattr(panel, role)
    if not present and "=" not in name:
        raise NightcastError(f"The model was trained with the {role} covariate {name!r}; add it to the data.")
    return present


@dataclass(frozen=True)
class Encoder:
    """The mean, deviation and range of each number, and the known levels of each static category."""

    numbers: dict[str, list[float]]
    levels: dict[str, dict[str, list[float]]]
    past: dict[str, list[float]]
    future: dict[str, list[float]]
    raw: bool = False  # Leave past and future covariates in their own units.

    @classmethod
    def fit(cls, panel: Panel, inputs: frozenset[str], raw: bool = False) -> Self:
        numbers, levels = {}, {}
        static = panel.static if "static" in inputs else {}
        for name, column in sorted(static.items()):
            if column.dtype != object:
                numbers[name] = _moments(column)
                continue
            common = Counter(level for level in column.tolist() if level is not None).most_common(MAX_LEVELS)
            levels[name] = {level: _moments(column == level) for level, count in sorted(common) if count < len(column)}
        sample = panel.take(spread_rows(len(panel), max(2_000_000 // max(int(panel.lengths.max()), 1), 1)))

        def moments(role: str) -> dict[str, list[float]]:
            if role not in inputs:
                return {}
            width, found = int(sample.lengths.max()), {}
            for name in sorted(getattr(panel, role)):
                values = sample.window(slice(None), sample.ends - width, width, name)
                found[name] = [0.0, 1.0] if sample.declared_as(name) != name else _moments(values)
            return found

        return cls(numbers, levels, moments("past"), moments("future"), raw)

    @property
    def static_width(self) -> int:
        return len(self.numbers) + sum(map(len, self.levels.values()))

    def static(self, panel: Panel) -> np.ndarray:
        """[series, static_width]. A missing number, or a level that training never saw, reads as the average."""
        columns = []
        for name, moments in self.numbers.items():
            columns.append(standardise(panel.static.get(name, np.full(len(panel), np.nan)), moments))
        for name, levels in self.levels.items():
            hits = [panel.static.get(name, np.full(len(panel), None)) == level for level in levels]
            known = np.any(hits, axis=0)
            columns += [standardise(hit, m) * known for hit, m in zip(hits, levels.values(), strict=True)]
        return np.nan_to_num(np.array(columns, dtype=np.float32).reshape(len(columns), len(panel)).T)
