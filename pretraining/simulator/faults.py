"""What recording does to a series: rounding, zeros, gaps and a last period that is not yet complete."""

import torch
from torch import Tensor

from pretraining.simulator.draws import Draws


def recorded(draw: Draws, values: Tensor) -> Tensor:
    return with_gaps(draw, with_wrong_values(draw, rounded(draw, values)))


def rounded(draw: Draws, values: Tensor) -> Tensor:
    """To a step from far below the usual change to about its size."""
    change = draw.over_history(values.diff(prepend=values[:, :1]).abs().nan_to_num())
    step = change * draw.log_uniform(0.005, 1.5) + 1e-12
    continuous = (values.nan_to_num() % 1 != 0).any(1, keepdim=True)
    return torch.where(continuous & draw.chance(0.35), (values / step).round() * step, values)


def with_wrong_values(draw: Draws, values: Tensor) -> Tensor:
    not_begun = draw.chance(0.025) & (draw.time < -draw.history * draw.uniform())
    ended = draw.chance(0.01) & (draw.time > -draw.history * draw.uniform(-0.2, 1))
    dropped = draw.events(draw.sometimes(0.03, 0.003, 0.4))
    down = draw.spells(draw.sometimes(0.03, 0.5, 6) / draw.span, draw.log_uniform(1, draw.span / 8))
    values = values * ~(not_begun | ended | dropped | down)

    incomplete = draw.chance(0.006) & (draw.time == -1) | draw.events(draw.sometimes(0.03, 0.002, 0.02))
    values = torch.where(incomplete, values * draw.uniform(0, 0.7), values)
    stuck = draw.spells(draw.sometimes(0.02, 0.5, 4) / draw.span, draw.log_uniform(2, draw.span / 8))
    return draw.held(~stuck & (draw.chance(0.997) | (draw.age == 0)), values)


def with_gaps(draw: Draws, values: Tensor) -> Tensor:
    scattered = draw.events(draw.sometimes(0.12, 0.003, 0.35))
    outage = draw.spells(draw.sometimes(0.1, 0.5, 6) / draw.span, draw.log_uniform(1, draw.span / 8))
    late = draw.chance(0.03) & (draw.time < 0) & (draw.time >= -draw.log_uniform(1, draw.span / 5))
    return values.masked_fill(scattered | outage | late | (draw.time < -draw.history), torch.nan)
