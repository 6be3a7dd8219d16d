"""Layers for several small networks that train side by side on one batch. Tensors are [members, batch, any].

Most of a small network's step is overhead, so further members cost little, and their mean is steadier than any one.
"""

import torch
from torch import Tensor, nn

from nightcast.models.randomness import generator


class Dense(nn.Module):
    def __init__(self, members: int, inputs: int, outputs: int, zero: bool = False) -> None:
        super().__init__()
        bound = 0 if zero else inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs).uniform_(-1, 1) * bound)
        self.bias = nn.Parameter(torch.empty(members, 1, outputs).uniform_(-1, 1) * bound)

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, x.expand(len(self.bias), -1, -1), self.weight)


class Dropout(nn.Module):
    """Cuts each mask from one long random strip: on a CPU, drawing a new one costs more than the layer before it."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate, self.strip = rate, torch.empty(0)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return x
        if not x.is_cpu:
            return nn.functional.dropout(x, self.rate)
        if len(self.strip) != 2 * x.numel():
            self.strip = ((torch.rand(2 * x.numel(), generator=generator()) > self.rate) / (1 - self.rate)).to(x)
        first = int(torch.randint(x.numel(), (), generator=generator()))
        return x * self.strip.narrow(0, first, x.numel()).view(x.shape)


class Trunk(nn.Module):
    """A residual MLP from [batch, inputs] to [members, batch, width]."""

    def __init__(self, members: int, inputs: int, width: int, blocks: int, dropout: float, input_dropout: float):
        super().__init__()
        self.thin, self.drop = Dropout(input_dropout), Dropout(dropout)
        self.embed, self.norm = Dense(members, inputs, width), nn.LayerNorm(width, elementwise_affine=False)
        self.blocks = nn.ModuleList(
            nn.Sequential(Dense(members, width, width), nn.GELU(), Dense(members, width, width)) for _ in range(blocks)
        )

    def forward(self, features: Tensor) -> Tensor:
        if torch.is_autocast_enabled(features.device.type):
            features = features.bfloat16()
        hidden = self.embed(self.thin(features.expand(len(self.embed.bias), -1, -1)))
        for block in self.blocks:
            hidden = hidden + self.drop(block(self.norm(hidden)))
        return self.drop(self.norm(hidden))
