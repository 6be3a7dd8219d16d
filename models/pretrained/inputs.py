"""What the pretrained network is shown: a scaled history, features of it, and simple guesses at the future."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

PATCH = 16
MAX_PAST = 960
MAX_AHEAD = 256
MAX_STEPS = 1024  # Past and ahead together.
MAX_LAG = 900

CHANNELS = 16  # Features of each step.
SUMMARIES = 16  # Features of the whole series.
FEATURES = CHANNELS * PATCH + SUMMARIES
GUESSES = 12
LIMIT = 15.0  # No scaled value or feature lies further from zero.


class Inputs(NamedTuple):
    """A batch of series, ready for the network. Every field has a row for each series."""

    tokens: Tensor  # [series, past and future patches, FEATURES]
    present: Tensor  # [series, patches]: false for a past patch with no observed value.
    guesses: Tensor  # [series, ahead, GUESSES]: simple scaled forecasts, which the network weighs.
    unit: Tensor  # [series, 1]: a typical scaled change, in which the network measures its corrections.
    known: Tensor  # [series, 1]: the number of observed values.
    centre: Tensor  # [series, 1]
    scale: Tensor  # [series, 1]

    @property
    def ahead(self) -> int:
        return self.guesses.shape[1]

    def take(self, rows: Tensor | slice) -> "Inputs":
        return Inputs(*(field[rows] for field in self))

    def scaled(self, values: Tensor) -> Tensor:
        """Values [series, steps] in the network's terms. The inverse hyperbolic sine tames spikes."""
        return ((values - self.centre) / self.scale).float().asinh().clamp(-LIMIT, LIMIT)


def context(history: Tensor, ahead: int) -> Tensor:
    """As much of the history as the network can see, in whole patches."""
    history = history[:, -min(MAX_PAST, MAX_STEPS - ahead) :]
    return F.pad(history, (-history.shape[1] % PATCH, 0), value=torch.nan)


def prepare(history: Tensor, lags: tuple[int, int] | Tensor, horizon: int) -> Inputs:
    """Inputs for up to MAX_AHEAD steps after `history` [series, steps], which is NaN where unobserved.

    `lags` are the short and the long season, such as (7, 364), or a row of those for each series. With no short season
    give 1, and with no long one 0. The horizon is rounded up to whole patches.
    """
    if not 0 < horizon <= MAX_AHEAD:
        raise ValueError(f"The network sees 1 to {MAX_AHEAD} steps ahead at a time, not {horizon}.")
    ahead = horizon + -horizon % PATCH
    short, long = usable_lags(torch.as_tensor(lags, device=history.device).view(-1, 2))
    with torch.autocast(history.device.type, enabled=False):
        return _Window(context(history, ahead), short, long, ahead).inputs()


def usable_lags(lags: Tensor) -> tuple[Tensor, Tensor]:
    """A season too long to be seen counts as none."""
    short, long = lags.where(lags <= MAX_LAG, 0).split(1, dim=1)
    return short.clamp(min=1), long


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1e-20)


class _Window:
    """One axis of past and future steps. Its arrays hold 0 wherever there is no observed value."""

    def __init__(self, history: Tensor, short: Tensor, long: Tensor, ahead: int) -> None:
        self.short, self.long, self.past, self.ahead = short, long, history.shape[1], ahead
        values = F.pad(history, (0, ahead), value=torch.nan)
        observed = values.isfinite()
        self.values = values.where(observed, 0)
        self.seen = observed.float()
        self.position = torch.arange(values.shape[1], device=values.device)[None]
        self.lead = (self.position - self.past + 1).clamp(min=0)  # 1 at the first future step.
        self.known = self.seen.sum(1, keepdim=True)
        self.rank = self.known - self.seen.cumsum(1) + self.seen  # 1 at the last observed step.

        reach = (8 * short).clamp(32, 240)
        self.recency = self.seen / (1 + (self.past - 1 - self.position).clamp(min=0) / reach) ** 2
        recent_values = values.where(observed & (self.rank <= reach), torch.nan)
        self.centre = recent_values.nanmedian(1, keepdim=True).values.nan_to_num()
        deviation = (self.values - self.centre) * self.seen
        spread = _mean(deviation.abs(), self.recency)
        scale = spread.where(spread > 0, 0.1 * self.centre.abs())
        self.scale = scale.where(scale > 0, 1)
        self.linear = (deviation / self.scale).float().clamp(-1e6, 1e6)
        self.scaled = self.linear.asinh()

    def lagged(self, values: Tensor, by: Tensor | int) -> tuple[Tensor, Tensor]:
        """The values so many steps earlier, and 1 where those were observed."""
        source = self.position - by
        # The last step is in the future, so it stands for any step that does not exist.
        source = source.where((source >= 0) & (source < self.position), self.position[:, -1:]).expand_as(values)
        return values.gather(1, source), self.seen.gather(1, source)

    def changes(self, values: Tensor, by: Tensor | int) -> tuple[Tensor, Tensor]:
        """Differences over so many steps, and 1 where both ends were observed."""
        earlier, seen = self.lagged(values, by)
        both = seen * self.seen
        return (values - earlier) * both, both

    def typical(self, changes: Tensor, seen: Tensor) -> Tensor:
        size = _mean(changes.abs(), self.recency * seen)
        return size.where(seen.sum(1, keepdim=True) > 0, 1) + 0.004

    def seasonal_means(self, values: Tensor, lag: Tensor, cycles: tuple[int, ...]) -> tuple[list[Tensor], Tensor]:
        """At each step's phase, the means over the last so many cycles, and the share of those that were observed."""
        nearest = (self.lead - 1).clamp(min=0) // lag.clamp(min=1) + 1
        total, count, means = torch.zeros_like(values), torch.zeros_like(values), []
        for cycle in range(max(cycles)):
            earlier, seen = self.lagged(values, (nearest + cycle) * lag)
            total += earlier
            count += seen
            if cycle + 1 in cycles:
                means.append(total / count.clamp(min=1))
        return means, count / max(cycles)

    def level(self, values: Tensor, last: Tensor | int) -> Tensor:
        """The mean at the last so many observed steps."""
        return _mean(values, self.seen * (self.rank <= last))

    def trend_and_season(self) -> Tensor:
        """A straight line through the recent seasonal differences, with the last seasons' shape around it."""
        changes, seen = self.changes(self.linear, self.short)
        line = _mean(changes, self.recency * seen) / self.short * (self.position - self.past)
        (shape,), _ = self.seasonal_means((self.linear - line) * self.seen, self.short, (4,))
        return (line + shape).asinh()

    def hidden_season(self, residuals: Tensor) -> tuple[Tensor, Tensor]:
        """The lag at which the residuals' changes repeat most, as a fortnightly offer's do, and their correlation."""
        changes, _ = self.changes(residuals * self.seen, 1)
        power = torch.fft.rfft(changes * self.recency.sqrt(), 2 * MAX_STEPS).abs().square()
        covariance = torch.fft.irfft(power)[:, : MAX_STEPS // 2]
        lags = torch.arange(MAX_STEPS // 2, device=power.device)
        correlation = covariance / (covariance[:, :1] + 1e-6) * ((lags >= 2) & (lags <= self.known / 2))
        # Of lags that tie, the shortest wins, whatever the rounding.
        lag = (correlation - 1e-5 * lags).argmax(1, keepdim=True)
        return lag, correlation.gather(1, lag)

    def resolution(self) -> Tensor:
        """The smallest change from step to step, which tells counts from measurements."""
        sizes = self.changes(self.linear, 1)[0].abs()
        return sizes.where(sizes > 0, torch.inf).amin(1, keepdim=True).log().clamp(-5, 3)

    def inputs(self) -> Inputs:
        scaled, short, long = self.scaled, self.short, self.long
        step, step_seen = self.changes(scaled, 1)
        season, season_seen = self.changes(scaled, short)
        step_size, season_size = self.typical(step, step_seen), self.typical(season, season_seen)
        unit = self.typical(*self.changes(scaled, 4)).minimum(season_size) + 0.01

        short_means, short_share = self.seasonal_means(scaled, short, (1, 3, 12))
        long_means, long_share = self.seasonal_means(scaled, long, (1, 4))
        hidden_lag, hidden_strength = self.hidden_season(scaled - short_means[-1])
        (hidden_mean,), _ = self.seasonal_means(scaled, hidden_lag, (4,))
        trend = self.trend_and_season()
        magnitude = (self.values.abs() / (self.centre.abs() + self.scale)).float()
        overall = _mean(scaled, self.seen)

        channels = [
            scaled,
            self.seen,
            (step / step_size).asinh(),
            (season / season_size).asinh(),
            *short_means,
            short_share,
            *long_means,
            long_share,
            ((self.lead - 1) // short + 1).log1p() / 2,
            self.lead.clamp(min=1).log() / 3,
            trend,
            hidden_mean,
            (magnitude + 0.02).log() / 2 * self.seen,
        ]
        summaries = [
            (self.centre / self.scale).float().asinh().clamp(-8, 8) / 2,
            (self.values >= 0).all(1, keepdim=True).float(),
            unit.log() / 2,
            step_size.log() / 2,
            season_size.log() / 2,
            short.log() / 3,
            (long / short).log1p() / 3,
            self.known.log1p() / 3 - 1,
            self.resolution() / 3,
            2 * _mean((self.values == 0).float(), self.recency),
            3 * hidden_strength,
            hidden_lag.log1p() / 3,
            2 * _mean(scaled, self.recency),
            overall,
            _mean(scaled.abs(), self.seen),
            scaled.amax(1, keepdim=True) / 3,
        ]
        last_season = short.clamp(min=4)
        guesses = [
            *short_means,
            *long_means,
            self.level(scaled, 1),
            self.level(scaled, last_season),
            trend,
            hidden_mean,
            self.level(short_means[1], 4),
            self.level(long_means[1], last_season),
            overall,
        ]
        return Inputs(
            tokens=self.tokens(channels, summaries),
            present=(self.seen + self.lead > 0).unflatten(1, (-1, PATCH)).any(2),
            guesses=torch.stack([guess.expand_as(scaled)[:, self.past :] for guess in guesses], 2),
            unit=unit,
            known=self.known,
            centre=self.centre,
            scale=self.scale,
        )

    def tokens(self, channels: list[Tensor], summaries: list[Tensor]) -> Tensor:
        patches = [channel.expand_as(self.seen).unflatten(1, (-1, PATCH)) for channel in channels]
        summary = torch.cat([column.expand_as(self.known) for column in summaries], 1)
        return torch.cat([*patches, summary[:, None].expand(-1, patches[0].shape[1], -1)], 2).clamp_(-LIMIT, LIMIT)
