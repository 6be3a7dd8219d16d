"""The encoder and decoder that Informer, Autoformer and FEDformer share. They differ in how steps are mixed."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.network import Batch, Network, Shape, Training, require_positive, require_share
from nightcast.models.networks.layers import Dropout, feed_forward
from nightcast.models.networks.linear import moving_average

Role = Literal["encoder", "decoder", "cross"]


@dataclass(frozen=True)
class TransformerOptions(Training):
    width: int = 32
    heads: int = 4
    hidden: int = 64  # Of the feed-forward layers.
    layers: int = 2  # Of the encoder.
    dropout: float = 0.05
    batch_size: int = 32
    steps: int = 500
    learning_rate: float = 3e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "width", "heads", "hidden", "layers")
        require_share(self, "dropout")
        if self.width % self.heads:
            raise NightcastError(
                f"The model option 'width', {self.width}, must be a multiple of 'heads', {self.heads}."
            )


class Attention(nn.Module):
    """Projects around a mixer, which takes queries, keys and values [batch, heads, steps, size]."""

    def __init__(self, mixer: nn.Module, width: int, heads: int) -> None:
        super().__init__()
        self.mixer, self.heads = mixer, heads
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        parts = self.query(x), self.key(source), self.value(source)
        with torch.autocast(x.device.type, enabled=False):  # Fourier transforms need float32.
            mixed = self.mixer(*(part.float().unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts))
        return self.out(mixed.transpose(1, 2).flatten(2))


class FullAttention(nn.Module):
    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return nn.functional.scaled_dot_product_attention(queries, keys, values)


class CircularConvolution(nn.Linear):
    """Kernel 3, over [batch, steps, channels]."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__(3 * inputs, outputs, bias)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(torch.cat([x.roll(1, 1), x, x.roll(-1, 1)], dim=2))


class Embedding(nn.Module):
    positions: Tensor

    def __init__(self, channels: int, marks: int, steps: int, width: int, positional: bool) -> None:
        super().__init__()
        self.values, self.marks = CircularConvolution(channels, width), nn.Parameter(0.1 * torch.randn(marks, width))
        nn.init.kaiming_normal_(self.values.weight)
        units = torch.arange(width)
        angles = torch.arange(steps)[:, None] * 10_000 ** (-(units - units % 2) / width) + units % 2 * torch.pi / 2
        self.register_buffer("positions", angles.sin() * positional, persistent=False)

    def forward(self, values: Tensor, marks: Tensor) -> Tensor:
        return self.values(values) + marks @ self.marks + self.positions


class Layer(nn.Module):
    """Residual sublayers. Each is followed by a layer norm or, given a kernel, has its moving average taken out."""

    def __init__(self, mixers: list[nn.Module], options: TransformerOptions, kernel: int | None) -> None:
        super().__init__()
        self.kernel, self.dropout = kernel, Dropout(options.dropout)
        self.attentions = nn.ModuleList(Attention(mixer, options.width, options.heads) for mixer in mixers)
        self.feed_forward = feed_forward(options.width, options.hidden, options.dropout)
        self.norms = nn.ModuleList(nn.LayerNorm(options.width) for _ in range(0 if kernel else len(mixers) + 1))

    def forward(self, x: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The output, and the sum of the trends that were taken out."""
        trends = torch.zeros_like(x)
        for index, sublayer in enumerate([*self.attentions, None]):
            x = x + self.dropout(sublayer(x, memory if index else x) if sublayer else self.feed_forward(x))
            if self.kernel:
                trend = moving_average(x, self.kernel, dim=1)
                x, trends = x - trend, trends + trend
            else:
                x = self.norms[index](x)
        return x, trends


class Skeleton(Network):
    """The decoder gets the last half of the window and placeholders, and forecasts in one pass.

    With a `kernel` among the options, layers decompose: the decoder refines the seasonal part and sums the trends.
    """

    @dataclass(frozen=True)
    class Options(TransformerOptions):
        decoder_layers: int = 1

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, *({"decoder_layers", "kernel", "factor", "modes"} & vars(self).keys()))

    inputs = frozenset({"calendar", "past", "future"})

    def mixer(self, role: Role, queries: int, keys: int) -> nn.Module:
        """The attention between sequences of these lengths."""
        raise NotImplementedError

    def between(self, steps: int) -> tuple[nn.Module, int]:
        """What lies between two encoder layers, and the steps that it leaves."""
        return nn.Identity(), steps

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.kernel, self.label = getattr(options, "kernel", None), max(shape.lookback // 2, 1)
        width, steps, ahead = options.width, shape.lookback, self.label + shape.horizon
        self.cells_per_window = (steps + ahead) * (width + options.hidden)
        marks, self.dropout = shape.calendar + shape.future, Dropout(options.dropout)
        self.embed_window = Embedding(1 + shape.past, marks, steps, width, not self.kernel)
        self.embed_start = Embedding(1, marks, ahead, width, not self.kernel)
        self.encoder, self.links, self.decoder, self.trends = (nn.ModuleList() for _ in range(4))
        for index in range(options.layers):
            link, steps = self.between(steps) if index else (nn.Identity(), steps)
            self.links.append(link)
            self.encoder.append(Layer([self.mixer("encoder", steps, steps)], options, self.kernel))
        for _ in range(options.decoder_layers):
            mixers = [self.mixer("decoder", ahead, ahead), self.mixer("cross", ahead, steps)]
            self.decoder.append(Layer(mixers, options, self.kernel))
            if self.kernel:
                self.trends.append(CircularConvolution(width, 1))
        self.encoder_norm, self.decoder_norm, self.head = nn.LayerNorm(width), nn.LayerNorm(width), nn.Linear(width, 1)

    def centred(self, x: Tensor) -> Tensor:
        return x - x.mean(1, keepdim=True) if self.kernel else x

    def forward(self, batch: Batch) -> Tensor:
        lookback, horizon = self.shape.lookback, self.shape.horizon
        y, marks = batch.y[..., None], torch.cat([batch.calendar, batch.future], dim=2)
        memory = self.dropout(self.embed_window(torch.cat([y, batch.past], dim=2), marks[:, :lookback]))
        for link, layer in zip(self.links, self.encoder, strict=True):
            memory = layer(link(memory))[0]
        memory = self.centred(self.encoder_norm(memory))

        seasonal, level = (
            (y - moving_average(y, self.kernel, dim=1), y.mean(1, keepdim=True)) if self.kernel else (y, 0)
        )
        start = nn.functional.pad(seasonal[:, -self.label :], (0, 0, 0, horizon))
        x = self.dropout(self.embed_start(start, marks[:, lookback - self.label :]))
        for index, layer in enumerate(self.decoder):
            x, trend = layer(x, memory)
            if self.kernel:
                level = level + self.trends[index](trend)
        return (self.head(self.centred(self.decoder_norm(x))) + level)[:, -horizon:, 0]
