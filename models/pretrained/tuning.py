"""Fine-tunes the pretrained network's last layers on a panel's own past."""

import copy
import json
import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.base import Fitted, History, Model
from nightcast.models.hardware import device
from nightcast.models.network import require_positive
from nightcast.models.pretrained import forecasting, zero_shot
from nightcast.models.pretrained.encoding import Encoded, decode, encode
from nightcast.models.pretrained.inputs import MAX_AHEAD, MAX_PAST
from nightcast.models.pretrained.loss import Targets, loss, targets
from nightcast.models.pretrained.past_windows import PastWindows, held_out_from, steps_since
from nightcast.models.pretrained.transformer import Transformer
from nightcast.models.pretrained.zero_shot import FittedPretrained, histories, lags_of
from nightcast.models.randomness import repeatable
from nightcast.models.registry import register
from nightcast.models.training.optimizers import AdamW
from nightcast.models.training.trainer import rate_factor

CHECKS, PATIENCE = 6, 3
AVERAGED = 4  # The running average of the weights spans one over this of the steps.
MAX_EPOCHS = 4
MIN_WINDOWS = 20


@dataclass(frozen=True)
class Examples:
    encoded: Encoded
    targets: Targets
    ages: Tensor
    end: int  # Of the panel from which the ages count.

    def __len__(self) -> int:
        return len(self.ages)

    def take(self, rows: Tensor) -> "Examples":
        return Examples(self.encoded.take(rows), self.targets.take(rows), self.ages[rows], self.end)

    def before(self, age: int) -> "Examples":
        """Without any step that is newer than this age."""
        steps = torch.arange(self.targets.weights.shape[1], device=self.ages.device)
        weights = self.targets.weights * (self.ages[:, None] - steps > age)
        return Examples(self.encoded, Targets(self.targets.values, weights), self.ages, self.end).take(self.ages > age)

    def loss(self, network: Transformer) -> Tensor:
        return loss(decode(network, self.encoded), self.targets)


def with_own_last_layers(network: Transformer, blocks: int) -> Transformer:
    """A copy to train, which shares its frozen layers with the original."""
    frozen = len(network.blocks) - blocks
    shared = {id(layer): layer for layer in (network.embedding, *network.blocks[:frozen])}
    tuned = copy.deepcopy(network, shared)
    tuned.frozen_blocks = frozen
    for layer in (*tuned.blocks[frozen:], tuned.head):
        layer.requires_grad_(True)
    return tuned


@register("pretrained-tuned")
@dataclass(frozen=True)
class Tuned(Model):
    @dataclass(frozen=True)
    class Options:
        windows: int = 1500
        steps: int = 80
        batch_size: int = 64
        learning_rate: float = 1e-4
        blocks: int = 0  # How many of the last blocks are trained with the head.

        def __post_init__(self) -> None:
            require_positive(self, "windows", "steps", "batch_size", "learning_rate")
            if not 0 <= self.blocks <= 6:
                raise NightcastError(f"The model option 'blocks' must be from 0 to 6, not {self.blocks}.")

    def examples(self, network: Transformer, panel: Panel, earlier: Examples | None) -> Examples | None:
        """An earlier fit's windows are kept, and joined by those that the data has gained since."""
        grown = steps_since(panel, earlier.end) if earlier else None
        windows = PastWindows.draw(panel, self.goal, self.options.windows, grown)
        horizon = min(self.goal.horizon, MAX_AHEAD)
        parts = [(earlier.encoded, earlier.targets, earlier.ages + (grown or 0))] if earlier else []
        for rows, history in histories(windows.inputs, self.goal.horizon):
            encoded = encode(network, forecasting.visible(history, device()), lags_of(self.goal), horizon)
            truth, ages = (
                torch.from_numpy(part).to(device()) for part in (windows.truth[rows, :horizon], windows.ages[rows])
            )
            parts.append((encoded, targets(encoded.inputs, truth), ages))
        if sum(len(part[2]) for part in parts) < MIN_WINDOWS:
            return None
        encodings, wanted, all_ages = zip(*parts, strict=True)
        joined = Targets(*map(torch.cat, zip(*wanted, strict=True)))
        return Examples(Encoded.concatenate(encodings), joined, torch.cat(all_ages), int(panel.ends.max()))

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        """A first fit holds out the newest windows, to find how long to train. A warm one trains on all of them."""
        deadline, options = time.monotonic() + (np.inf if time_limit is None else time_limit), self.options
        before = warm if isinstance(warm, FittedTuned) else None
        network = with_own_last_layers(before.network if before else zero_shot.shipped(), options.blocks)
        examples = self.examples(network, panel, before.examples if before else None)
        if examples is None:
            return FittedTuned(self, network, History(), None, 0)
        if before:
            history = self.train(network, examples, None, round(before.steps * max(effort, 0.3)), deadline)
            return FittedTuned(self, network, history, examples, before.steps)
        age = held_out_from(examples.ages.cpu().numpy(), self.goal.horizon)
        training, held_out = examples.before(age), examples.take(examples.ages <= age)
        steps = min(options.steps, MAX_EPOCHS * len(training) // options.batch_size)
        history = self.train(network, training, held_out, steps, deadline)
        return FittedTuned(self, network, history, examples, history.best_step)

    def train(
        self, network: Transformer, examples: Examples, held_out: Examples | None, steps: int, deadline: float
    ) -> History:
        """Leaves the network with the running average of its weights at their best check, perhaps the starting one."""
        learner = with_own_last_layers(network, self.options.blocks).train()
        parameters, averages = _trainable(learner), _trainable(network.eval())
        optimizer = AdamW(parameters)
        random, history, losses = np.random.default_rng(self.seed + len(examples)), History(), []
        best, kept, misses = _judge(network, held_out), [weight.detach().clone() for weight in averages], 0
        for step in range(1, steps + 1):
            rate = self.options.learning_rate * rate_factor("one_cycle", step / steps)
            batch = examples.take(torch.from_numpy(random.integers(len(examples), size=self.options.batch_size)))
            with repeatable():
                optimizer.step(batch_loss := batch.loss(learner), rate, clip=1.0)
            for average, weight in zip(averages, parameters, strict=True):
                average.data.lerp_(weight.data, min(AVERAGED / steps, 1))
            losses.append(batch_loss.detach())
            history.steps, late = step, time.monotonic() > deadline
            if late or step == steps or step % math.ceil(steps / CHECKS) == 0:
                found, point = _judge(network, held_out), {"step": step, "train": torch.stack(losses).nanmean().item()}
                history.curve.append(point | ({"validation": found} if held_out else {}))
                losses, misses = [], misses + 1
                if found <= best:
                    best, kept, misses, history.best_step = found, [w.detach().clone() for w in averages], 0, step
                if step < steps and (late or (held_out and misses >= PATIENCE)):
                    history.stopped = "time limit" if late else "early stop"
                    break
        for weight, value in zip(averages, kept, strict=True):
            weight.data = value.half().float()  # As it will be saved.
        return history

    def load(self, folder: Path) -> Fitted:
        network = with_own_last_layers(zero_shot.load(folder / zero_shot.WEIGHTS), self.options.blocks)
        return FittedTuned(self, network, History(), None, json.loads((folder / "network.json").read_text())["steps"])


def _trainable(network: Transformer) -> list[nn.Parameter]:
    return [weight for weight in network.parameters() if weight.requires_grad]


@torch.no_grad()
def _judge(network: Transformer, held_out: Examples | None) -> float:
    return float(held_out.loss(network.eval())) if held_out else 0.0


@dataclass(eq=False)
class FittedTuned(FittedPretrained):
    examples: Examples | None  # For the next fit in this process; they are not saved.
    steps: int  # What the held-out windows chose.

    @property
    def lookback(self) -> int:
        return MAX_PAST

    @property
    def trainable_weights(self) -> int:
        return sum(weight.numel() for weight in _trainable(self.network))

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "network.json").write_text(json.dumps({"steps": self.steps}))
