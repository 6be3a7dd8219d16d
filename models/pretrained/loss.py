"""The loss that the pretrained network is trained and fine-tuned on."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from nightcast.data_contracts.forecast import LEVELS
from nightcast.models.pretrained.inputs import Inputs


class Targets(NamedTuple):
    values: Tensor  # [series, ahead], scaled.
    weights: Tensor  # [series, ahead], 0 where unobserved.

    def take(self, rows: Tensor | slice) -> "Targets":
        return Targets(self.values[rows], self.weights[rows])


def targets(inputs: Inputs, future: Tensor) -> Targets:
    """What followed each history, [series, horizon] in the data's units and NaN where unobserved, made ready to score.

    Near steps count most, and steps further ahead than the history is long count little. A smooth series counts for
    nearly as much as a noisy one, though its errors are smaller.
    """
    lead = torch.arange(1, future.shape[1] + 1, device=future.device)
    by_step = (lead + 3) ** -0.6 * torch.where(lead <= inputs.known.clamp(min=6), 1, 0.1)
    by_series = (inputs.known > 0) * (inputs.unit + 0.05) ** -0.75
    weights = by_series * by_step / by_step.sum(1, keepdim=True) * future.isfinite()
    padding = (0, inputs.ahead - future.shape[1])
    return Targets(F.pad(inputs.scaled(future).nan_to_num(), padding), F.pad(weights, padding))


def loss(quantiles: Tensor, targets: Targets) -> Tensor:
    """The pinball loss of the network's output, weighted over steps and averaged over levels and series."""
    return (pinball(targets.values[..., None] - quantiles).mean(2) * targets.weights).sum(1).mean()


def pinball(residuals: Tensor, levels: Sequence[float] = LEVELS) -> Tensor:
    """Of actuals less quantiles, whose last axis is the levels."""
    return residuals * (torch.tensor(levels, device=residuals.device) - (residuals < 0).float())
