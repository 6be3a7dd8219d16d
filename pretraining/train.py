"""Train the network on simulated series: python -m pretraining.train OUT.safetensors"""

import argparse
import copy
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from nightcast.models.pretrained.loss import Targets, loss
from nightcast.models.pretrained.transformer import Block, Embedding, Head, Transformer, load, rotary_angles, save
from pretraining.batches import ROW, Batch, batches, future_patches
from pretraining.muon import Muon

WARM_UP = 60
DECAY_SHARE = 0.7  # The rate falls in a straight line over this last share of the steps.
AVERAGED_SHARE = 0.06  # The weights that are kept are a moving average over about this share of the steps.
MAX_GRADIENT = 0.15


@dataclass(frozen=True)
class Recipe:
    steps: int = 16_750
    size: int = 16  # A batch has 64 times as many rows, of 1,024 steps each.
    rate: float = 0.004  # Muon's, for the blocks. AdamW trains the rest at a sixth of it.
    at_once: int = 150  # Batches that are simulated together. So many take 26 GB.
    seed: int = 0

    def rate_at(self, step: int) -> float:
        return self.rate * min((step + 1) / WARM_UP, 1, (1 - step / self.steps) / DECAY_SHARE + 0.01)


def head_loss(head: Head, hidden: Tensor, batch: Batch, future: Tensor) -> Tensor:
    """Each future patch goes through the head as a series of its own."""
    hidden, tokens = (part.flatten(0, 1)[future, None] for part in (hidden, batch.tokens))
    return loss(head(hidden, tokens, batch.guesses, batch.unit), Targets(batch.values, batch.weights))


@cache
def compiled(function: Callable[..., Any], device: torch.device) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False) if device.type == "cuda" else function


def batch_loss(network: Transformer, batch: Batch, future: Tensor, angles: Tensor) -> Tensor:
    """The network's own steps, on packed rows. All blocks share one compiled function."""
    device = future.device
    with torch.autocast(device.type, torch.bfloat16):
        hidden = compiled(Embedding.forward, device)(network.embedding, batch.tokens)
        for block in network.blocks:
            hidden = compiled(Block.forward, device)(block, hidden, batch.visible, angles)
        return compiled(head_loss, device)(network.head, hidden, batch, future)


def train(network: Transformer, recipe: Recipe) -> Transformer:
    """Train the network where it lies, and return the moving average of its weights."""
    torch.manual_seed(recipe.seed)
    device = next(network.parameters()).device
    source = batches(recipe.size, recipe.at_once, device)
    future, angles = future_patches(recipe.size, device), rotary_angles(ROW, device)
    muon = Muon(network.blocks.parameters())
    ends = [*network.embedding.parameters(), *network.head.parameters()]
    adam = torch.optim.AdamW(ends, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    average = copy.deepcopy(network)
    current: list[Tensor] = list(network.parameters())
    averaged: list[Tensor] = list(average.parameters())

    losses = []
    for step, batch in zip(range(recipe.steps), source, strict=False):
        value = batch_loss(network, batch, future, angles)
        network.zero_grad()
        value.backward()
        nn.utils.clip_grad_norm_(current, MAX_GRADIENT)
        adam.param_groups[0]["lr"] = recipe.rate_at(step) / 6
        adam.step()
        muon.step(recipe.rate_at(step))
        with torch.no_grad():
            torch._foreach_lerp_(averaged, current, 1 / (1 + min(step, AVERAGED_SHARE * recipe.steps)))
        losses.append(value.detach())
        if len(losses) >= recipe.steps // 4:
            print(f"step {step + 1}: loss {torch.stack(losses).mean():.5f}", flush=True)
            losses.clear()
    return average


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--start", type=Path, help="weights to start from, in place of random ones")
    for field in fields(Recipe):
        parser.add_argument(f"--{field.name.replace('_', '-')}", type=type(field.default), default=field.default)
    options = vars(parser.parse_args())
    out, start = options.pop("out"), options.pop("start")
    recipe = Recipe(**options)

    torch.manual_seed(recipe.seed)
    torch.set_float32_matmul_precision("high")
    network = load(start) if start else Transformer()
    save(train(network.to("cuda" if torch.cuda.is_available() else "cpu"), recipe), out)


if __name__ == "__main__":
    main()
