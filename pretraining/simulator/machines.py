"""The load on computers: idle or busy for long spells, with scheduled jobs and sudden ones."""

import torch
from torch import Tensor

from pretraining.simulator.draws import Draws
from pretraining.simulator.seasons import Calendar


def machines(draw: Draws) -> Tensor:
    changes = draw.events(draw.sometimes(0.6, 0.3, 10) / draw.span)
    base = (draw.log_uniform(0.1, 1.5) * draw.held(changes, draw.white())).exp()
    jitter = draw.shocks(0.95) + draw.log_uniform(0.1, 2) * draw.long_memory(draw.uniform(0.3, 0.9))
    load = base * (draw.log_uniform(0.01, 0.3) * jitter).exp()
    load += draw.sometimes(0.4, 0.1, 5) * Calendar(draw).routine() * (0.3 * draw.autoregression(draw.hour * 3)).exp()

    for period in (draw.day.round(), draw.log_uniform(2, 50).round()):
        running = (draw.time + (draw.uniform() * period).floor()) % period < draw.log_uniform(0.5, 1 + period / 10)
        load += draw.sometimes(0.35, 0.05, 15) * running * (draw.log_uniform(0.03, 0.5) * draw.white()).exp()
    jobs = draw.spells(draw.log_uniform(0.001, 0.05), draw.log_uniform(0.5, 30))
    load += draw.sometimes(0.7, 0.3, 40) * jobs * (draw.log_uniform(0.05, 1) * draw.autoregression(draw.hour)).exp()
    return load.minimum(torch.where(draw.chance(0.3), draw.log_uniform(2, 30), torch.inf))
