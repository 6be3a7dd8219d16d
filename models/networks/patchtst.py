"""PatchTST (Nie et al., 2023): a Transformer encoder whose tokens are overlapping patches of the window."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nightcast.models.network import Batch, Network, Scaler, Shape, require_positive
from nightcast.models.networks.layers import Dropout, feed_forward
from nightcast.models.networks.skeleton import Attention, FullAttention, TransformerOptions
from nightcast.models.registry import register


class PatchLayer(nn.Module):
    def __init__(self, options: TransformerOptions) -> None:
        super().__init__()
        self.attention = Attention(FullAttention(), options.width, options.heads)
        self.feed_forward = feed_forward(options.width, options.hidden, options.dropout)
        self.first, self.second = nn.BatchNorm1d(options.width), nn.BatchNorm1d(options.width)
        self.dropout = Dropout(options.dropout)

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.first((x + self.dropout(self.attention(x, x))).flatten(0, 1))
        return self.second(tokens + self.dropout(self.feed_forward(tokens))).view_as(x)


@register("patchtst")
class PatchTst(Network):
    @dataclass(frozen=True)
    class Options(TransformerOptions):
        patch: int = 16
        stride: int = 8
        width: int = 16
        layers: int = 3
        dropout: float = 0.1
        scaler: Scaler = "standard"  # RevIN without its learned gain and shift.
        batch_size: int = 64

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "patch", "stride")

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.patch = min(options.patch, shape.lookback)
        self.skip = (shape.lookback - self.patch) % options.stride  # Drop the oldest odd steps, never the newest.
        count = (shape.lookback - self.patch) // options.stride + 2
        self.cells_per_window = count * (options.width + options.hidden)
        self.embed = nn.Linear(self.patch, options.width)
        self.positions = nn.Parameter(torch.empty(count, options.width).uniform_(-0.02, 0.02))
        self.encoder = nn.Sequential(Dropout(options.dropout), *(PatchLayer(options) for _ in range(options.layers)))
        self.head = nn.Linear(count * options.width, shape.horizon)

    def forward(self, batch: Batch) -> Tensor:
        stride = self.options.stride
        padded = torch.cat([batch.y[:, self.skip :], batch.last().expand(-1, stride)], dim=1)
        tokens = self.embed(padded.unfold(1, self.patch, stride)) + self.positions
        return self.head(self.encoder(tokens).flatten(1))
