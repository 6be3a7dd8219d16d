"""A small MLP learns the miss too, and how far to stretch each side of the distribution. It errs unlike the trees."""

import copy
import time
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional as F

from nightcast.data_contracts.forecast import LEVELS, ODD_DECILES
from nightcast.models.arrays import row_mean, spread_rows
from nightcast.models.corrections.examples import Rows
from nightcast.models.networks.members import Dense
from nightcast.models.pretrained.loss import pinball
from nightcast.models.randomness import seeded
from nightcast.models.training.optimizers import AdamW
from nightcast.models.training.trainer import rate_factor

MEMBERS, WIDTH, BATCH = 4, 48, 256
LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.3
MIN_STEPS, MAX_EPOCHS = 50, 8
TRUSTS = (0.15, 0.3, 0.5, 0.7, 0.85, 1.0)  # A few held-out windows never silence it wholly.
ROWS_AT_ONCE = 4096


class Mlp(nn.Module):
    centre: Tensor
    scale: Tensor
    trust: Tensor  # The share of its correction that the held-out windows chose.

    def __init__(self, features: int) -> None:
        super().__init__()
        self.first, self.second = Dense(MEMBERS, features, WIDTH), Dense(MEMBERS, WIDTH, WIDTH)
        self.last = Dense(MEMBERS, WIDTH, 3, zero=True)
        for name, size in {"centre": features, "scale": features, "trust": 1}.items():
            self.register_buffer(name, torch.ones(size))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = F.silu(self.first(inputs))
        return self.last(hidden + F.silu(self.second(hidden)))

    def inputs(self, table: np.ndarray) -> Tensor:
        """No value, however far from those of training, counts for more than about ten deviations."""
        return ((torch.from_numpy(table) - self.centre) / self.scale).asinh_().nan_to_num_().clamp_(-3, 3)

    @torch.no_grad()
    def corrections(self, table: np.ndarray) -> np.ndarray:
        parts = [self(part).mean(0) for part in self.inputs(table).split(ROWS_AT_ONCE)]
        return (self.trust * torch.cat(parts)).numpy()

    @classmethod
    def first_fit(cls, training: Rows, held_out: Rows, steps: int, seed: int, deadline: float) -> Self:
        with seeded(seed):
            mlp = cls(training.table.shape[1])
        sample = training.table[spread_rows(len(training.table), 5000)]
        low, centre, high = torch.from_numpy(sample).nanquantile(torch.tensor([0.1, 0.5, 0.9]), 0).nan_to_num()
        deviation = torch.from_numpy(np.sqrt(row_mean(np.square(sample - centre.numpy()).T)))
        scale = torch.where(high > low, (high - low) / 2, deviation)
        mlp.centre, mlp.scale = centre.clone(), scale.where(scale > 0, torch.inf)
        mlp._learn(training, steps, seed, deadline)
        found, misses, offsets = map(
            torch.from_numpy, (mlp.corrections(held_out.table), held_out.misses, held_out.offsets)
        )
        mlp.trust.fill_(min(TRUSTS, key=lambda trust: float(_loss(trust * found, misses, offsets))))
        return mlp

    def continued(self, rows: Rows, steps: int, seed: int, deadline: float) -> Self:
        mlp = copy.deepcopy(self)
        mlp._learn(rows, steps, seed, deadline)
        return mlp

    def _learn(self, rows: Rows, steps: int, seed: int, deadline: float) -> None:
        inputs, misses, offsets = self.inputs(rows.table), torch.from_numpy(rows.misses), torch.from_numpy(rows.offsets)
        steps, random = min(steps, max(MAX_EPOCHS * len(misses) // BATCH, MIN_STEPS)), np.random.default_rng(seed)
        optimizer = AdamW(self.parameters(), WEIGHT_DECAY)
        for step in range(steps):
            if time.monotonic() > deadline:
                break
            rate = LEARNING_RATE * rate_factor("one_cycle", step / steps)
            batch = torch.from_numpy(random.integers(len(misses), size=(MEMBERS, BATCH)))
            optimizer.step(_loss(self(F.embedding(batch, inputs)), misses[batch], offsets[batch]), rate)

    def save(self, path: Path) -> None:
        save_file(self.state_dict(), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        weights = load_file(path)
        mlp = cls(len(weights["centre"]))
        mlp.load_state_dict(weights)
        return mlp


def _loss(corrections: Tensor, misses: Tensor, offsets: Tensor) -> Tensor:
    shift, below, above = corrections.split(1, -1)
    quantiles = shift + offsets * torch.where(offsets < 0, below, above).exp()
    return pinball(misses[..., None] - quantiles, list(LEVELS)[ODD_DECILES]).mean()
