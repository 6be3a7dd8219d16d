"""A made-up calendar for each series, and shapes that repeat by the day, the week, the month and the year."""

import math

import torch
from torch import Tensor

from pretraining.simulator.draws import YEAR, Draws, Number

POINTS = 512  # In the table of one cycle.


def random_shape(draw: Draws, phase: Tensor, period: Tensor, smoothness: Tensor) -> Tensor:
    """A periodic shape of unit size at `phase`, in cycles. Its harmonics fade as the power `smoothness`."""
    harmonic = torch.arange(41, device=draw.device)[None]
    size = harmonic.clamp(min=1) ** -smoothness * ((harmonic > 0) & (harmonic <= (period / 2).clamp(min=1)))
    table = torch.fft.irfft(torch.complex(draw.normal(41), draw.normal(41)) * size, POINTS)
    skew = draw.sometimes(0.4, 0.2, 1.2) * draw.sign() + 1e-3
    table = (skew * table / table.std(1, keepdim=True)).expm1() / skew
    table = (table - table.mean(1, keepdim=True)) / table.std(1, keepdim=True)
    return table.gather(1, (phase % 1 * POINTS).long().clamp(0, POINTS - 1))


def offset(phase: Tensor, place: Number) -> Tensor:
    """How far `phase` is past `place`, from minus half a cycle to plus half."""
    return (phase - place + 0.5) % 1 - 0.5


def peak(phase: Tensor, place: Number, rise: Number, fall: Number) -> Tensor:
    """1 at `place`, and fading on either side over so much of a cycle."""
    past = offset(phase, place)
    return torch.where(past < 0, past / rise, -past / fall).exp()


def plateau(phase: Tensor, middle: Number, half_width: Number, edge: Number) -> Tensor:
    return ((half_width - offset(phase, middle).abs()) / edge).sigmoid()


class Calendar:
    """Each series starts on a random date. A shape that is shorter than a series' step is flat for it."""

    def __init__(self, draw: Draws) -> None:
        self.draw = draw
        # Many forecasts are made at midnight.
        first_day = (
            draw.uniform(2000, 12000).floor() + draw.chance(0.6) * (draw.uniform() * draw.day).floor() / draw.day
        )
        clock = first_day.double() + (draw.time.double() + 0.01) * draw.days
        date = clock.floor()
        self.time_of_day = (clock - date).float()
        self.weekday = (date % 7).long()
        self.time_of_year = (clock / YEAR % 1).float()
        self.time_of_month = (date * 12 / YEAR % 1).float()
        self.date = date.float()
        self.day_number = (self.date - self.date[:, :1]).minimum(draw.age).long()

        day_of_year = (date % YEAR).long()
        fixed = draw.chance(0.015, 366).gather(1, day_of_year)
        year_end = draw.chance(0.6) & ((day_of_year == 358) | (day_of_year == 359) | (day_of_year == 0))
        self.holiday = (fixed | year_end | self.each_day(draw.events(0.01))) & draw.chance(0.75) & draw.within_week
        self.weekend = (self.weekday >= 5) & draw.within_week
        self.rest_day = self.weekend | self.holiday

    def each_day(self, values: Tensor) -> Tensor:
        """A process taken one step a day, and held through the day."""
        return values.gather(1, self.day_number)

    def by_weekday(self) -> Tensor:
        """A random number for each day of the week."""
        return self.draw.normal(7).gather(1, self.weekday) * self.draw.within_week

    def week(self) -> Tensor:
        """About 1 on days of rest and 0 on others, often with Friday and Sunday in between."""
        draw = self.draw
        friday, sunday = draw.uniform(0, 0.6) * (self.weekday == 4), draw.uniform(-0.6, 0.3) * (self.weekday == 6)
        return (self.rest_day + friday + sunday + draw.log_uniform(0.04, 0.4) * self.by_weekday()) * draw.within_week

    def month(self) -> Tensor:
        """A rise after pay day, or at the turn of the month."""
        draw = self.draw
        width = draw.days / 100
        rise, fall = draw.log_uniform(0.005, 0.1) + width, draw.log_uniform(0.01, 0.3) + width
        return peak(self.time_of_month, draw.uniform(), rise, fall) * (draw.days < 10)

    def year(self, smoothness: Tensor) -> Tensor:
        return random_shape(self.draw, self.time_of_year, self.draw.year, smoothness) * (self.draw.year > 2)

    def summer(self) -> Tensor:
        """From -1 in January to 1 in July."""
        return -torch.cos(2 * math.pi * (self.time_of_year - 0.05)) * (self.draw.year > 2)

    def vacations(self) -> Tensor:
        """About 1 in the summer and year-end breaks, and less in two short ones."""
        draw, phase = self.draw, self.time_of_year
        step = 0.2 / draw.year
        summer = plateau(phase, draw.uniform(0.5, 0.63), draw.uniform(0.03, 0.13), draw.log_uniform(0.004, 0.04) + step)
        total = draw.uniform(0.2, 1.2) * summer
        total += draw.uniform(0, 1.4) * plateau(
            phase, 0.99, draw.uniform(0.01, 0.03), draw.log_uniform(0.002, 0.01) + step
        )
        for _ in range(2):
            total += draw.sometimes(0.5, 0.1, 0.7) * plateau(
                phase, draw.uniform(), draw.uniform(0.005, 0.02), 0.003 + step
            )
        return total * (draw.year > 2)

    def festival(self, place: Number) -> Tensor:
        """A yearly peak of height 1, which builds up for longer than it lasts."""
        draw = self.draw
        rise, step = draw.log_uniform(0.002, 0.06), 0.3 / draw.year
        return peak(self.time_of_year, place, rise + step, rise * draw.log_uniform(0.1, 1) + step) * (draw.year > 2)

    def daylight(self) -> Tensor:
        """The height of the sun: at most about 1, and negative at night."""
        draw = self.draw
        tilt = draw.uniform(0.05, 0.45) * self.summer()
        return (tilt - torch.cos(2 * math.pi * self.time_of_day)).where(draw.within_day, 0.5 + tilt)

    def routine(self) -> Tensor:
        """People's activity: about 0 at night and 1 by day, with rush hours, and a later start on days of rest."""
        draw = self.draw
        clock_change = draw.sometimes(0.15, 1, 1) * draw.sign() * (draw.time > draw.uniform(-1, 0.1) * draw.span)
        phase = self.time_of_day + clock_change / 24
        opening, closing = draw.uniform(5.5, 9.5) / 24, draw.uniform(16.5, 24) / 24
        start = opening + self.rest_day * draw.uniform(0, 2.5) / 24
        activity = plateau(phase, (start + closing) / 2, (closing - start) / 2, draw.log_uniform(0.4, 2.5) / 24)
        for place in (opening + 1.5 / 24, draw.uniform(11, 15) / 24, closing - draw.uniform(1, 4) / 24):
            height = draw.sometimes(0.7, 0.1, 1.5) * (1 - self.rest_day * draw.uniform(0, 1.1))
            activity += height * (-0.5 * (offset(phase, place) * 24 / draw.log_uniform(0.9, 3.5)).square()).exp()
        detail = random_shape(draw, phase, draw.day, draw.uniform(0.5, 2)) * draw.log_uniform(0.02, 0.2)
        weekly_detail = random_shape(draw, (self.weekday + phase) / 7, 7 * draw.day, draw.uniform(0.3, 1.2))
        activity = activity * (detail + draw.sometimes(0.5, 0.01, 0.15) * weekly_detail).exp()
        return activity.clamp(min=0).where(draw.within_day, 0.7)
