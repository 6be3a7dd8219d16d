"""Stacked recurrent networks, with plain (tanh or ReLU), LSTM or GRU cells."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor, nn

from nightcast.models.network import Batch, Network, Shape, Training, require_positive
from nightcast.models.networks.gru_scan import gru_scan
from nightcast.models.registry import register

Cell = Literal["tanh", "relu", "lstm", "gru"]
Init = Literal["xavier", "he"]


class RecurrentEncoder(nn.Module):
    """Maps [batch, steps, inputs] to the top layer's states [batch, steps, hidden].

    Recurrent weights start orthogonal, and gated units start with memories of up to `span` steps. PyTorch's second
    bias adds nothing to a plain cell or an LSTM, so it stays at 0: the trainable weights are those that Keras counts.
    """

    def __init__(
        self, cell: Cell, inputs: int, hidden: int, layers: int = 1, init: Init = "xavier", span: int = 1
    ) -> None:
        super().__init__()
        self.stack: nn.RNNBase
        if cell in ("lstm", "gru"):
            self.stack = (nn.LSTM if cell == "lstm" else nn.GRU)(inputs, hidden, layers, batch_first=True)
        else:
            self.stack = nn.RNN(inputs, hidden, layers, nonlinearity=cell, batch_first=True)
        for name, weight in self.stack.named_parameters():
            if name.startswith("weight_ih"):
                (nn.init.kaiming_normal_ if init == "he" else nn.init.xavier_uniform_)(weight)
            elif name.startswith("weight_hh"):
                nn.init.orthogonal_(weight)
            elif name.startswith("bias_ih"):
                nn.init.zeros_(weight)
                if cell in ("lstm", "gru"):  # The forget or update gate.
                    weight.data[hidden : 2 * hidden] = torch.linspace(1, span, hidden).log().clamp(min=1)
            else:
                nn.init.zeros_(weight).requires_grad_(cell == "gru")

    def forward(self, steps: Tensor) -> Tensor:
        if not isinstance(self.stack, nn.GRU) or steps.is_cuda:
            return self.stack(steps)[0]
        states, start = steps.permute(1, 2, 0), steps.new_zeros(self.stack.hidden_size, len(steps))
        for weights in self.stack.all_weights:  # PyTorch has a fused CPU kernel for the LSTM, but none for the GRU.
            states = gru_scan(weights, states, start)
        return states.permute(2, 0, 1)


@register("rnn", cell="tanh", learning_rate=3e-3)
@register("lstm")
@register("gru", cell="gru")
class Recurrent(Network):
    """Many-to-one maps the last state to the whole horizon. Many-to-many runs on, and gives one value a step."""

    @dataclass(frozen=True)
    class Options(Training):
        cell: Cell = "lstm"
        hidden: int = 48
        layers: int = 1
        init: Init = "xavier"  # Of the input weights.
        output: Literal["many_to_one", "many_to_many"] = "many_to_one"
        extras: bool = True  # Also read the mask, the seasonal lags and the calendar.
        changes: bool = False  # Also read each variable's change over a step, and forecast the target's change.
        batch_size: int = 64
        steps: int = 500
        learning_rate: float = 5e-3

        def __post_init__(self) -> None:
            super().__post_init__()
            require_positive(self, "hidden", "layers")

    inputs = frozenset({"lags", "calendar", "past", "future"})
    typical_change: Tensor

    def __init__(self, options: Options, shape: Shape) -> None:
        super().__init__(options, shape)
        self.cells_per_window = (shape.lookback + shape.horizon) * options.hidden
        variables, direct = 1 + shape.past, options.output == "many_to_one"
        width = variables * (1 + options.changes) + shape.future + options.extras * (1 + shape.lags + shape.calendar)
        self.encoder = RecurrentEncoder(
            options.cell, width, options.hidden, options.layers, options.init, shape.lookback
        )
        self.head = nn.Linear(options.hidden, shape.horizon if direct else 1)
        self.effect = nn.Parameter(torch.zeros(shape.future * direct))
        self.register_buffer("typical_change", torch.zeros(variables))

    def changes(self, values: Tensor, mask: Tensor) -> Tensor:
        """Changes in units of their running mean size in training. Beside the levels they would be too small to see."""
        seen = nn.functional.pad(mask[:, 1:] * mask[:, :-1], (0, 0, 1, 0))
        change = values.diff(dim=1, prepend=values[:, :1]) * seen
        if self.training:
            size = change.detach().abs().sum((0, 1)) / seen.sum((0, 1)).clamp(min=1)
            self.typical_change.copy_(torch.where(self.typical_change > 0, self.typical_change.lerp(size, 0.01), size))
        return (change / (2 * self.typical_change + 1e-6)).asinh()

    def forward(self, batch: Batch) -> Tensor:
        options, lookback = self.options, self.shape.lookback
        y, mask = batch.y[..., None], batch.mask[..., None]
        observed, known = [y, batch.past], [batch.future]
        if options.changes:
            observed.append(self.changes(torch.cat(observed, dim=2), torch.cat([mask, batch.past_mask], dim=2)))
        if options.extras:
            observed.append(mask)
            known += [batch.lags, batch.calendar]
        steps = torch.cat([nn.functional.pad(torch.cat(observed, dim=2), (0, 0, 0, self.shape.horizon)), *known], dim=2)
        if options.output == "many_to_one":
            out = self.head(self.encoder(steps[:, :lookback])[:, -1]) + batch.future[:, lookback:] @ self.effect
        else:
            out = self.head(self.encoder(steps)[:, lookback:])[..., 0]
        return batch.last() + 2 * self.typical_change[0] * out if options.changes else out
