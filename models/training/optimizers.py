"""The optimisers. None waits for the device, and none is a `torch.optim.Optimizer`, which imports the compiler."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw


class Optimizer(ABC):
    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = list(weights)

    def step(self, loss: Tensor, rate: float, clip: float = 0.0) -> None:
        """`clip` limits the gradient's norm. A gradient that is not finite changes nothing."""
        for weight in self.weights:
            weight.grad = None
        loss.backward()
        norm = nn.utils.clip_grad_norm_(self.weights, clip or math.inf, foreach=True)
        gradients = {index: weight.grad for index, weight in enumerate(self.weights) if weight.grad is not None}
        with torch.no_grad():
            self._update(gradients, rate, ~norm.isfinite())

    @abstractmethod
    def _update(self, gradients: dict[int, Tensor], rate: float, is_void: Tensor) -> None:
        """The gradients are by their weights' places."""


class AdamW(Optimizer):
    def __init__(self, weights: Iterable[Tensor], decay: float = 0.0) -> None:
        super().__init__(weights)
        self.decay, self.steps = decay, [weight.new_zeros(()) for weight in self.weights]
        self.means, self.squares = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))

    def _update(self, gradients: dict[int, Tensor], rate: float, is_void: Tensor) -> None:
        weights, means, squares, steps = (
            [tensors[index] for index in gradients] for tensors in (self.weights, self.means, self.squares, self.steps)
        )
        adamw(
            weights,
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            found_inf=is_void.float(),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=self.decay,
            eps=1e-8,
            maximize=False,
        )


class Cocob(Optimizer):
    """COCOB-Backprop (Orabona and Tommasi, 2017), which bets on gradients and has no learning rate."""

    def __init__(self, weights: Iterable[Tensor], alpha: float = 100.0) -> None:
        super().__init__(weights)
        self.alpha, self.largest = alpha, [torch.full_like(weight, 1e-8) for weight in self.weights]
        self.totals, self.magnitudes, self.rewards, self.bets = (
            [torch.zeros_like(weight) for weight in self.weights] for _ in range(4)
        )

    def _update(self, gradients: dict[int, Tensor], rate: float, is_void: Tensor) -> None:
        for index, gradient in gradients.items():
            size = gradient.masked_fill_(is_void, 0).abs()
            largest = self.largest[index].clamp_(min=size)
            total, magnitude = self.totals[index].add_(gradient), self.magnitudes[index].add_(size)
            reward = self.rewards[index].addcmul_(gradient, self.bets[index], value=-1).clamp_(min=0)
            bet = -total * (reward + largest) / (largest * (magnitude + largest).maximum(self.alpha * largest))
            self.weights[index].add_(bet - self.bets[index])
            self.bets[index] = bet
