"""The weather and what it drives: polluted air, the use of energy, its price, and power from sun and wind."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from pretraining.simulator.draws import Draws
from pretraining.simulator.seasons import Calendar, random_shape


def warmth_of_day(draw: Draws, calendar: Calendar) -> Tensor:
    """From about -1 at dawn to 1 in the afternoon."""
    angle = 2 * math.pi * (calendar.time_of_day - draw.uniform(13.5, 16) / 24)
    return (angle.cos() + draw.uniform(0.05, 0.35) * (2 * angle + draw.uniform(0, 1)).cos()) * draw.within_day


def temperature(draw: Draws, calendar: Calendar) -> Tensor:
    """In degrees Celsius. Clear days swing more than cloudy ones."""
    clear = (draw.uniform(0.5, 1.3) * draw.smooth(draw.hour * draw.log_uniform(8, 50)) + 0.5).sigmoid()
    fronts = draw.smooth(draw.day * draw.log_uniform(1, 5)) + 0.5 * draw.autoregression(
        draw.day * draw.log_uniform(4, 20)
    )
    gusts = draw.autoregression(draw.hour * draw.log_uniform(1, 8), draw.shocks(0.3)) * draw.log_uniform(0.2, 1.3)
    anomaly = (draw.uniform(1.3, 3.5) * fronts + gusts) / (draw.days / 4).clamp(min=1).sqrt()
    day = draw.uniform(2, 9) * clear * warmth_of_day(draw, calendar)
    return draw.uniform(6, 22) + draw.uniform(4, 15) * calendar.summer() + anomaly + day


def climate(draw: Draws, calendar: Calendar) -> Tensor:
    """A long-run mean of the weather, which changes only with the hour and the time of year."""
    swing = draw.uniform(2, 8) * (draw.uniform(0.03, 0.3) * calendar.year(draw.uniform(2, 3))).exp()
    year = draw.uniform(2, 10) * (calendar.summer() + 0.15 * calendar.year(draw.uniform(1.5, 3)))
    ripples = draw.log_uniform(0.003, 0.1) * draw.autoregression(draw.hour * draw.log_uniform(0.3, 50))
    return draw.uniform(10, 25) + year + swing * warmth_of_day(draw, calendar) + ripples


def sunshine(draw: Draws, calendar: Calendar) -> Tensor:
    cloud = draw.autoregression(draw.hour * draw.log_uniform(6, 40)) * draw.uniform(0.8, 2)
    cloud += draw.autoregression(draw.hour * draw.log_uniform(0.3, 3)) * draw.uniform(0.3, 1.2)
    clear_sky = calendar.daylight().clamp(min=0) ** draw.uniform(0.9, 1.7)
    return clear_sky * (0.08 + (draw.uniform(0, 2) - cloud).sigmoid())


def wind(draw: Draws, calendar: Calendar, gustiness: float = 1) -> Tensor:
    """A speed of about 1. The mean over a region has less gustiness than one mast."""
    flow = draw.smooth(draw.hour * draw.log_uniform(6, 40)) + draw.uniform(0, 0.9) * warmth_of_day(draw, calendar)
    flow += gustiness * draw.log_uniform(0.15, 0.9) * draw.autoregression(draw.hour * draw.log_uniform(0.3, 4))
    return F.softplus(0.5 + flow)


def weather(draw: Draws) -> Tensor:
    """Temperature, pressure, humidity, wind, sunshine or rain."""
    calendar = Calendar(draw)
    degrees, speed = temperature(draw, calendar), wind(draw, calendar)
    fronts = draw.smooth(draw.day * draw.log_uniform(0.7, 4)) + draw.uniform(0, 1.5) * calendar.summer() * draw.sign()
    tide = random_shape(draw, calendar.time_of_day, draw.day.clamp(max=6), draw.uniform(0, 2)) * draw.within_day
    ripples = draw.log_uniform(0.03, 0.4) * draw.autoregression(draw.hour * draw.log_uniform(2, 20), draw.shocks())
    pressure = fronts + draw.log_uniform(0.03, 0.25) * tide + ripples
    normals = climate(draw, calendar)
    dampness = 0.5 * pressure - draw.uniform(0.1, 0.3) * (degrees - draw.over_history(degrees)) + draw.uniform(0, 1.5)
    showers = draw.autoregression(draw.hour * draw.log_uniform(2, 12)) - draw.uniform(0.2, 1.7)

    kind = draw.uniform()
    values = degrees.where(kind < 0.2, normals)
    values = values.where(kind < 0.34, pressure + draw.sometimes(0.6, 3, 300))
    values = values.where(kind < 0.5, dampness.sigmoid())
    values = values.where(kind < 0.6, speed.where(draw.chance(0.6), (speed / 2).pow(3).tanh()))
    values = values.where(kind < 0.73, sunshine(draw, calendar))
    return values.where(kind < 0.96, showers.clamp(min=0).square() * (0.6 * draw.white()).exp())


def pollution(draw: Draws) -> Tensor:
    """A stock that builds up in calm air, and that wind blows away."""
    calendar = Calendar(draw)
    afternoon = warmth_of_day(draw, calendar)
    flow = draw.smooth(draw.hour * draw.log_uniform(6, 25)) + draw.uniform(0, 0.35) * afternoon
    flow += draw.uniform(0.1, 0.4) * draw.autoregression(draw.hour * draw.log_uniform(1, 5))
    gale = (draw.uniform(3, 12) * (flow - draw.uniform(0.6, 1.6))).sigmoid()
    calm = draw.log_uniform(0.015, 0.12) * (draw.uniform(0.2, 0.7) * flow).exp()
    fronts = draw.spells(draw.sometimes(0.75, 0.1, 0.45) / draw.day, draw.hour * draw.log_uniform(3, 12))
    clearing = gale * draw.sometimes(0.6, 0.1, 1) + fronts * draw.log_uniform(0.15, 0.8)
    clearing = clearing * (0.6 * draw.autoregression(6 * draw.hour)).exp()
    removal = ((calm + clearing) / draw.hour).clamp(max=3)

    log_emission = draw.uniform(0.15, 0.45) * draw.autoregression(draw.day * draw.log_uniform(0.7, 8))
    log_emission += draw.uniform(0.3, 0.8) * draw.autoregression(draw.hour * draw.log_uniform(1, 12))
    log_emission += draw.sometimes(0.6, 0.1, 1) * calendar.routine()
    # stock[t] = stock[t - 1] * exp(-removal[t]) + emission[t], solved in logarithms.
    removed = removal.cumsum(1)
    log_emission[:, :1] -= removal.mean(1, keepdim=True).clamp(max=1).log()
    log_stock = (log_emission + removed).logcumsumexp(1) - removed

    mixing = afternoon * draw.sign(0.3) + 0.5 * random_shape(draw, calendar.time_of_day, draw.day, draw.uniform(1, 2))
    log_stock += draw.log_uniform(0.02, 0.5) * mixing * (0.4 * draw.smooth(draw.day)).exp()
    log_stock += draw.log_uniform(0.06, 0.28) * draw.smooth(draw.hour * draw.log_uniform(1, 5), draw.shocks(0.4))
    stock = log_stock.exp() / draw.over_history(log_stock.exp())
    storms = draw.events(draw.sometimes(0.25, 0.02, 0.1) / draw.day) * draw.log_uniform(0.5, 8, draw.length)
    storm_age = draw.age / (draw.hour * draw.log_uniform(1, 8))
    stock += draw.aftermath(storms, storm_age * (1 - storm_age).exp())
    reading = (
        stock + draw.sometimes(0.4, 0.02, 0.4) + draw.log_uniform(0.015, 0.11) * draw.shocks() * stock.abs() ** 0.3
    )
    return (reading * draw.log_uniform(8, 150)).round().clamp(min=1)


def energy(draw: Draws) -> Tensor:
    """A load that rises with work, cold and heat, or the price of meeting it."""
    calendar = Calendar(draw)
    degrees = temperature(draw, calendar)
    inertia = (-draw.age / (draw.hour * draw.log_uniform(2, 30))).exp()
    indoors = degrees[:, :1] + draw.aftermath(degrees - degrees[:, :1], inertia / inertia.sum(1, keepdim=True))
    felt = degrees.lerp(indoors, draw.uniform(0.2, 0.8))
    heating = draw.sometimes(0.8, 0.006, 0.06) * F.softplus(draw.uniform(10, 17) - felt, 0.4)
    cooling = draw.sometimes(0.75, 0.012, 0.1) * F.softplus(felt - draw.uniform(17, 24), 0.4)

    working = 1 - draw.log_uniform(0.05, 0.6) * calendar.week() - draw.sometimes(0.5, 0.05, 0.6) * calendar.vacations()
    work = draw.log_uniform(0.2, 1.3) * calendar.routine() * working.clamp(min=0)
    load = (1 + work) * (1 + heating + cooling) * (1 - draw.sometimes(0.6, 0.01, 0.1) * calendar.week())

    unsteady = draw.log_uniform(draw.by_pace(0.005, 0.01, 0.02), 0.15)
    log_noise = draw.long_memory(draw.uniform(0.6, 1.2), draw.shocks()) + draw.log_uniform(0.02, 0.7) * draw.shocks()
    habits = draw.seasonal_memory(draw.short, draw.uniform(0.6, 0.97), draw.hour * draw.log_uniform(1, 6))
    log_noise += draw.log_uniform(0.2, 1) * habits + draw.sometimes(0.7, 0.3, 2) * calendar.year(draw.uniform(0.8, 2))
    log_noise += (draw.events(draw.sometimes(0.25, 0.3, 3) / draw.span) * draw.white()).cumsum(1) * 2.5
    load = load * (unsteady * log_noise).exp()
    load = load / draw.over_history(load) - draw.sometimes(0.2, 0.05, 1.5) * sunshine(draw, calendar) * draw.within_day
    return torch.where(draw.chance(0.35) & draw.within_week, price(draw, calendar, load), load)


def price(draw: Draws, calendar: Calendar, load: Tensor) -> Tensor:
    """A supply curve, steep at both ends, at the load that wind leaves. It is set a day at a time."""
    residual = draw.standardised(load) - draw.log_uniform(0.3, 1.5) * (wind(draw, calendar, 0.2) - 1)
    residual += draw.log_uniform(0.05, 0.4) * calendar.each_day(draw.autoregression(draw.log_uniform(0.5, 5)))
    residual += draw.log_uniform(0.05, 0.3) * draw.autoregression(draw.hour * draw.log_uniform(1, 5), draw.shocks())
    scarcity = draw.sometimes(0.8, 0.3, 4) * F.softplus(residual - draw.uniform(0.8, 2), 3).square()
    glut = draw.sometimes(0.6, 0.3, 2) * F.softplus(-residual - draw.uniform(1, 2.2), 3) ** 1.5
    fuel = (draw.log_uniform(0.05, 0.3) * draw.autoregression(draw.day * draw.log_uniform(2, 40))).exp()
    return fuel * (1 + draw.log_uniform(0.04, 0.3) * (residual + scarcity - glut))
