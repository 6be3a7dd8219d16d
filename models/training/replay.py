"""Trains on each batch's summary several times. Gathering and summarising windows costs more than a step does."""

from collections import deque
from collections.abc import Callable

import numpy as np

from nightcast.models.network import Batch
from nightcast.models.training.objective import Example
from nightcast.models.training.scaling import Scaled, Summary

MAX_BYTES = 1 << 27


def summarised(module: Scaled, example: Example[Batch]) -> Example[Summary]:
    summary, weight = module.summarise(example.batch), example.weight
    if summary.frame and module.network.options.scaled_loss and not module.network.options.loss:
        return Example(Summary(None, summary.parts), module.encode(example.target, weight, summary.frame), weight, None)
    return Example(summary, example.target, weight, example.scale)


class Replay:
    """Of every `passes` draws, one is new, and the others come from the latest ones that fit in memory."""

    def __init__(self, module: Scaled, draw: Callable[[], Example[Batch]], passes: int, seed: int) -> None:
        self.module, self.draw, self.passes = module, draw, passes
        self.kept: deque[Example[Summary]] = deque()
        self.drawn, self.random = 0, np.random.default_rng(seed)

    def __call__(self) -> Example[Summary]:
        self.drawn += 1
        if self.drawn % self.passes and self.drawn > 4 * self.passes:
            return self.kept[self.random.integers(len(self.kept))]
        new = summarised(self.module, self.draw())
        self.kept.append(new)
        if (len(self.kept) - 1) * sum(part.nbytes for part in new.batch.parts) > MAX_BYTES:
            self.kept.popleft()
        return new
