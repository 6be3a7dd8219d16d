"""N-HiTS (Challu et al., 2023): N-BEATS whose blocks each read and forecast at a time scale of their own."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.network import Batch, Network, Shape, Training, require_positive
from nightcast.models.networks.nbeats import Basis, block_forecasts, perceptron
from nightcast.models.registry import register


def interpolation(length: int, spacing: int) -> Tensor:
    """[knots, length]: joins knots that lie about `spacing` steps apart with straight lines."""
    knots = torch.eye(math.ceil((length - 1) / spacing) + 1)
    return nn.functional.interpolate(knots[None], length, mode="linear", align_corners=True)[0]


@register("nhits")
class NHits(Network):
    @dataclass(frozen=True)
    class Options(Training):
        pools: tuple[int, ...] = (4, 2, 1)  # A block for each, coarsest first: it reads the maxima of this many steps
        spacings: tuple[int, ...] = (8, 3, 1)  # and forecasts knots this many steps apart.
        layers: int = 2
        width: int = 256

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "pools", "spacings", "layers", "width")
            if len(self.pools) != len(self.spacings):
                raise NightcastError("The model options 'pools' and 'spacings' need one entry each for every block.")

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.blocks = nn.ModuleList()
        for pool, spacing in zip(options.pools, options.spacings, strict=True):
            outputs, joining = shape.lookback + shape.horizon, []
            if spacing > 1:
                basis = Basis(interpolation(shape.lookback, spacing), interpolation(shape.horizon, spacing))
                outputs, joining = len(basis.curves), [basis]
            layers = perceptron(math.ceil(shape.lookback / pool), options.width, options.layers, outputs)
            pooling = [nn.MaxPool1d(pool, ceil_mode=True)] if pool > 1 else []
            self.blocks.append(nn.Sequential(*pooling, layers, *joining))

    def forward(self, batch: Batch) -> Tensor:
        return sum(block_forecasts(self.blocks, batch), batch.last())
