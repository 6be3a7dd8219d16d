"""Chronos-2 (Ansari et al., 2025), a pretrained model that forecasts without training. It needs the extra."""

import importlib.util
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import signed_exp, signed_log, spread_rows
from nightcast.models.base import Fitted, History, Model
from nightcast.models.hardware import device, mixed_precision
from nightcast.models.network import require_positive
from nightcast.models.registry import register

BATCH = 32


def installed() -> bool:
    return importlib.util.find_spec("chronos") is not None


@cache
def pipeline(checkpoint: str) -> Any:
    """A saved model names its checkpoint, so the checkpoint gives weights alone: no class, adapter or kernel."""
    from chronos import Chronos2Pipeline
    from chronos.chronos2 import Chronos2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    network = Chronos2Model.from_pretrained(
        checkpoint,
        device_map=device().type,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        attn_implementation="sdpa",
    )
    return Chronos2Pipeline(network)


@register("chronos-2")
@dataclass(frozen=True)
class Chronos(Model):
    @dataclass(frozen=True)
    class Options:
        checkpoint: str = "amazon/chronos-2"  # A name on Hugging Face, or a folder.
        lookback: int = 1024

        def __post_init__(self) -> None:
            require_positive(self, "lookback")

    def __post_init__(self) -> None:
        if not installed():
            raise NightcastError("chronos-2 needs an extra: in Nightcast's folder, run pip install '.[pretrained]'.")

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        """There is nothing to learn. With a time limit, it declines a panel that it could not forecast in time."""
        fitted = FittedChronos(self)
        pipeline(self.options.checkpoint)
        if time_limit is not None and len(panel) > BATCH:
            started = time.monotonic()
            fitted.predict(panel.take(spread_rows(len(panel), BATCH)))
            if (needed := (time.monotonic() - started) * len(panel) / BATCH) > 2 * time_limit:
                raise TimeoutError(
                    f"it would need {needed:,.0f} s for {len(panel):,} series, and has {time_limit:,.0f}"
                )
        return fitted

    def load(self, folder: Path) -> Fitted:
        return FittedChronos(self)


class FittedChronos(Fitted):
    def __init__(self, model: Chronos) -> None:
        self.model, self.history = model, History()

    def predict(self, panel: Panel) -> np.ndarray:
        """Non-negative series go in as log1p. Those of like length go together, so that little is padding."""
        options, horizon = self.model.options, self.model.goal.horizon
        forecast, order = np.zeros((len(panel), horizon), dtype=np.float32), np.argsort(panel.lengths, kind="stable")
        for first in range(0, len(panel), BATCH):
            rows = order[first : first + BATCH]
            width = int(np.clip(panel.lengths[rows].max(), 1, options.lookback))
            values = panel.window(rows, panel.ends[rows] - width, width)
            logged = ~(values < 0).any(axis=1, keepdims=True)
            context = torch.from_numpy(np.where(logged, signed_log(values), values))
            with mixed_precision(True):
                medians, _ = pipeline(options.checkpoint).predict_quantiles(context[:, None], horizon, [0.5])
            values = torch.cat(medians)[..., 0].float().nan_to_num().numpy()
            forecast[rows] = np.where(logged, signed_exp(values), values)
        return forecast
