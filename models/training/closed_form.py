"""Solves a linear network exactly, by ridge regression in its scaled units."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.network import Batch, Network
from nightcast.models.training.objective import Example, Objective
from nightcast.models.training.scaling import Scaled, masked_mean
from nightcast.models.training.trainer import validation_loss

PENALTIES = (1e-5, 1e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0, 3.0)  # Per window, and relative to the inputs' variance.
DEFAULT_PENALTY = 1e-2


class Solvable(Network):
    """A network whose forecast is `head(features) + offset`."""

    head: nn.Linear

    def design(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The features [batch, any] and the offset [batch, 1]."""
        raise NotImplementedError


@torch.no_grad()
def solve(
    module: Scaled, objective: Objective, examples: Iterable[Example], held_out: Sequence[Example], penalty: float
) -> float:
    """Set the head's weights. Return the penalty: the best on `held_out`, or the given one if that is empty."""
    network = module.network
    if not isinstance(network, Solvable):
        raise NightcastError("Only the linear models have a closed form; remove the option 'optimizer: exact'.")
    head = network.head
    width = head.in_features + 1
    gram, moment = (head.weight.new_zeros(width, n, dtype=torch.float64) for n in (width, head.out_features))
    for example in examples:
        batch, frame = module.prepare(example.batch)
        features, offset = network.design(batch)
        target = module.encode(example.target, example.weight, frame) - offset
        # One Gram matrix serves all steps, so a window's missing targets take the mean of its others.
        target = torch.where(example.weight > 0, target, masked_mean(target, example.weight))
        usable = example.weight.mean(1, keepdim=True).sqrt()
        features = nn.functional.pad(features, (0, 1), value=1.0) * usable
        gram += features.T @ features
        moment += features.T @ (target * usable)
    count = gram[-1, -1].clamp(min=1e-9)
    mean, target_mean = gram[-1, :-1] / count, moment[-1] / count
    spectrum, basis = torch.linalg.eigh(gram[:-1, :-1] / count - mean.outer(mean))
    rotated = basis.T @ (moment[:-1] / count - mean.outer(target_mean))
    spectrum = spectrum.clamp(min=0)

    def apply(strength: float) -> float:
        weights = basis @ (rotated / (spectrum + strength * spectrum.mean() + 1e-12)[:, None])
        head.weight.copy_(weights.T)
        head.bias.copy_(target_mean - mean @ weights)
        return validation_loss(module, objective, held_out)

    best = min(PENALTIES, key=apply) if held_out else penalty
    apply(best)
    return best
