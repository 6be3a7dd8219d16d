"""The one training loop."""

import copy
import logging
import math
import time
from collections import deque
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from nightcast.models.base import History
from nightcast.models.network import Training
from nightcast.models.threads import stop_if_abandoned
from nightcast.models.training.objective import Example, Objective
from nightcast.models.training.optimizers import AdamW, Cocob
from nightcast.models.training.scaling import Scaled

CHECKS = 10
PROGRESS_SECONDS = 20

Weights = dict[str, Tensor]
logger = logging.getLogger(__name__)


def rate_factor(schedule: str, progress: float) -> float:
    match schedule:
        case "one_cycle":
            return min(0.05 + progress / 0.1, 1.0, (1 - progress) / 0.9 + 0.01)
        case "thirds":
            return 0.5 ** int(3 * progress)
        case "tenths":
            return 0.5 ** int(10 * progress)
    return 1.0


def snapshot(module: nn.Module) -> Weights:
    return {name: tensor.detach().clone() for name, tensor in module.state_dict().items()}


@torch.no_grad()
def validation_loss(module: nn.Module, objective: Objective, examples: Sequence[Example]) -> float:
    module.eval()
    totals = [objective.total(module(example.batch), example) for example in examples]
    counts = [example.weight.sum() for example in examples]
    return sum(map(float, totals)) / max(sum(map(float, counts)), 1)  # Only now does it wait for the device.


class Average:
    """A running average of a module's weights, which forgets quickly at first. With decay 0, the module itself."""

    def __init__(self, module: nn.Module, decay: float) -> None:
        self.decay, self.module = decay, copy.deepcopy(module) if decay else module
        self.own, self.source = list(self.module.parameters()), list(module.parameters())
        self.buffers = list(zip(self.module.buffers(), module.buffers(), strict=True))

    @torch.no_grad()
    def update(self, step: int) -> None:
        if self.decay:
            for own, source in zip(self.own, self.source, strict=True):
                own.lerp_(source, 1 - min(self.decay, (1 + step) / (10 + step)))
            for buffer, latest in self.buffers:
                buffer.copy_(latest)


def train(
    module: Scaled,
    options: Training,
    objective: Objective,
    draw: Callable[[], Example],
    held_out: Sequence[Example],
    steps: int,
    time_limit: float | None = None,
    rate: float = 1.0,
) -> tuple[list[Weights], History]:
    """Return the checkpoints to predict with: the last ones, or those at the best check on `held_out`.

    If the steps will not fit the time limit, the schedule is hurried through in its second half.
    """
    weights, started = module.parameters(), time.monotonic()
    optimizer = Cocob(weights) if options.optimizer == "cocob" else AdamW(weights, options.weight_decay)
    average, history = Average(module, options.ema), History()
    earlier: deque[Weights] = deque(maxlen=options.checkpoints - 1)
    best, kept, misses, losses, reported = math.inf, [snapshot(module)], 0, [], started

    for step in range(1, steps + 1):
        spent = (time.monotonic() - started) / time_limit if time_limit is not None else 0.0
        progress = min(max((step - 1) / steps, 2 * spent - 1), 1.0)
        stop_if_abandoned()
        if not module.training:
            module.train()
        loss = objective.of(module, draw())
        learning_rate = rate * options.learning_rate * rate_factor(options.schedule, progress)
        optimizer.step(loss + module.network.penalty, learning_rate, options.clip)
        average.update(step)
        losses.append(loss.detach())
        history.steps = step

        if spent >= 1 or step == steps or step % math.ceil(steps / CHECKS) == 0:
            point = {"step": step, "train": float(torch.stack(losses).nanmean())}
            if not math.isfinite(point["train"]):
                raise FloatingPointError(f"the loss diverged by step {step}; try a lower learning_rate")
            if held_out:
                point["validation"] = validation_loss(average.module, objective, held_out)
            history.curve.append(point)
            losses, misses = [], misses + 1
            if not held_out or point["validation"] <= best:
                best, misses, history.best_step = point.get("validation", best), 0, step
                kept = [*earlier, snapshot(average.module)]
            if step < steps and (spent >= 1 or (held_out and misses >= options.patience)):
                history.stopped = "time limit" if spent >= 1 else "early stop"
                break
        if earlier.maxlen and (steps - step) % options.checkpoint_every == 0:
            earlier.append(snapshot(average.module))
        if time.monotonic() - reported > PROGRESS_SECONDS:
            logger.info("  step %d of %d, loss %.4f", step, steps, loss.item())
            reported = time.monotonic()
    module.network.penalty = 0.0  # Drop the last step's graph.
    return kept, history
