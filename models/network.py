"""What a network is: its options and `forward(batch)`. Everything else is shared."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.base import Goal

Scaler = Literal["robust", "revin", "standard", "mean", "series", "none"]
Loss = Literal["smape", "smooth_smape", "detached_smape", "mase", "mae", "mse", "rmse", "mape"]
Optimizer = Literal["adamw", "cocob", "exact"]

CELLS_AT_ONCE = 1 << 21
MAX_LOOKBACK = 50_000


def require_positive(options: object, *names: str, or_zero: bool = False) -> None:
    """Refuse an option, or an item of a list, that is not above 0. One left as None is fine."""
    for name in names:
        value = getattr(options, name)
        numbers = value if isinstance(value, tuple) else () if value is None else (value,)
        fine = (isinstance(n, Real) and (0 < float(n) < math.inf or (or_zero and n == 0)) for n in numbers)
        if value == () or not all(fine):
            least = "0 or more" if or_zero else "above 0"
            raise NightcastError(f"The model option {name!r} must be {least}, not {value!r}.")


def require_share(options: object, *names: str) -> None:
    for name in names:
        if not 0 <= (value := getattr(options, name)) < 1:
            raise NightcastError(f"The model option {name!r} must be at least 0 and below 1, not {value}.")


@dataclass(frozen=True)
class Training:
    """The options that every network has. A network's `Options` adds its own and may change these defaults."""

    lookback: int | None = None  # Steps of history in a window; by default, the network's choice.
    scaler: Scaler = "robust"
    log: bool | None = None  # Model log1p of the values; by default, where none is negative.
    raw_covariates: bool = False  # Give the network past and future covariates as they are, not standardised.
    loss: Loss | None = None
    optimizer: Optimizer = "adamw"
    schedule: Literal["one_cycle", "constant", "thirds", "tenths"] = "one_cycle"  # The last two halve the rate.
    steps: int = 1000
    batch_size: int = 256
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    clip: float = 1.0  # Limit on the gradient's norm; 0 for none.
    bf16: bool = False  # Train the network's layers in bfloat16, where the hardware has it. Forecasts stay float32.
    ema: float = 0.0  # Decay of the running average of the weights that predicts; 0 for none.
    checkpoints: int = 1  # Average the forecasts of this many of the last checkpoints.
    checkpoint_every: int = 100
    patience: int = 3  # Stop after this many of the ten checks without a gain; 0 holds nothing out.
    validation: int | None = None  # Steps held out for those checks; by default, chosen from the data.
    recency: float = 1.5  # 1 samples windows evenly; more favours recent ones.
    history_limit: float | None = None  # Sample origins from only this many horizons before a series' end.
    full_windows: bool = False  # Sample only windows that lie wholly inside their series.

    def __post_init__(self) -> None:
        require_positive(self, "lookback", "steps", "batch_size", "learning_rate", "checkpoints", "checkpoint_every")
        require_positive(self, "recency", "validation", "history_limit")
        require_positive(self, "weight_decay", "clip", "patience", or_zero=True)
        require_share(self, "ema")
        if self.lookback and self.lookback > MAX_LOOKBACK:
            raise NightcastError(
                f"The model option 'lookback' must be at most {MAX_LOOKBACK:,}, not {self.lookback:,}."
            )


@dataclass(frozen=True)
class Shape:
    """The sizes of a batch. Per-step inputs cover the last `context` steps of the lookback."""

    lookback: int
    context: int
    horizon: int
    seasons: tuple[int, ...]
    lags: int = 0
    calendar: int = 0
    past: int = 0
    future: int = 0
    static: int = 0
    quantiles: bool = False  # Whether the network gives them. See `Spreading` in training/scaling.py.


@dataclass(frozen=True)
class Batch:
    """Windows that end at their origins. Values are scaled, and 0 where their mask is 0.

    An input that the network does not list in `inputs` has a last dimension of 0.
    """

    y: Tensor  # [batch, lookback]
    mask: Tensor
    level: Tensor  # [batch, 2]: the location and the scale that were taken out of y, compressed.
    lags: Tensor  # [batch, context + horizon, lags], scaled like y; masked from the origin on.
    lags_mask: Tensor
    calendar: Tensor  # [batch, context + horizon, calendar]
    past: Tensor  # [batch, context, past]
    past_mask: Tensor
    future: Tensor  # [batch, context + horizon, future]
    future_mask: Tensor
    static: Tensor  # [batch, static]

    def last(self) -> Tensor:
        """[batch, 1]: the last observed value of y."""
        order = torch.arange(self.y.shape[1], device=self.y.device)
        return self.y.gather(1, (self.mask * order).amax(1, keepdim=True).long())

    def split(self, size: int) -> list[Self]:
        return [
            type(self)(*parts) for parts in zip(*(getattr(self, f.name).split(size) for f in fields(self)), strict=True)
        ]


class Network(nn.Module):
    """Subclass it, and map a `Batch` to scaled forecasts [batch, horizon] in `forward`."""

    Options: ClassVar[type[Any]] = Training
    inputs: ClassVar[frozenset[str]] = frozenset()  # Any of: lags, calendar, past, future, static.
    unwanted: ClassVar[frozenset[str]] = frozenset()  # Static features to leave out.
    is_thread_safe: ClassVar[bool] = False  # It draws only with `randomness.generator`. A subclass must say so anew.
    penalty: Tensor | float = 0.0  # Set in `forward` to add a term to the training loss.
    cells_per_window: int = 0  # Of a layer's activations. Set it if they are many, to predict in small batches.

    def __init__(self, options: Any, shape: Shape) -> None:
        super().__init__()
        self.options, self.shape = options, shape

    def __call__(self, batch: Batch) -> Tensor:
        call = super().__call__
        if self.training or not self.cells_per_window:
            return call(batch)
        return torch.cat([call(part) for part in batch.split(max(CELLS_AT_ONCE // self.cells_per_window, 8))])

    @classmethod
    def default_lookback(cls, options: Any, goal: Goal, length: int) -> int:
        """The lookback for series of about `length` steps."""
        return max(min(max(3 * goal.horizon, 7 * goal.season), length), 4)

    @classmethod
    def context(cls, options: Any, goal: Goal, lookback: int) -> int:
        return lookback
