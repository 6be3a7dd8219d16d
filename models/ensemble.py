"""A weighted ensemble, which averages its members' quantiles and means."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from nightcast.data_contracts.forecast import Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models import registry
from nightcast.models.base import Fitted, Probabilistic
from nightcast.models.sharing import sharing
from nightcast.models.traits import Traits
from nightcast.models.uncertainty.bounds import Bounds
from nightcast.models.uncertainty.intervals import Intervals, volatility


def following_events(forecasts: Mapping[str, Forecast]) -> dict[str, Forecast]:
    """Each forecast as it counts in a blend: at an event, it gives way to the model that knows of it."""
    followed = dict(forecasts)
    for leader in forecasts.values():
        if (events := leader.events) is not None and events.any():
            followed = {
                name: Forecast(
                    one.quantiles + events * (leader.quantiles - one.quantiles),
                    one.mean + events * (leader.mean - one.mean),
                )
                for name, one in followed.items()
            }
    return followed


def blend(
    forecasts: Mapping[str, Forecast], weights: Mapping[str, float], bounds: Bounds
) -> tuple[Forecast, np.ndarray]:
    """The weighted mean, and for each series whether any model's forecast was plausible.

    A model is dropped for a series whose bounds it breaks. At an event, weight passes to the model that knows of it.
    """
    members = [forecasts[name] for name in weights]
    grades = np.array([bounds.grade(member) for member in members])
    admitted = (grades == grades.max(axis=0))[..., None]
    shares = np.array(list(weights.values()), np.float32)[:, None, None] * admitted
    shares /= shares.sum(axis=0)
    for index, member in enumerate(members):
        if member.events is not None:
            events = member.events * admitted[index]
            shares = shares * (1 - events)
            shares[index] += events
    total = Forecast.empty(*bounds.lowest.shape)
    for member, share in zip(members, shares, strict=True):
        clipped = bounds.clip(member)
        for values, sums in ((clipped.quantiles, total.quantiles), (clipped.mean, total.mean)):
            values *= share
            sums += values
    return total, grades.max(axis=0) > 0


@dataclass(frozen=True)
class Ensemble:
    """Each model is the plain mean of its seeds. One that gives only points has a spread, from its backtest errors."""

    members: Mapping[str, Sequence[Fitted]]
    weights: Mapping[str, float]
    spreads: Mapping[str, Intervals] = field(default_factory=dict)

    @property
    def is_thread_safe(self) -> bool:
        return all(fitted.is_thread_safe for seeds in self.members.values() for fitted in seeds)

    def points_of(self, name: str, panel: Panel) -> np.ndarray:
        return np.mean([fit.predict(panel) for fit in self.members[name]], axis=0)

    def forecast_of(self, name: str, panel: Panel, traits: Traits) -> Forecast:
        seeds = self.members[name]
        if name in self.spreads:
            changes = volatility(panel, seeds[0].model.goal, traits)
            return self.spreads[name].around(traits.clip(self.points_of(name, panel)), changes, traits).as_forecast()
        return Forecast.average([fit.forecast(panel) for fit in seeds if isinstance(fit, Probabilistic)])

    def forecast(self, panel: Panel, traits: Traits, bounds: Bounds) -> tuple[Forecast, np.ndarray]:
        """As `blend` returns it."""
        with sharing(self.is_thread_safe):
            forecasts = {name: self.forecast_of(name, panel, traits) for name in self.weights}
        return blend(forecasts, self.weights, bounds)

    def predict(self, panel: Panel) -> np.ndarray:
        """The weighted mean of the members' points, which is how a model of format 1 forecasts."""
        return np.sum([np.float32(w) * self.points_of(name, panel) for name, w in self.weights.items()], axis=0)

    def save(self, folder: Path) -> None:
        listing = []
        for index, (name, weight) in enumerate(self.weights.items()):
            folders = [f"member-{index}-{number}" for number in range(len(self.members[name]))]
            for fitted, subfolder in zip(self.members[name], folders, strict=True):
                fitted.save(folder / subfolder)
            listing.append({"name": name, "weight": weight, "folders": folders})
            if name in self.spreads:
                listing[-1]["spread"] = f"spread-{index}.npz"
                self.spreads[name].save(folder / f"spread-{index}.npz")
        (folder / "ensemble.json").write_text(json.dumps(listing, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        listing = json.loads((folder / "ensemble.json").read_text())
        members = {one["name"]: [registry.load(folder / name) for name in one["folders"]] for one in listing}
        spreads = {one["name"]: Intervals.load(folder / one["spread"]) for one in listing if "spread" in one}
        return cls(members, {one["name"]: one["weight"] for one in listing}, spreads)
