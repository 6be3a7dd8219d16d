"""Informer (Zhou et al., 2021): only the most selective queries attend, and the encoder halves its length."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nightcast.models.networks.skeleton import CircularConvolution, FullAttention, Role, Skeleton
from nightcast.models.registry import register


class ProbSparse(nn.Module):
    """Training samples keys afresh at each step. Forecasts use one saved sample, so that they repeat."""

    sample: Tensor

    def __init__(self, steps: int, factor: int, causal: bool) -> None:
        super().__init__()
        self.count, self.causal = max(min(factor * math.ceil(math.log(steps)), steps), 1), causal
        self.register_buffer("sample", torch.randint(steps, (self.count, steps)))

    @torch.no_grad()
    def active(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[batch, heads, count]: the queries whose largest sampled product stands highest above their sum / steps."""
        steps = keys.shape[2]
        sample = torch.randint_like(self.sample, steps) if self.training else self.sample
        q, k = (part.permute(2, 3, 0, 1).contiguous() for part in (queries, keys))  # Each sampled key is then one run.
        products = torch.stack([k.index_select(0, chosen).mul_(q).sum(1) for chosen in sample])
        return (products.amax(0) - products.sum(0) / steps).permute(1, 2, 0).topk(self.count, sorted=False).indices

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        active = self.active(queries, keys)[..., None]
        cells = active.expand(-1, -1, -1, queries.shape[3])
        visible = torch.arange(keys.shape[2], device=keys.device) <= active if self.causal else None
        attended = nn.functional.scaled_dot_product_attention(queries.gather(2, cells), keys, values, visible)
        lazy = values.cumsum(2) if self.causal else values.mean(2, keepdim=True).expand_as(values)
        return lazy.scatter(2, cells, attended)


class Distil(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution, self.norm = CircularConvolution(width, width), nn.BatchNorm1d(width)

    def forward(self, x: Tensor) -> Tensor:
        x = nn.functional.elu(self.norm(self.convolution(x).flatten(0, 1))).view_as(x)
        return nn.functional.max_pool1d(x.mT, 3, stride=2, padding=1).mT


@register("informer")
class Informer(Skeleton):
    @dataclass(frozen=True)
    class Options(Skeleton.Options):
        factor: int = 3

    def mixer(self, role: Role, queries: int, keys: int) -> nn.Module:
        return FullAttention() if role == "cross" else ProbSparse(queries, self.options.factor, role == "decoder")

    def between(self, steps: int) -> tuple[nn.Module, int]:
        return Distil(self.options.width), math.ceil(steps / 2)
