"""N-BEATS (Oreshkin et al., 2020): blocks that each explain part of the window and add to the forecast."""

from dataclasses import dataclass

from torch import Tensor, nn

from nightcast.models.network import Batch, Network, Shape, Training
from nightcast.models.registry import register


@register("nbeats")
class NBeats(Network):
    @dataclass(frozen=True)
    class Options(Training):
        blocks: int = 4
        layers: int = 3
        width: int = 192

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.blocks = nn.ModuleList()
        for _ in range(options.blocks):
            sizes = [shape.lookback] + [options.width] * (options.layers - 1)
            hidden = [layer for size in sizes for layer in (nn.Linear(size, options.width), nn.ReLU())]
            self.blocks.append(nn.Sequential(*hidden, nn.Linear(options.width, shape.lookback + shape.horizon)))

    def forward(self, batch: Batch) -> Tensor:
        residual, mask, forecast = batch.y.flip(1), batch.mask.flip(1), batch.last()
        for block in self.blocks:
            backcast, part = block(residual).split([self.shape.lookback, self.shape.horizon], dim=1)
            residual, forecast = (residual - backcast) * mask, forecast + part
        return forecast
