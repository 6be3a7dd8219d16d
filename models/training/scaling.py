"""Wraps any network in log1p and a per-window scaler, and undoes both on its forecast."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, cast, runtime_checkable

import torch
from torch import Tensor, nn

from nightcast.models.arrays import row_median
from nightcast.models.hardware import mixed_precision
from nightcast.models.network import Batch, Network
from nightcast.models.sharing import shared

EPSILON = 1e-5
KNEE = 2.0  # Deviations from the level at which the robust scaler starts to compress.


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True).clamp(min=1)


def masked_median(values: Tensor, mask: Tensor) -> Tensor:
    """Along the last axis; NaN where nothing is observed. On a CPU, NumPy's sort is many times quicker."""
    holed = torch.where(mask > 0, values, torch.nan)
    if holed.is_cpu and not holed.requires_grad:
        return torch.from_numpy(row_median(holed.reshape(-1, holed.shape[-1]).numpy())).view(*holed.shape[:-1], 1)
    return holed.nanquantile(0.5, dim=-1, keepdim=True)


def _log(values: Tensor) -> Tensor:
    return values.abs().log1p_().copysign_(values)


def _asinh(values: Tensor) -> Tensor:
    """Several times quicker than torch.asinh on a CPU, which does not vectorise it."""
    size = values.abs().clamp_(max=1e15)
    return (size * size).add_(1).sqrt_().add_(size).log_().copysign_(values)


@dataclass(frozen=True)
class Frame:
    """Each window's location and scale, [batch, 1]."""

    location: Tensor
    scale: Tensor


@runtime_checkable
class Summarising(Protocol):
    """A network whose forecast is `read(*summarise(batch))`, with no weights in `summarise`. See replay.py."""

    def summarise(self, batch: Batch) -> tuple[Tensor, ...]: ...

    def read(self, *summary: Tensor) -> Tensor: ...


class Quantiles(NamedTuple):
    centre: Tensor  # What `read` gives.
    values: Tensor  # [LEVELS, members, batch, steps]
    noise: Tensor  # [batch, 1]: about the size of the window's errors.


class Spreading(Summarising, Protocol):
    """One that also gives quantiles, at some steps, if its shape asks for them."""

    def read_quantiles(self, steps: Tensor | slice, *summary: Tensor) -> Quantiles: ...


@dataclass(frozen=True)
class Summary:
    frame: Frame | None  # Without one, the forecast stays in scaled units.
    parts: tuple[Tensor, ...]


class Scaled(nn.Module):
    """The scalers:

    robust    centre on the median of the last season, divide by the mean absolute deviation, then asinh
    standard  the window's mean and standard deviation
    revin     the same, followed by a learned gain and shift (reversible instance normalisation)
    mean      divide by the window's mean absolute value
    series    one mean and standard deviation for all windows, from the training data
    none      leave the values as they are
    """

    moments: Tensor

    def __init__(self, network: Network, log: bool) -> None:
        super().__init__()
        self.network, self.log, self.scaler = network, log, network.options.scaler
        if self.scaler == "revin":
            self.gain, self.shift = nn.Parameter(torch.ones(1)), nn.Parameter(torch.zeros(1))
        if self.scaler == "series":
            self.register_buffer("moments", torch.tensor([0.0, 1.0]))

    def _frame(self, x: Tensor, mask: Tensor) -> Frame:
        ones = torch.ones_like(x[:, :1])
        if self.scaler == "none":
            return Frame(0 * ones, ones)
        if self.scaler == "series":
            return Frame(self.moments[0] * ones, self.moments[1] * ones)
        if self.scaler == "mean":
            return Frame(0 * ones, masked_mean(x.abs(), mask).clamp(min=1e-12))
        mean = masked_mean(x, mask)
        if self.scaler != "robust":
            return Frame(mean, (masked_mean((x - mean).square(), mask) + EPSILON).sqrt())
        shape = self.network.shape
        last, recent = shape.seasons[0], max(4 * shape.seasons[0], 2 * shape.horizon)
        median = masked_median(x[:, -last:], mask[:, -last:])
        location = torch.where(median.isnan(), mean, median)
        distance = (x - location).abs_()
        scale = 0.8 * masked_mean(distance[:, -recent:], mask[:, -recent:]) + 0.2 * masked_mean(distance, mask)
        return Frame(location, scale + 1e-6 * location.abs() + 1e-12)

    def _scale(self, x: Tensor, mask: Tensor, frame: Frame) -> Tensor:
        if self.scaler == "none":
            return x
        x = (x - frame.location).div_(frame.scale).mul_(mask)
        if self.scaler == "revin":
            return (self.gain * x + self.shift) * mask
        return _asinh(x.div_(KNEE)).mul_(KNEE) if self.scaler == "robust" else x

    def encode(self, values: Tensor, mask: Tensor, frame: Frame) -> Tensor:
        """[batch, any] values in the units that the network sees."""
        return self._scale(_log(values) if self.log else values, mask, frame)

    def _framed(self, batch: Batch) -> tuple[Tensor, Frame]:
        x = _log(batch.y) if self.log else batch.y
        frame = self._frame(x, batch.mask)
        return self._scale(x, batch.mask, frame), frame

    def prepare(self, batch: Batch) -> tuple[Batch, Frame]:
        shape = self.network.shape
        settings = (self.log, shape.seasons, shape.horizon) if self.scaler == "robust" else self
        y, frame = shared(batch.y, settings, lambda: self._framed(batch))
        level = torch.cat([frame.location.asinh() / 2, (frame.scale + 1e-3).log() / 2], dim=1)
        lags = batch.lags
        if lags.numel():
            lags = self.encode(lags.flatten(1), batch.lags_mask.flatten(1), frame).view_as(lags)
        return replace(batch, y=y, level=level, lags=lags), frame

    def decode(self, out: Tensor, frame: Frame) -> Tensor:
        scale = frame.scale
        if self.scaler == "revin":
            out = (out - self.shift) / (self.gain + EPSILON**2)
        elif self.scaler == "robust":
            grown = (out / KNEE).clamp_(-6, 6).exp_()
            out, scale = grown - grown.reciprocal(), scale * (KNEE / 2)
        out = (out * scale).add_(frame.location)
        if not self.log:
            return out
        if not out.requires_grad:
            return out.abs().clamp_(max=80).expm1_().copysign_(out)
        sign = torch.where(out < 0, -1.0, 1.0)  # Unlike abs and sign, this keeps a gradient at 0.
        return sign * (sign * out).clamp(max=80).expm1()

    @property
    def summarises(self) -> bool:
        return isinstance(self.network, Summarising) and self.scaler != "revin"  # RevIN has weights of its own.

    def summarise(self, batch: Batch) -> Summary:
        scaled, frame = self.prepare(batch)
        return Summary(frame, cast(Summarising, self.network).summarise(scaled))

    def quantiles(self, summary: Summary, steps: Tensor | slice) -> Quantiles:
        """In scaled units."""
        with mixed_precision(self.training and self.network.options.bf16):
            return cast(Spreading, self.network).read_quantiles(steps, *summary.parts)

    def forward(self, batch: Batch | Summary) -> Tensor:
        precision = mixed_precision(self.training and self.network.options.bf16)
        if isinstance(batch, Summary):
            with precision:
                out, frame = cast(Summarising, self.network).read(*batch.parts), batch.frame
        else:
            scaled, frame = self.prepare(batch)
            with precision:
                out = self.network(scaled)
        return self.decode(out.float(), frame) if frame else out.float()
