"""How often each frequency, each length of history and each family of series is drawn."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from pretraining.simulator import demand, economy, environment, faults, generic, machines
from pretraining.simulator.draws import YEAR, Draws

Family = Callable[[Draws], Tensor]

FAMILIES: dict[str, Family] = {
    "generic": generic.generic,
    "textbook": generic.textbook,
    "economy": economy.economy,
    "page views": demand.page_views,
    "sales": demand.sales,
    "spare parts": demand.spare_parts,
    "visits": demand.visits,
    "weather": environment.weather,
    "pollution": environment.pollution,
    "energy": environment.energy,
    "machines": machines.machines,
}


class Frequency(NamedTuple):
    days: float
    lags: tuple[int, int]
    by_context: tuple[float, float, float, float]  # Its share of the series in each of CONTEXTS.
    families: dict[str, int]  # Their weights.


# The longest history of each class of contexts, and its shortest.
CONTEXTS = {96: 5, 192: 60, 416: 150, 960: 380}

SLOW = {"generic": 35, "textbook": 5, "economy": 60}
MONTHLY = {"generic": 30, "textbook": 8, "economy": 39, "sales": 8, "spare parts": 11, "visits": 2, "energy": 2}
WEEKLY = {
    "generic": 30,
    "textbook": 4,
    "economy": 17,
    "sales": 15,
    "spare parts": 5,
    "visits": 9,
    "energy": 15,
    "page views": 5,
}
DAILY = {
    "generic": 27,
    "textbook": 5,
    "economy": 3,
    "page views": 28,
    "sales": 23,
    "spare parts": 3,
    "visits": 6,
    "energy": 4,
    "weather": 1,
}
HOURLY = {"generic": 32, "textbook": 2, "visits": 13, "weather": 12, "pollution": 17, "energy": 22, "machines": 2}
MINUTES = {"generic": 32, "textbook": 2, "visits": 15, "weather": 18, "pollution": 3, "energy": 15, "machines": 15}
PLAIN = {"generic": 90, "textbook": 10}

FREQUENCIES = {
    "yearly": Frequency(YEAR, (1, 0), (17, 2, 0, 0), SLOW),
    "quarterly": Frequency(YEAR / 4, (4, 0), (14, 6, 1, 0), SLOW),
    "monthly": Frequency(YEAR / 12, (12, 0), (38, 32, 18, 2), MONTHLY),
    "weekly": Frequency(7, (52, 0), (7, 26, 17, 5), WEEKLY),
    "daily": Frequency(1, (7, 364), (15, 19, 38, 37), DAILY),
    "working days": Frequency(7 / 5, (5, 260), (2, 3, 4, 3), {"generic": 50, "economy": 50}),
    "three hours": Frequency(1 / 8, (8, 56), (0, 1, 1, 1), HOURLY),
    "hourly": Frequency(1 / 24, (24, 168), (3, 7, 13, 37), HOURLY),
    "30 minutes": Frequency(1 / 48, (48, 336), (0, 1, 2, 3), HOURLY),
    "15 minutes": Frequency(1 / 96, (96, 672), (0, 0, 2, 4), MINUTES),
    "10 minutes": Frequency(1 / 144, (144, 0), (0, 0, 1, 2), MINUTES),
    "5 minutes": Frequency(1 / 288, (288, 0), (0, 0, 0, 2), MINUTES),
    "no season": Frequency(1, (1, 0), (2, 2, 2, 2), {"generic": 80, "textbook": 8, "machines": 12}),
    "any season": Frequency(1, (0, 0), (2, 3, 3, 3), PLAIN),
}


def simulate(count: int, past: int, ahead: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Values [count, past + ahead], NaN where unobserved, and the lags [count, 2] that the network is told."""
    longest = min(limit for limit in CONTEXTS if limit >= past)
    shares = joint_shares(list(CONTEXTS).index(longest))
    # Each family gets its exact share, so that sizes repeat and the GPU's plans for Fourier transforms are reused.
    chosen = torch.searchsorted(shares.flatten().cumsum(0) / shares.sum(), (torch.arange(count) + 0.5) / count)
    sizes = (chosen // len(FREQUENCIES)).bincount(minlength=len(FAMILIES)).tolist()
    frequency = chosen.to(device) % len(FREQUENCIES)

    history = history_lengths(count, min(CONTEXTS[longest], past), past, device)
    days = torch.tensor([float(entry.days) for entry in FREQUENCIES.values()], device=device)[frequency, None]
    lags = torch.tensor([entry.lags for entry in FREQUENCIES.values()], device=device)[frequency]
    lags = lags.where(lags[:, :1] > 0, any_season(history))

    parts = []
    for family, *batch in zip(
        FAMILIES.values(), days.split(sizes), lags.split(sizes), history.split(sizes), strict=True
    ):
        if len(batch[0]):
            draw = Draws(batch[0], batch[1], batch[2], past, ahead)
            parts.append(faults.recorded(draw, family(draw)))
    order = torch.randperm(count, device=device)
    values = torch.cat(parts)[order]
    return values.where(values.abs() < 1e20, torch.nan), lags[order]


def joint_shares(context: int) -> Tensor:
    """The weight of each [family, frequency]."""
    entries = FREQUENCIES.values()
    families = torch.tensor([[float(entry.families.get(name, 0)) for entry in entries] for name in FAMILIES])
    return families / families.sum(0) * torch.tensor([entry.by_context[context] for entry in entries])


def history_lengths(count: int, shortest: int, past: int, device: torch.device) -> Tensor:
    """Many of the longest contexts are full. A few of any are nearly empty, so that far horizons are met there too."""
    place, rare = torch.rand(2, count, 1, device=device)
    low = torch.where(rare < 0.03, 1, shortest)
    high = 1.35 * past if past > 500 else past
    return (low * (high / low) ** place).round().clamp(max=past)


def any_season(history: Tensor) -> Tensor:
    """Lags of any length that the history can show, such as a shop's opening hours and its week."""
    place, days = torch.rand(2, *history.shape, device=history.device)
    short = (2 * (history.clamp(min=12) / 6) ** place).round()
    return torch.cat([short, short * (2 + 6 * days).floor() * (days > 0.5)], 1).long()
