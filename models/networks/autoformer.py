"""Autoformer (Wu et al., 2021): sums copies of a sequence, rolled by the delays at which it correlates best."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.fft import irfft, rfft

from nightcast.models.networks.skeleton import Role, Skeleton
from nightcast.models.registry import register


class AutoCorrelation(nn.Module):
    """A training batch shares its delays. In a forecast, each window has its own."""

    def __init__(self, steps: int, factor: int) -> None:
        super().__init__()
        self.steps, self.count = steps, max(min(int(factor * math.log(steps)), steps), 1)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (rfft(part.mT, self.steps) for part in (queries, keys, values))  # Pads or cuts keys and values.
        correlation = irfft((q * k.conj()).mean((1, 2)), self.steps)
        ranked = correlation.mean(0).expand_as(correlation) if self.training else correlation
        delays = ranked.topk(self.count).indices
        weights = torch.zeros_like(correlation).scatter(1, delays, correlation.gather(1, delays).softmax(1))
        return irfft(v * rfft(weights).conj()[:, None, None], self.steps).mT  # All the weighted rolls at once.


@register("autoformer")
class Autoformer(Skeleton):
    @dataclass(frozen=True)
    class Options(Skeleton.Options):
        factor: int = 3
        kernel: int = 25

    def mixer(self, role: Role, queries: int, keys: int) -> nn.Module:
        return AutoCorrelation(queries, self.options.factor)
