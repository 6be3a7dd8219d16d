"""Small parts that several networks share."""

import torch
from torch import Tensor, nn


class Dropout(nn.Dropout):
    """About three times quicker than PyTorch's on a CPU, where drawing Bernoulli variables is slow."""

    def keep(self, like: Tensor) -> Tensor:
        return torch.rand(like.shape, device=like.device).ge_(self.p).div_(1 - self.p).to(like.dtype)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.keep(x) if self.training and self.p else x


def feed_forward(width: int, hidden: int, dropout: float) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden), nn.GELU(), Dropout(dropout), nn.Linear(hidden, width))
