"""Simulated series packed into batches of one shape, so that the network is compiled once."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from nightcast.models.pretrained.inputs import MAX_STEPS, PATCH, prepare
from nightcast.models.pretrained.loss import targets
from nightcast.models.pretrained.transformer import visibility
from pretraining.simulator.mixture import simulate

ROW = MAX_STEPS // PATCH  # Patches in a row. Short series share a row, and cannot attend to one another.


class Window(NamedTuple):
    past: int
    ahead: int
    rows: int  # In a batch of size 1.


WINDOWS = (Window(96, 32, 4), Window(192, 64, 7), Window(416, 96, 12), Window(960, 64, 36), Window(768, 256, 5))


class Batch(NamedTuple):
    tokens: Tensor  # [rows, ROW, features]
    visible: Tensor  # [rows, ROW, ROW]
    # The rest have a row for each future patch.
    guesses: Tensor
    unit: Tensor
    values: Tensor
    weights: Tensor


def future_patches(size: int, device: torch.device) -> Tensor:
    """Where the future patches lie among all of a batch's."""
    first_step = torch.arange(ROW, device=device) * PATCH
    is_future = [(first_step % (past + ahead) >= past).repeat(size * rows) for past, ahead, rows in WINDOWS]
    return torch.cat(is_future).nonzero()[:, 0]


def packed(past: int, ahead: int, rows: int, device: torch.device) -> Batch:
    per_row = MAX_STEPS // (past + ahead)
    values, lags = simulate(rows * per_row, past, ahead, device)
    inputs = prepare(values[:, :past], lags, ahead)
    wanted = targets(inputs, values[:, past:])
    # There are many more short series in a batch than long ones, so each counts for less.
    weights = wanted.weights * min(1, (past / 448) ** 0.5)

    within_series = visibility(inputs.present, ahead // PATCH).unflatten(0, (rows, per_row))
    same_series = torch.eye(per_row, dtype=torch.bool, device=device)
    visible = within_series[:, :, :, None, :] & same_series[None, :, None, :, None]
    return Batch(
        tokens=inputs.tokens.bfloat16().view(rows, ROW, -1),
        visible=visible.view(rows, ROW, ROW),
        guesses=inputs.guesses.unflatten(1, (-1, PATCH)).flatten(0, 1),
        unit=inputs.unit.repeat_interleave(ahead // PATCH, 0),
        values=wanted.values.view(-1, PATCH),
        weights=weights.view(-1, PATCH),
    )


def fresh(count: int, size: int, device: torch.device) -> list[Batch]:
    """So many new batches, simulated together."""
    windows = [packed(past, ahead, count * size * rows, device) for past, ahead, rows in WINDOWS]
    fields = [torch.cat([part.unflatten(0, (count, -1)) for part in parts], 1) for parts in zip(*windows, strict=True)]
    return [Batch(*(field[index] for field in fields)) for index in range(count)]


def batches(size: int, at_once: int, device: torch.device) -> Iterator[Batch]:
    """Endless batches of 64 x `size` rows. No series is met twice."""
    while True:
        yield from fresh(at_once, size, device)
