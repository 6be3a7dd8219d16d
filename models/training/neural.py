"""A network as a model: builds it for a panel, trains it, predicts in chunks, and saves it without pickles."""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from nightcast.data_contracts.batches import slices
from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import HIGH, MEDIAN, Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models import seasons
from nightcast.models.arrays import signed_log, spread_rows
from nightcast.models.base import Fitted, History, Model, Probabilistic
from nightcast.models.hardware import at_once, device, has_gpu
from nightcast.models.network import Batch, Network, Shape
from nightcast.models.randomness import privately_seeded, seeded
from nightcast.models.training import closed_form
from nightcast.models.training.encoding import Encoder
from nightcast.models.training.objective import SAMPLE_SERIES, Example, Objective, hold_out
from nightcast.models.training.replay import Replay, summarised
from nightcast.models.training.resident import is_worth_keeping
from nightcast.models.training.scaling import Scaled
from nightcast.models.training.trainer import Weights, snapshot, train
from nightcast.models.training.windows import Sampler, Windows
from nightcast.models.traits import Traits

SPARE_LOOKBACK = 2400  # Allowed however short the series are.
CHUNK_CELLS = 1 << 19
WARM_RATE = 0.5


@dataclass(frozen=True)
class Layout:
    """All that is decided from the training panel before a network is built."""

    shape: Shape
    encoder: Encoder
    cycles: list[seasons.Cycle]
    log: bool

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        shape = Shape(**saved["shape"] | {"seasons": tuple(saved["shape"]["seasons"])})
        return cls(shape, Encoder(**saved["encoder"]), saved["cycles"], saved["log"])

    @property
    def fitted(self) -> type["FittedNetwork"]:
        return FittedQuantiles if self.shape.quantiles else FittedNetwork

    def windows(self, panel: Panel, resident: bool = False) -> Windows:
        return Windows(panel, self.shape, self.encoder, self.cycles, device(), resident)

    def chunks(self, count: int) -> list[slice]:
        return slices(count, max(at_once(CHUNK_CELLS) // (self.shape.lookback + self.shape.horizon), 16))


@dataclass(frozen=True)
class Neural(Model):
    network: type[Network] = field(kw_only=True)

    @property
    def has_thread_safe_network(self) -> bool:
        return bool(vars(self.network).get("is_thread_safe"))

    @property
    def is_thread_safe(self) -> bool:
        """On a GPU, networks train in turn, as they share its random numbers."""
        return self.has_thread_safe_network and not has_gpu()

    def lay_out(self, panel: Panel) -> Layout:
        kind, options, goal = self.network, self.options, self.goal
        length = int(np.quantile(panel.lengths, 0.9))
        lookback = options.lookback or kind.default_lookback(options, goal, length)
        most = max(SPARE_LOOKBACK, 2 * int(panel.lengths.max()))
        if options.lookback and lookback > most:
            raise NightcastError(f"The `lookback` of {lookback:,} is past the limit for this data, {most:,} steps.")
        static = {name: column for name, column in panel.static.items() if name not in kind.unwanted}
        encoder = Encoder.fit(replace(panel, static=static), kind.inputs, options.raw_covariates)
        cycles = seasons.cycles(panel.grid, length) if "calendar" in kind.inputs else []
        shape = Shape(
            lookback,
            kind.context(options, goal, lookback),
            goal.horizon,
            goal.seasons,
            lags=4 if "lags" in kind.inputs else 0,
            calendar=2 * len(cycles),
            past=len(encoder.past),
            future=len(encoder.future),
            static=encoder.static_width,
            quantiles=hasattr(kind, "read_quantiles"),
        )
        log = options.log
        if log is None:
            log = bool(Traits.of(panel.take(spread_rows(len(panel), SAMPLE_SERIES))).nonnegative.mean() > 0.95)
        return Layout(shape, encoder, cycles, log)

    def build(self, layout: Layout) -> Scaled:
        with seeded(self.seed):
            return Scaled(self.network(self.options, layout.shape), layout.log).to(device())

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> "FittedNetwork":
        """A first fit holds some windows out, to find how long to train. A warm one trains on all of them."""
        options, none = self.options, np.empty(0, int)
        before = warm if isinstance(warm, FittedNetwork) else None
        visible, rows, origins = (panel, none, none) if before else hold_out(panel, self.goal, options)
        layout = before.layout if before else self.lay_out(visible)
        module, objective = self.build(layout), Objective(visible, self.goal, options, device())
        seed = self.seed + int(panel.lengths.sum())  # A warm fit on more data draws other windows.
        sampler = Sampler(visible, layout.shape, options, seed)
        windows = layout.windows(visible, is_worth_keeping(visible, device()))
        if not sampler.size:
            raise NightcastError(f"No series is long enough to train {self.name!r}.")
        if before:
            module.load_state_dict(before.checkpoints[-1])
        elif options.scaler == "series":
            values = windows.batch(*sampler.draw(4096)).y[:, -1].cpu().numpy()
            values = signed_log(values) if layout.log else values
            module.moments.copy_(torch.tensor([values.mean(), values.std() or 1.0]))

        def examples(source: Windows, rows: np.ndarray, origins: np.ndarray) -> Iterator[Example]:
            return (objective.example(source, rows[part], origins[part]) for part in layout.chunks(len(rows)))

        held_out = list(examples(layout.windows(panel), rows, origins))
        if options.optimizer == "exact":
            chosen = examples(windows, *sampler.up_to(options.steps * options.batch_size))
            penalty = before.tuned if before else closed_form.DEFAULT_PENALTY
            penalty = closed_form.solve(module, objective, chosen, held_out, penalty)
            return FittedNetwork(self, layout, module, [snapshot(module)], History(), penalty)

        def draw() -> Example:
            return objective.example(windows, *sampler.draw(options.batch_size))

        source: Callable[[], Example] = draw
        if module.summarises:
            source, held_out = Replay(module, draw, options.passes, seed), [summarised(module, e) for e in held_out]
        steps, rate = (max(round(effort * before.tuned), 1), WARM_RATE) if before else (options.steps, 1.0)
        with privately_seeded(seed) if self.is_thread_safe else seeded(seed):
            checkpoints, history = train(module, options, objective, source, held_out, steps, time_limit, rate)
        tuned = before.tuned if before else options.steps if history.stopped == "time limit" else history.best_step
        return layout.fitted(self, layout, module, checkpoints, history, tuned)

    def load(self, folder: Path) -> "FittedNetwork":
        saved = json.loads((folder / "network.json").read_text())
        layout, checkpoints = Layout.from_json(saved["layout"]), []
        for index in range(saved["checkpoints"]):
            with np.load(folder / f"weights-{index}.npz") as arrays:
                checkpoints.append({name: torch.from_numpy(array) for name, array in arrays.items()})
        history = History(**saved["history"])
        return layout.fitted(self, layout, self.build(layout), checkpoints, history, saved["tuned"])


@dataclass
class FittedNetwork(Fitted):
    model: Neural
    layout: Layout
    module: Scaled
    checkpoints: list[Weights]
    history: History
    tuned: float  # What the held-out windows chose: the number of steps, or a closed form's penalty.

    def __post_init__(self) -> None:
        self.module.load_state_dict(self.checkpoints[-1])
        self.module.eval()
        self.modules = [*(copy.deepcopy(self.module) for _ in self.checkpoints[:-1]), self.module]
        for module, weights in zip(self.modules, self.checkpoints[:-1], strict=False):
            module.load_state_dict(weights)

    @property
    def trainable_weights(self) -> int:
        return sum(weight.numel() for weight in self.module.parameters() if weight.requires_grad)

    def batches(self, panel: Panel) -> Iterator[tuple[slice, Scaled, Batch]]:
        """The last window of every series, once for each checkpoint's module."""
        windows, rows, ends = self.layout.windows(panel), np.arange(len(panel)), panel.ends
        for module in self.modules:
            for part in self.layout.chunks(len(panel)):
                yield part, module, windows.batch(rows[part], ends[part])

    @torch.no_grad()
    def predict(self, panel: Panel) -> np.ndarray:
        forecast = np.zeros((len(panel), self.layout.shape.horizon), dtype=np.float32)
        for part, module, batch in self.batches(panel):
            forecast[part] += module(batch).cpu().numpy() / len(self.checkpoints)
        if not np.isfinite(forecast).all():
            raise FloatingPointError(f"{self.model.name} gave forecasts that are not finite")
        return forecast

    def save(self, folder: Path) -> None:
        super().save(folder)
        for index, weights in enumerate(self.checkpoints):
            arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in weights.items()}
            np.savez(folder / f"weights-{index}.npz", **arrays)
        saved = {"layout": asdict(self.layout), "history": asdict(self.history), "tuned": self.tuned}
        (folder / "network.json").write_text(json.dumps(saved | {"checkpoints": len(self.checkpoints)}))


def _tamed(quantiles: Tensor, centre: Tensor, batch: Batch) -> Tensor:
    """Undoing a logarithm can throw the upper quantiles far out, above all for a series that is mostly zero.

    So they stay within one range of what the window has seen. The outermost go beyond what it has seen only as far as
    the deciles suggest.
    """
    lowest, highest = batch.y.amin(1, keepdim=True), batch.y.amax(1, keepdim=True)
    quantiles.clamp_(max=centre.maximum(highest) + (highest - lowest).maximum(centre.abs()))
    quantiles[HIGH:].clamp_(max=(quantiles[HIGH] + 3 * (quantiles[HIGH] - quantiles[MEDIAN])).maximum(highest))
    return quantiles


class FittedQuantiles(FittedNetwork, Probabilistic):
    """Its own forecast is the mean if it was trained on a squared error, and otherwise stands for the median."""

    @property
    def is_thread_safe(self) -> bool:
        return self.model.has_thread_safe_network

    @torch.no_grad()
    def forecast(self, panel: Panel) -> Forecast:
        total, options = Forecast.empty(len(panel), self.layout.shape.horizon), self.model.options
        squared = (options.loss or (None if options.scaled_loss else self.model.goal.metric)) in ("mse", "rmse")
        for part, module, batch in self.batches(panel):
            summary = module.summarise(batch)
            assert summary.frame
            centre, quantiles, _ = module.quantiles(summary, slice(None))
            centre, quantiles = (module.decode(out, summary.frame) for out in (centre, quantiles[:, 0]))
            if not centre.isfinite().all():
                raise FloatingPointError(f"{self.model.name} gave forecasts that are not finite")
            quantiles = _tamed(quantiles, centre, batch)
            if not squared:
                quantiles[:MEDIAN].clamp_(max=centre)
                quantiles[MEDIAN] = centre
                quantiles[MEDIAN:].clamp_(min=centre)
            found = Forecast.of_quantiles(quantiles.cpu().numpy())
            total.quantiles[:, part] += found.quantiles
            total.mean[part] += centre.cpu().numpy() if squared else found.mean
        count = len(self.checkpoints)
        return total if count == 1 else Forecast(total.quantiles / count, total.mean / count)
