"""Series of no particular kind: a sum of seasons, noise, trends and events, bent into what is measured."""

import torch
from torch import Tensor

from pretraining.simulator.draws import Draws
from pretraining.simulator.seasons import Calendar, peak, random_shape


def generic(draw: Draws) -> Tensor:
    calendar = Calendar(draw)
    pace = draw.hour.clamp(min=1)  # Memories are in hours for series finer than that, and otherwise in steps.
    season = short_season(draw, calendar)
    busy = draw.volatility(draw.sometimes(0.55, 0.08, 0.6), pace * draw.log_uniform(3, 150))
    busy = busy * (draw.sometimes(0.25, 0.1, 0.5) * season.clamp(-2, 2)).exp()
    strength = draw.sometimes(draw.by_pace(0.93, 0.75, 0.72), 0.06, draw.by_pace(8, 2, 3))
    latent = strength * season + long_seasons(draw, calendar) + noise(draw, pace, busy) + trends(draw, busy)
    latent = draw.standardised(latent).clamp(-40, 40)
    return measured(draw, latent + events(draw, latent, pace))


def short_season(draw: Draws, calendar: Calendar) -> Tensor:
    """A shape at the short lag, whose form, strength and timing may all change."""
    period = torch.where((draw.short == 52) & draw.chance(0.7), draw.year, draw.short)
    untold = (draw.short == 1) & (draw.days < 300) & draw.chance(0.7)
    period = period.where(~untold, draw.log_uniform(3, draw.span / 3))
    slip = draw.sometimes(0.15, 0.005, 0.06) * draw.smooth(period * draw.log_uniform(1, 20))
    phase = (draw.time + 0.01) / period + draw.uniform() + slip
    smoothness = draw.uniform(torch.where(period > 20, 0.8, 0), 2.5)

    shape = random_shape(draw, phase, period, smoothness)
    peaks = draw.sometimes(draw.by_pace(0.1, 0.1, 0.4), 1, 6)
    for _ in range(3):
        width = draw.log_uniform(0.002, 0.04) + 0.3 / period
        shape += peaks * draw.normal() * peak(phase, draw.uniform(), width, width)
    other = random_shape(draw, phase, period, smoothness * draw.uniform(0.5, 1))
    shape += draw.sometimes(0.55, 0.05, 0.7) * other * draw.smooth(period * draw.log_uniform(2, 40))
    resting = 0.5 * other - draw.uniform() * shape - draw.normal() - 0.5
    shape += draw.sometimes(0.55, 0.1, 1.2) * calendar.rest_day * resting * (draw.long == 7 * draw.short)
    working_week = 0.3 * shape + 2 * calendar.week() * draw.sign(0.35)
    shape = torch.where((draw.short == 7) & (draw.long > 0) & draw.chance(0.6), working_week, shape)

    gain = draw.sometimes(0.6, 0.05, 0.5) * draw.smooth(period * draw.log_uniform(draw.by_pace(0.3, 2, 2), 25))
    gain += draw.sometimes(0.12, 0.2, 1) * draw.held(draw.events(draw.log_uniform(0.5, 8) / draw.span), draw.white())
    return shape * gain.exp() * (period > 1)


def long_seasons(draw: Draws, calendar: Calendar) -> Tensor:
    """The week of a series finer than days, the year of a daily one, and the month."""
    week = random_shape(draw, (calendar.weekday + calendar.time_of_day) / 7, 7 * draw.day, draw.uniform(0.7, 2.4))
    year = calendar.year(draw.uniform(0.7, 2.4)) + draw.sometimes(0.3, 1, 4) * draw.sign(0.3) * calendar.vacations()
    year += draw.sometimes(0.4, 1, 12) * draw.sign(0.7) * calendar.festival(draw.uniform())
    shape = torch.where(draw.within_day, draw.sometimes(0.3, 0.03, 0.6) * week, draw.sometimes(0.6, 0.05, 1.5) * year)
    gain = draw.sometimes(0.5, 0.05, 0.4) * draw.smooth(draw.long * draw.log_uniform(0.5, 3))
    return shape * gain.exp() * (draw.long > 0) + draw.sometimes(0.12, 0.2, 3) * calendar.month() * ~draw.within_day


def noise(draw: Draws, pace: Tensor, busy: Tensor) -> Tensor:
    """Noise with no memory, and with short, long, seasonal and cyclical memory."""
    white = busy * draw.shocks()
    total = white * draw.sometimes(0.88, draw.by_pace(0.01, 0.08, 0.02), draw.by_pace(0.6, 1.2, 1))

    memory = pace * draw.log_uniform(draw.by_pace(1.5, 0.5, 0.5), draw.by_pace(50, 12, 12))
    momentum = memory * draw.sometimes(draw.by_pace(0.7, 0.25, 0.25), 0.02, 0.4)
    short = draw.filtered(draw.forgetting(memory) * draw.forgetting(momentum), busy * draw.shocks())
    total += short * draw.sometimes(draw.by_pace(0.9, 0.65, 0.65), 0.04, draw.by_pace(2, 1, 1))

    slow = draw.autoregression(pace * draw.log_uniform(10, 300), busy * draw.shocks())
    total += slow * draw.sometimes(draw.by_pace(0.6, 0.6, 0.35), 0.06, 1.2)
    total += draw.long_memory(draw.uniform(0.25, 0.9), busy * draw.shocks()) * draw.sometimes(0.3, 0.1, 1.5)

    lag = draw.short.where(draw.chance(0.75) | (draw.long == 0), draw.long)
    returning = draw.seasonal_memory(
        lag, draw.uniform(0.2, 0.97), pace * draw.log_uniform(0.2, 8), busy * draw.shocks()
    )
    total += returning * (lag > 1) * draw.sometimes(0.35, 0.05, 1)
    cycle = draw.oscillation(draw.log_uniform(5, draw.span / 1.5), draw.log_uniform(0.15, 3))
    return total + cycle * draw.sometimes(0.14, 0.1, 1.5)


def trends(draw: Draws, busy: Tensor) -> Tensor:
    """A random walk, a wandering slope, a line that levels off, a change of slope and an S-curve."""
    walk = (busy * draw.shocks()).cumsum(1) / draw.span.sqrt()
    total = walk * draw.sometimes(draw.by_pace(0.25, 0.45, 0.7), 0.1, 3)

    memory = draw.log_uniform(1, draw.span)
    wander = draw.autoregression(memory, busy * draw.shocks()).cumsum(1) / (draw.span * memory).sqrt()
    total += wander * draw.sometimes(draw.by_pace(0.2, 0.25, 0.45), 0.1, 3)

    elapsed, lasting = draw.time / draw.span, draw.log_uniform(0.3, 30)
    line = elapsed.where(elapsed < 0, -lasting * (-elapsed.clamp(min=0) / lasting).expm1())
    slope = draw.sometimes(draw.by_pace(0.2, 0.4, 0.65), draw.by_pace(0.1, 0.1, 0.3), draw.by_pace(5, 5, 15))
    total += line * slope * draw.sign(draw.by_pace(0.5, 0.55, 0.75))

    total += (elapsed - draw.uniform(-1, 0.2)).clamp(min=0) * draw.normal() * draw.sometimes(0.15, 0.3, 5)
    s_curve = ((elapsed - draw.uniform(-1.1, 0.2)) / draw.log_uniform(0.01, 0.25)).sigmoid()
    return total + s_curve * draw.normal() * draw.sometimes(0.1, 0.5, 6)


def events(draw: Draws, latent: Tensor, pace: Tensor) -> Tensor:
    """Lasting shifts, passing regimes, bursts that fade and lone outliers, sized by the series' own roughness."""
    shifts = (draw.events(draw.sometimes(0.3, 0.3, 4) / draw.span) * draw.white()).cumsum(1) * draw.log_uniform(0.7, 5)
    regimes = draw.spells(draw.sometimes(0.15, 0.5, 6) / draw.span, pace * draw.log_uniform(2, 40))
    impulses = draw.events(draw.sometimes(draw.by_pace(0.2, 0.4, 0.2), 0.001, 0.04)) * draw.log_uniform(
        0.02, 1, draw.length
    )
    bursts = draw.aftermath(impulses, fading(draw, pace)).clamp(min=0)
    outliers = draw.events(draw.sometimes(0.3, 0.001, 0.03)) * (draw.white() + draw.normal())
    total = shifts + regimes * 2 * (draw.normal() - 0.3) + outliers * draw.log_uniform(1, 6)
    total += (bursts * draw.log_uniform(1, 100)).log1p() * draw.log_uniform(1, 3.5)
    return total * draw.over_history(latent.diff(prepend=latent[:, :1]).abs()).clamp(0.03, 1) ** 0.7


def fading(draw: Draws, pace: Tensor) -> Tensor:
    """What is left of a burst at each age: a power law or an exponential decay."""
    power_law = (1 + draw.age / pace) ** -draw.uniform(0.5, 1.8)
    return power_law.where(draw.chance(0.6), (-draw.age / (pace * draw.log_uniform(0.4, 8))).exp())


def measured(draw: Draws, latent: Tensor) -> Tensor:
    """A positive amount, a signed one, one that is often zero, a share or a count."""
    contrast, power = draw.log_uniform(0.04, draw.by_pace(1.1, 1.1, 0.7)), draw.sometimes(0.4, 0.1, 0.6) + 1e-3
    values = (1 + power * (contrast * latent).clamp(-12, 9)).clamp(min=0) ** (1 / power)
    values = values.where(draw.chance(0.88), (1 + contrast * latent / 3).clamp(min=0))
    values = values.where(draw.chance(0.95), (latent + draw.uniform(-1.3, 1.3)).clamp(min=0) ** draw.uniform(0.8, 2))
    values = values.where(draw.chance(0.97), (latent * draw.log_uniform(0.5, 5) + draw.normal()).sigmoid())
    values = values.where(draw.chance(0.98), values.minimum(draw.over_history(values) * draw.uniform(1, 1.3)))
    rate = values * draw.log_uniform(0.04, 1000) * (draw.sometimes(0.2, 0.1, 0.8) * draw.white()).exp()
    values = torch.where(draw.chance(draw.by_pace(0.2, 0.35, 0.15)), draw.counts(rate), values)
    return values.where(draw.chance(0.87), latent + draw.normal() * draw.log_uniform(0.1, 5))


def textbook(draw: Draws) -> Tensor:
    """A line, a fixed season and plain noise or Poisson counts, perhaps with a step to a new level, or added up."""
    phase = (draw.time + 0.01) / draw.short + draw.uniform()
    wave = 1.4 * torch.sin(2 * torch.pi * phase)
    shape = wave.where(draw.chance(0.5), random_shape(draw, phase, draw.short, draw.uniform(0.5, 2.5)))
    season = shape * draw.sometimes(0.7, 0.04, 0.35) * (draw.short > 1)
    growth = draw.sometimes(draw.by_pace(0.4, 0.5, 0.8), 0.1, 4) * (draw.time + draw.history) / draw.history
    line = torch.where(draw.chance(0.8), 1 + growth, 1 - 0.1 * growth)
    curve = torch.where(draw.chance(0.6), line + season, line * (1 + season))
    stepped = draw.chance(0.25) & (draw.time >= -draw.log_uniform(2, draw.history))
    curve = curve * (stepped * 0.7 * draw.normal()).exp()
    noisy = curve + draw.sometimes(0.94, 0.005, 0.2) * draw.white()
    values = torch.where(
        draw.chance(draw.by_pace(0.3, 0.4, 0.15)), draw.counts(curve * draw.log_uniform(0.02, 300)), noisy
    )
    meter = values.cumsum(1) + draw.over_history(values) * draw.sometimes(0.7, 100, 30_000)
    return torch.where(draw.chance(0.08), meter, values)
