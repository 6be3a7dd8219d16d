"""Output, prices, populations and turnover: levels that grow, with booms, slumps and a slowly changing season."""

import torch
from torch import Tensor

from pretraining.simulator.draws import Draws
from pretraining.simulator.seasons import Calendar


def economy(draw: Draws) -> Tensor:
    calendar = Calendar(draw)
    unsteady = draw.log_uniform(0.3, 3)  # From a nation's accounts to one firm's.
    level = growth(draw, unsteady).cumsum(1) + cycles(draw, unsteady)
    level = level - level.gather(1, (draw.past - draw.history).long())
    # Growth by a steady amount is as common as growth by a steady share.
    bend = draw.sometimes(0.65, 0.3, 1) + 1e-3
    level = level.where(level < 0, (bend * level.clamp(min=0)).log1p() / bend).clamp(-8, 12)

    irregular = unsteady * draw.log_uniform(0.004, 0.13) * torch.where(draw.year < 2, draw.sometimes(0.6, 0.2, 1), 1)
    irregular = irregular * torch.where(draw.chance(draw.by_pace(0, 0.8, 0.15)), 0.02, 1)
    noise = draw.autoregression(draw.log_uniform(0.1, 1.5), draw.shocks())
    noise += draw.events(draw.sometimes(0.3, 0.005, 0.04)) * draw.white() * 4
    size = (irregular * draw.log_uniform(0.5, 6) + draw.sometimes(0.25, 0.05, 0.45)).clamp(max=0.6)
    swings = irregular * noise + size * season(draw, calendar) * draw.chance(draw.by_pace(0, 0.1, 0.7))
    swings += irregular * draw.sometimes(0.3, 0.3, 1.5) * working_days(draw, calendar)
    # The swings of a series that grows often grow less than it does.
    values = (
        level + swings * (-draw.uniform(-0.3, 1.1).clamp(0, 1) * (level - draw.over_history(level)).clamp(-2, 2)).exp()
    ).exp()
    return torch.where(
        draw.chance(0.1), draw.counts(values / draw.over_history(values) * draw.log_uniform(10, 1000)), values
    )


def growth(draw: Draws, unsteady: Tensor) -> Tensor:
    """The change of the logarithm at each step: a lasting rate, eras of faster and slower growth, and shocks."""
    lasting = (0.035 + 0.04 * draw.normal()) * unsteady.sqrt() * draw.chance(0.9)
    youth = draw.sometimes(0.2, 0.05, 0.5) * (-(draw.age - draw.past + draw.history).clamp(min=0) / draw.span * 3).exp()
    eras = draw.log_uniform(0.008, 0.05) * unsteady * draw.autoregression(draw.year * draw.log_uniform(1, 15))
    turns = draw.events(1 / (draw.year * draw.log_uniform(2, 20)))
    eras += draw.sometimes(0.5, 0.015, 0.07) * unsteady * draw.held(turns, draw.white())
    busy = draw.volatility(draw.sometimes(0.8, 0.15, 0.7), draw.year * draw.log_uniform(0.3, 8))
    momentum = draw.autoregression(draw.year * draw.log_uniform(0.1, 1), busy * draw.shocks(0.35))
    rate = lasting + youth + eras + draw.sometimes(0.45, 0.015, 0.1) * unsteady * momentum
    walk = draw.sometimes(0.9, 0.008, 0.09) * unsteady * busy * draw.shocks(0.4)
    breaks = draw.events(draw.sometimes(0.25, 0.3, 3) / draw.span) * draw.white() * 0.12 * unsteady
    return rate / draw.year + walk / draw.year.sqrt() + breaks


def cycles(draw: Draws, unsteady: Tensor) -> Tensor:
    """Departures from the trend that pass."""
    business = draw.oscillation(draw.year * draw.uniform(3, 10), draw.log_uniform(0.2, 0.8))
    passing = draw.autoregression(draw.year * draw.log_uniform(0.15, 2))
    age = draw.age / (draw.year * draw.log_uniform(0.4, 1.5))
    recessions = draw.aftermath(draw.events(0.1 / draw.year) * draw.uniform(0.3, 1, draw.length), age * (1 - age).exp())
    total = draw.sometimes(0.3, 0.01, 0.08) * business + draw.sometimes(0.5, 0.01, 0.08) * passing
    return unsteady * (total - draw.sometimes(0.4, 0.03, 0.15) * recessions)


def season(draw: Draws, calendar: Calendar) -> Tensor:
    """A yearly shape of about unit size, which changes from year to year."""
    shape = calendar.year(draw.uniform(0, 2.5)) + draw.sometimes(0.25, 1, 5) * draw.sign(0.6) * calendar.festival(
        draw.uniform()
    )
    change = draw.seasonal_memory(draw.short, draw.uniform(0.85, 0.99), draw.log_uniform(0.1, 1.5))
    gain = draw.sometimes(0.6, 0.05, 0.35) * draw.smooth(draw.year * draw.log_uniform(2, 20))
    return shape * gain.exp() + draw.sometimes(0.7, 0.1, 0.7) * change * (draw.short > 1)


def working_days(draw: Draws, calendar: Calendar) -> Tensor:
    """The effect of the weekday that a month starts on, or of the turn of the month on a week."""
    monthly = torch.sin(2 * torch.pi * (0.348 * draw.time + draw.uniform())) * (draw.short == 12)
    return monthly + 3 * calendar.month()
