"""The masked loss of a network on windows of a panel, and the windows held out to stop it."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from nightcast.data_contracts.forecast import LEVELS
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import spread_rows
from nightcast.models.base import Goal
from nightcast.models.evaluation.folds import MIN_LENGTH, plan_folds
from nightcast.models.network import Batch, Training
from nightcast.models.randomness import generator
from nightcast.models.training.losses import LOSSES
from nightcast.models.training.resident import sent
from nightcast.models.training.scaling import Scaled, Summary
from nightcast.models.training.windows import Windows
from nightcast.models.traits import Traits, mase_scale

SAMPLE_SERIES = 2000
MANY_SERIES = 200
VALIDATION_WINDOWS = 1024
QUANTILE_STEPS, QUANTILE_WEIGHT = 6, 1.0

B = TypeVar("B")


@dataclass(frozen=True)
class Example(Generic[B]):
    batch: B  # A batch, or its summary.
    target: Tensor
    weight: Tensor  # 1 where a point counts.
    scale: Tensor | None  # Without one, the target is in scaled units, and the loss is its absolute error.


class Objective:
    """MASE divides each series' errors by its own scale. Other losses divide all by one typical scale,
    which changes no optimum, and keeps gradient clipping independent of the data's units."""

    def __init__(self, panel: Panel, goal: Goal, options: Training, device: torch.device) -> None:
        sample, name = panel.take(spread_rows(len(panel), SAMPLE_SERIES)), options.loss or goal.metric
        if options.loss is None and name == "smape" and Traits.of(sample).whole.all():
            name = "smooth_smape"
        self.point_loss, self.gap, self.device = LOSSES[name], goal.gap, device
        self.levels = torch.tensor(LEVELS, device=device).view(-1, 1, 1, 1)
        scales = mase_scale(panel if name == "mase" else sample, goal.season)
        known = scales[~np.isnan(scales)]
        typical = (np.median(known) if name == "smape" else known.mean()) if len(known) else 1.0
        self.scales = scales if name == "mase" else np.full(len(panel), typical, dtype=np.float32)

    def example(self, windows: Windows, rows: np.ndarray, origins: np.ndarray) -> Example[Batch]:
        batch, (target, weight) = windows.batch(rows, origins), windows.targets(rows, origins)
        scale = sent(self.scales[rows], self.device)[:, None]
        weight *= batch.mask.amax(1, keepdim=True) * ~scale.isnan()
        weight[:, : self.gap] = 0
        return Example(batch, target, weight, scale.nan_to_num(1.0))

    def of(self, module: Scaled, example: Example) -> Tensor:
        """The mean loss. Quantiles add their pinball loss at a few random steps, in units of each window's noise."""
        count = example.weight.sum().clamp(min=1)
        if not module.network.shape.quantiles:
            return self.total(module(example.batch), example) / count
        summary = example.batch if isinstance(example.batch, Summary) else module.summarise(example.batch)
        steps = torch.randperm(example.target.shape[1], generator=generator(), device=self.device)[:QUANTILE_STEPS]
        centre, quantiles, noise = module.quantiles(summary, steps)
        centre, target, weight = centre.float(), example.target[:, steps], example.weight[:, steps]
        if summary.frame:
            centre, target = module.decode(centre, summary.frame), module.encode(target, weight, summary.frame)
        miss = target.detach() - quantiles
        pinball = (self.levels * miss - miss.clamp(max=0)).mean((0, 1))
        weight = weight / (noise + 0.1)
        return self.total(centre, example) / count + QUANTILE_WEIGHT * (pinball * weight).sum() / (weight.sum() + 1e-9)

    def total(self, forecast: Tensor, example: Example) -> Tensor:
        """A network that trains several members gives [members, batch, horizon]; their losses are averaged."""
        target, scale = example.target, example.scale
        losses = (forecast - target).abs() if scale is None else self.point_loss(forecast, target, scale)
        return torch.where(example.weight > 0, losses, 0).sum() * (target.numel() / forecast.numel())


def hold_out(panel: Panel, goal: Goal, options: Training) -> tuple[Panel, np.ndarray, np.ndarray]:
    """The panel to train on, and the rows and origins of the windows that it no longer reaches.

    Of many series, a quarter give up their ends. Of a few, all do: they may well move together.
    """
    nothing = panel, np.empty(0, int), np.empty(0, int)
    if not options.patience or panel.lengths.max() < 2 * MIN_LENGTH:
        return nothing
    chosen = np.arange(len(panel))
    if len(panel) >= MANY_SERIES and options.validation is None:
        chosen = spread_rows(len(panel), min(len(panel) // 4, VALIDATION_WINDOWS))
    part = panel.take(chosen)
    if part.lengths.max() < 2 * MIN_LENGTH:
        return nothing
    (fold,) = plan_folds(part, goal, 1, options.validation)
    points = fold.points(part, goal)
    if not len(points.rows):
        return nothing
    lengths = panel.lengths.copy()
    lengths[chosen] = fold.history(part).lengths
    keep = spread_rows(len(points.rows), VALIDATION_WINDOWS)
    return replace(panel, lengths=lengths), chosen[points.rows[keep]], points.inputs.ends[keep]
