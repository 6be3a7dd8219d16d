"""COCOB-Backprop (Orabona and Tommasi, 2017): an optimiser that bets on gradients and has no learning rate."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


class Cocob(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor], alpha: float = 100.0) -> None:
        super().__init__(parameters, {"alpha": alpha})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                gradient, state = weight.grad, self.state[weight]
                if not state:
                    state.update({name: torch.zeros_like(weight) for name in ("total", "magnitude", "reward", "bet")})
                    state["largest"] = torch.full_like(weight, 1e-8)
                size = gradient.abs()
                largest = state["largest"].clamp_(min=size)
                total, magnitude = state["total"].add_(gradient), state["magnitude"].add_(size)
                reward = state["reward"].addcmul_(gradient, state["bet"], value=-1).clamp_(min=0)
                bet = -total * (reward + largest) / (largest * (magnitude + largest).maximum(group["alpha"] * largest))
                weight.add_(bet - state["bet"])
                state["bet"] = bet
