"""What people read, buy and use: page views, sales, spare parts and visits."""

import torch
from torch import Tensor

from pretraining.simulator.draws import Draws
from pretraining.simulator.seasons import Calendar, random_shape


def page_views(draw: Draws) -> Tensor:
    """A steady base of readers, with bursts of news on top that fade back to it."""
    calendar = Calendar(draw)
    crawled = draw.chance(0.25)  # Mostly by robots: few, erratic, and blind to the calendar.
    week = calendar.week() * draw.log_uniform(0.03, 0.7) * draw.sign(0.45)
    year = draw.sometimes(0.5, 0.02, 0.3) * calendar.year(draw.uniform(0.8, 2))
    year -= draw.sometimes(0.45, 0.1, 1) * calendar.vacations() * (1 - 0.4 * calendar.weekend)
    week = week * (draw.sometimes(0.5, 0.1, 0.5) * draw.smooth(draw.day * draw.log_uniform(20, 200))).exp()
    log_level = (week + year) * torch.where(crawled, 0.15, 1)

    log_level += draw.log_uniform(0.06, 0.4) * draw.long_memory(draw.uniform(0.45, 0.9), draw.shocks(0.95))
    log_level += draw.sometimes(0.7, 0.05, 0.5) * draw.normal() * draw.time / draw.year.maximum(draw.span / 2)
    shifts = draw.events(draw.sometimes(0.4, 0.3, 2) / draw.year) * draw.white()
    log_level += shifts.cumsum(1) * draw.log_uniform(0.15, 1)
    log_level += draw.sometimes(0.4, 0.03, 0.4) * draw.smooth(draw.day * draw.log_uniform(5, 60))
    busy = draw.volatility(draw.sometimes(0.6, 0.1, 0.4), draw.log_uniform(5, 150))
    jitter = draw.white() * busy * torch.where(crawled, draw.uniform(0.2, 0.65), draw.log_uniform(0.015, 0.12))
    log_level += draw.log_uniform(0.04, 0.3) * draw.autoregression(draw.log_uniform(0.7, 5), busy * draw.shocks(1))
    log_level += jitter + draw.uniform(0, 0.4) * jitter.clamp(0, 2).square()

    birth = -draw.history * draw.uniform(0.03, 1).where(draw.chance(0.12), 1e4)
    attention = news(draw, calendar, (draw.time == birth.ceil()) * draw.sometimes(0.6, 2, 200))
    size = torch.where(crawled, draw.log_uniform(0.5, 60), draw.log_uniform(8, 10_000))
    rate = (
        size
        * (log_level - draw.over_history(log_level)).exp()
        * (1 + attention ** torch.where(crawled, draw.uniform(0.5, 0.9), 1))
    )
    views = draw.counts(rate * torch.where(draw.time < birth, draw.log_uniform(1e-4, 0.1), 1))
    return views.where((draw.time >= birth) | draw.chance(0.4), torch.nan)


def news(draw: Draws, calendar: Calendar, launch: Tensor) -> Tensor:
    """Extra readers, as a multiple of the usual number."""
    topical = draw.volatility(draw.uniform(0, 1.3), draw.day * draw.log_uniform(8, 100))
    sizes = (draw.uniform(1e-4, 1, draw.length) ** -draw.uniform(0.6, 1.2) * draw.log_uniform(0.25, 2)).clamp(max=3e3)
    impulses = draw.events(topical * draw.log_uniform(0.003, 0.1)) * sizes + launch
    tail = (1 + draw.age / draw.log_uniform(0.5, 3)) ** -draw.uniform(0.9, 2)
    bursts = draw.aftermath(impulses, tail) + impulses * draw.sometimes(0.3, 0.2, 2)

    # A release, which is awaited for days or weeks and remembered for months.
    releases = draw.events(draw.sometimes(0.35, 0.4, 2.5) / draw.year) * draw.log_uniform(1, 40, draw.length)
    awaited = (1 + draw.age / (draw.day * draw.log_uniform(0.5, 8))) ** -draw.uniform(1, 2)
    remembered = (1 + draw.age / (draw.day * draw.log_uniform(3, 40))) ** -draw.uniform(1, 2.5)
    bursts += draw.aftermath(releases, remembered) + draw.aftermath(releases.flip(1), awaited).flip(1) * draw.uniform()

    on_air = draw.spells(draw.sometimes(0.2, 0.5, 2.5) / draw.year, draw.day * draw.log_uniform(3, 80))
    episodes = on_air * draw.log_uniform(0.5, 15) * (draw.sometimes(0.6, 0.1, 0.6) * calendar.by_weekday()).exp()
    each_year = (0.4 * draw.smooth(draw.year / 2)).exp()
    anniversary = draw.sometimes(0.2, 0.5, 50) * calendar.festival(draw.uniform()) * each_year
    return bursts.clamp(min=0) + episodes + anniversary


def sales(draw: Draws) -> Tensor:
    """A whole shop's takings or one item's units, with offers, closed days and empty shelves."""
    calendar = Calendar(draw)
    item = draw.chance(0.5)
    log_rate = calendar.week() * draw.log_uniform(0.08, 0.7) * draw.sign(0.6)
    week = random_shape(draw, calendar.weekday / 7, 7 * draw.day, draw.uniform(0.5, 2)) * draw.within_week
    log_rate += draw.sometimes(0.6, 0.04, 0.4) * week
    log_rate += draw.sometimes(0.55, 0.05, 0.6) * calendar.month()
    year = draw.log_uniform(0.02, 0.25) * calendar.year(draw.uniform(0.5, 2))
    year += draw.sometimes(0.55, 0.1, 1) * calendar.festival(0.975)
    year += draw.sometimes(0.3, 0.1, 0.8) * calendar.festival(draw.uniform())
    year -= draw.sometimes(0.3, 0.05, 0.6) * calendar.vacations()
    eve = calendar.holiday.roll(-1, 1) * draw.sometimes(0.6, 0.1, 0.5)
    log_rate += year + eve + offers(draw, calendar)

    unsteady = torch.where(item, 3, 1) * draw.log_uniform(0.02, 0.2)
    log_rate += unsteady * draw.long_memory(draw.uniform(0.35, 0.95))
    log_rate += unsteady * draw.normal() * draw.time / draw.year.maximum(draw.span / 2) / 2
    repriced = draw.events(draw.sometimes(0.4, 0.3, 3) / draw.year.clamp(min=24))
    log_rate += unsteady * 1.5 * draw.held(repriced, draw.white())
    log_rate += draw.shocks() * torch.where(item, draw.log_uniform(0.1, 0.7), draw.log_uniform(0.02, 0.25))

    size = torch.where(item, draw.log_uniform(0.08, 15) * draw.days, draw.log_uniform(30, 30_000))
    units = draw.counts(size * (log_rate - draw.over_history(log_rate)).exp())
    closed = draw.chance(0.3) & calendar.holiday | draw.chance(0.3) & ~item & (
        calendar.holiday | (calendar.weekday == 6)
    )
    rate_of_running_out = draw.sometimes(torch.where(item, 0.6, 0.08), 0.3, 5) / draw.year.clamp(min=50)
    sold_out = draw.spells(rate_of_running_out, draw.day * draw.log_uniform(4, 70))
    return units * ~(closed & draw.within_week | sold_out)


def offers(draw: Draws, calendar: Calendar) -> Tensor:
    """The lift from offers: some every second to fourth week, though the rota slips, and some at any time."""
    slips = (draw.events(draw.sometimes(0.7, 0.03, 0.2)) & (calendar.weekday == 0)).cumsum(1)
    every = 2 + draw.chance(0.25) * draw.uniform(1, 3).floor()
    on_rota = ((calendar.date // 7 + slips) % every == 0) & (calendar.weekday < draw.uniform(4, 7)) & (draw.days < 10)
    rota = draw.sometimes(0.25, 0.15, 0.7) * on_rota * (1 - draw.uniform(0, 0.15) * calendar.weekday * draw.within_week)
    occasional = draw.spells(draw.log_uniform(0.005, 0.1), draw.day * draw.log_uniform(2, 12))
    return rota + draw.sometimes(0.3, 0.15, 1.5) * occasional


def spare_parts(draw: Draws) -> Tensor:
    """Rare, lumpy orders for parts that come into use and, more often, go out of it."""
    elapsed = draw.time / draw.span
    log_rate = (0.9 * draw.normal() - 0.45) * draw.chance(0.8) * elapsed.clamp(max=1)
    log_rate += draw.sometimes(0.7, 0.15, 0.8) * draw.autoregression(draw.log_uniform(1, draw.span))
    log_rate += draw.sometimes(0.15, 0.1, 0.5) * Calendar(draw).year(draw.uniform(0.5, 2))
    in_use = (elapsed > draw.uniform(-1, 0)) | draw.chance(0.75)
    in_use &= (elapsed < draw.uniform(-0.7, 1)) | draw.chance(0.85)
    rate = draw.log_uniform(0.05, 1.5) * (log_rate - draw.over_history(log_rate)).exp()
    orders = draw.counts(rate * in_use)
    extra = draw.counts(orders * draw.sometimes(0.75, 0.1, 2) * (0.7 * draw.white()).exp())
    return (orders + extra) * torch.where(draw.chance(0.1), draw.log_uniform(2, 20).round(), 1)


def visits(draw: Draws) -> Tensor:
    """Traffic, calls or trips, which follow the routine of the day and of the week."""
    calendar = Calendar(draw)
    activity = calendar.routine() ** draw.uniform(0.8, 1.6) + draw.sometimes(0.9, 0.01, 0.5)
    log_level = calendar.week() * draw.log_uniform(0.05, 1.3) * draw.sign(0.25)
    log_level += draw.sometimes(0.7, 0.03, 0.3) * calendar.year(draw.uniform(1, 2.5))
    log_level -= draw.sometimes(0.5, 0.05, 0.6) * calendar.vacations()

    unsteady = draw.log_uniform(0.015, 0.25)
    log_level += unsteady * draw.long_memory(draw.uniform(0.3, 0.9), draw.shocks(0.3))
    log_level += unsteady * draw.log_uniform(0.2, 1.5) * draw.autoregression(draw.hour * draw.log_uniform(1, 12))
    good_days = draw.autoregression(draw.log_uniform(0.3, 5), draw.shocks(0.2))
    log_level += unsteady * draw.sometimes(0.7, 0.3, 1.5) * calendar.each_day(good_days)
    habits = draw.seasonal_memory(draw.short, draw.uniform(0.5, 0.97), draw.hour * draw.log_uniform(0.5, 4))
    log_level += unsteady * draw.sometimes(0.5, 0.2, 1) * habits
    incidents = draw.spells(
        draw.sometimes(0.35, 0.02, 0.3) / draw.day.clamp(min=20), draw.hour * draw.log_uniform(1, 6)
    )
    log_level += incidents * draw.normal()
    rate = activity * log_level.exp()
    return torch.where(draw.chance(0.65), draw.counts(rate * draw.log_uniform(2, 20_000)), rate)
