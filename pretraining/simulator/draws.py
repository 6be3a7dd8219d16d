"""Random parameters and random processes for a batch of series.

A parameter is a column [series, 1], and a process a matrix [series, steps]. Durations are in steps.
"""

import math

import torch
from torch import Tensor

Number = Tensor | float
YEAR = 365.25


class Draws:
    def __init__(self, days: Tensor, lags: Tensor, history: Tensor, past: int, ahead: int) -> None:
        """For each series: the `days` in a step, the `lags` that the network is told, and its `history` in steps."""
        self.days, self.history, self.past = days, history, past
        self.short, self.long = lags.float().split(1, dim=1)
        self.count, self.length, self.device = len(days), past + ahead, days.device
        self.time = torch.arange(-past, ahead, device=self.device).float()[None]  # 0 at the first future step.
        self.span = history.clamp(min=24)
        self.within_day, self.within_week = days < 0.9, days < 6
        self.hour, self.day, self.year = 1 / (24 * days), 1 / days, YEAR / days  # Each as a number of steps.
        self.frequencies = 2 * math.pi * torch.fft.rfftfreq(2 * self.length, device=self.device)[None]
        self.delay = torch.exp(-1j * self.frequencies)

    def uniform(self, low: Number = 0.0, high: Number = 1.0, width: int = 1) -> Tensor:
        return low + (high - low) * torch.rand(self.count, width, device=self.device)

    def log_uniform(self, low: Number, high: Number, width: int = 1) -> Tensor:
        return low * (high / low) ** self.uniform(width=width)

    def normal(self, width: int = 1) -> Tensor:
        return torch.randn(self.count, width, device=self.device)

    def chance(self, probability: Number, width: int = 1) -> Tensor:
        return self.uniform(width=width) < probability

    def sign(self, positive: Number = 0.5) -> Tensor:
        return 2.0 * self.chance(positive) - 1

    def sometimes(self, probability: Number, low: Number, high: Number) -> Tensor:
        """The size of a component that only some series have."""
        return self.chance(probability) * self.log_uniform(low, high)

    def by_pace(self, within_day: float, daily: float, slower: float) -> Tensor:
        """One of three numbers, by the length of each series' step."""
        return torch.where(self.within_day, within_day, torch.where(self.within_week, daily, slower))

    def white(self) -> Tensor:
        return self.normal(self.length)

    def shocks(self, upward: float = 0.6) -> Tensor:
        """Independent noise, which may have heavy tails and a skew: to the right, with the chance `upward`."""
        noise, tail = self.white(), self.sometimes(0.6, 0.15, 0.8)
        skewed = noise + self.sometimes(0.3, 0.05, 0.4) * self.sign(upward) * (noise.square() - 1)
        return skewed * (tail * self.white() - tail.square()).exp()

    def filtered(self, response: Tensor, shocks: Tensor | None = None) -> Tensor:
        """Shocks through a linear filter that keeps their variance. It is run in first, so it starts settled."""
        run = self.normal(2 * self.length) if shocks is None else torch.cat([self.white(), shocks], 1)
        gain = response.abs().square().mean(1, keepdim=True).sqrt()
        return torch.fft.irfft(torch.fft.rfft(run) * response)[:, self.length :] / gain

    def forgetting(self, memory: Tensor) -> Tensor:
        """The frequency response of a first-order autoregression."""
        return 1 / (1 - (-1 / memory.clamp(1e-3, self.length)).exp() * self.delay)

    def autoregression(self, memory: Tensor, shocks: Tensor | None = None) -> Tensor:
        return self.filtered(self.forgetting(memory), shocks)

    def smooth(self, memory: Tensor, shocks: Tensor | None = None) -> Tensor:
        """An autoregression with momentum."""
        momentum = memory * self.log_uniform(0.03, 1)
        return self.filtered(self.forgetting(memory) * self.forgetting(momentum), shocks)

    def long_memory(self, order: Tensor, shocks: Tensor | None = None) -> Tensor:
        """Fractionally integrated noise, which moves on every time scale: white at order 0, a random walk at 1."""
        return self.filtered((1 - (1 - 1 / self.length) * self.delay) ** -order, shocks)

    def oscillation(self, period: Tensor, cycles: Tensor) -> Tensor:
        """A cycle that loses its phase after about so many turns."""
        pole = torch.exp((2j * math.pi - 1 / cycles) / period)
        return self.filtered(1 / ((1 - pole * self.delay) * (1 - pole.conj() * self.delay)))

    def seasonal_memory(self, lag: Tensor, kept: Tensor, memory: Tensor, shocks: Tensor | None = None) -> Tensor:
        """Noise of which the share `kept` comes back a season later."""
        return self.filtered(self.forgetting(memory) / (1 - kept * torch.exp(-1j * self.frequencies * lag)), shocks)

    def volatility(self, size: Tensor, memory: Tensor) -> Tensor:
        """A factor for shocks, which makes calm and busy spells."""
        return (size * self.autoregression(memory)).exp()

    def events(self, rate: Number) -> Tensor:
        return self.chance(rate, self.length)

    def since(self, events: Tensor) -> Tensor:
        """The steps since the last event, and a great many before the first."""
        return self.time - torch.where(events, self.time, -1e6).cummax(1).values

    def held(self, events: Tensor, values: Tensor) -> Tensor:
        """At each step, the value from the last event."""
        return values.gather(1, (events * (self.time + self.past)).cummax(1).values.long())

    def spells(self, rate: Number, duration: Tensor) -> Tensor:
        """True for a while after each event. Spells last about `duration`, and no two alike."""
        starts = self.events(rate)
        return self.since(starts) < duration * self.held(starts, (0.7 * self.white()).exp())

    def aftermath(self, impulses: Tensor, kernel: Tensor) -> Tensor:
        """The sum of each impulse's effect, which is `kernel` at each `age`."""
        size = 2 * self.length
        return torch.fft.irfft(torch.fft.rfft(impulses, size) * torch.fft.rfft(kernel, size))[:, : self.length]

    @property
    def age(self) -> Tensor:
        return self.time + self.past

    def over_history(self, values: Tensor) -> Tensor:
        """The mean over the steps that the network will see."""
        return (values * ((self.time < 0) & (self.time >= -self.history))).sum(1, keepdim=True) / self.history

    def standardised(self, values: Tensor) -> Tensor:
        centred = values - self.over_history(values)
        return centred / (self.over_history(centred.square()) + 1e-8).sqrt()

    def counts(self, rate: Tensor) -> Tensor:
        return torch.poisson(rate.nan_to_num().clamp(0, 1e7))
