"""Chronos-2 (Ansari et al., 2025), a pretrained model that forecasts without training. It needs the extra."""

import importlib.util
import json
import time
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.forecast import LEVELS, Forecast
from nightcast.data_contracts.panel import Panel
from nightcast.models.arrays import signed_exp, signed_log, spread_rows
from nightcast.models.base import Fitted, History, Model, Probabilistic
from nightcast.models.hardware import device, pretrained_precision
from nightcast.models.network import require_positive
from nightcast.models.registry import register

BATCH = 32


def installed() -> bool:
    return importlib.util.find_spec("chronos") is not None


@cache
def pipeline(checkpoint: str, revision: str | None) -> Any:
    """A saved model names its checkpoint, so the checkpoint gives weights alone: no class, adapter or kernel."""
    from chronos import Chronos2Pipeline
    from chronos.chronos2 import Chronos2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    network = Chronos2Model.from_pretrained(
        checkpoint,
        revision=revision,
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
    prior = 2.0

    @dataclass(frozen=True)
    class Options:
        checkpoint: str = "amazon/chronos-2"  # A name on Hugging Face, or a folder.
        revision: str | None = None  # By default the newest, which a fitted model then keeps to.
        lookback: int = 1024
        covariates: int = 6  # The most that it is given.

        def __post_init__(self) -> None:
            require_positive(self, "lookback")
            require_positive(self, "covariates", or_zero=True)

    def __post_init__(self) -> None:
        if not installed():
            raise NightcastError("chronos-2 needs an extra: in Nightcast's folder, run pip install '.[pretrained]'.")

    def fit(
        self, panel: Panel, warm: Fitted | None = None, effort: float = 1.0, time_limit: float | None = None
    ) -> Fitted:
        """There is nothing to learn. With a time limit, it declines a panel that it could not forecast in time."""
        fitted = FittedChronos(replace(self, options=replace(self.options, revision=self._commit())))
        pipeline(self.options.checkpoint, fitted.model.options.revision)
        if time_limit is not None and len(panel) > BATCH:
            started = time.monotonic()
            fitted.predict(panel.take(spread_rows(len(panel), BATCH)))
            if (needed := (time.monotonic() - started) * len(panel) / BATCH) > 2 * time_limit:
                raise TimeoutError(
                    f"it would need {needed:,.0f} s for {len(panel):,} series, and has {time_limit:,.0f}"
                )
        return fitted

    def _commit(self) -> str | None:
        """Of a checkpoint on Hugging Face. Without it, a saved model would change whenever its publisher's does."""
        from huggingface_hub import hf_hub_download

        if Path(self.options.checkpoint).is_dir():
            return None
        return Path(hf_hub_download(self.options.checkpoint, "config.json", revision=self.options.revision)).parent.name

    def load(self, folder: Path) -> Fitted:
        """One that was saved in format 1 was given no covariates."""
        saved = json.loads((folder / "recipe.json").read_text())["options"]
        return FittedChronos(replace(self, options=replace(self.options, covariates=saved.get("covariates", 0))))


class FittedChronos(Probabilistic):
    def __init__(self, model: Chronos) -> None:
        self.model, self.history = model, History()

    def forecast(self, panel: Panel) -> Forecast:
        """Non-negative series go in as log1p. Those of like length go together, so that little is padding."""
        options, horizon = self.model.options, self.model.goal.horizon
        quantiles, order = Forecast.empty(len(panel), horizon).quantiles, np.argsort(panel.lengths, kind="stable")
        for first in range(0, len(panel), BATCH):
            rows = order[first : first + BATCH]
            width = int(np.clip(panel.lengths[rows].max(), 1, options.lookback))
            values = panel.window(rows, panel.ends[rows] - width, width)
            logged = ~(values < 0).any(axis=1, keepdims=True)
            inputs = self.inputs(panel.take(rows), np.where(logged, signed_log(values), values))
            with pretrained_precision():
                found, _ = pipeline(options.checkpoint, options.revision).predict_quantiles(
                    inputs, horizon, list(LEVELS)
                )
            values = np.sort(torch.cat(found).float().nan_to_num().permute(2, 0, 1).numpy(), axis=0)
            quantiles[:, rows] = np.where(logged, signed_exp(values), values)
        return Forecast.of_quantiles(quantiles)

    def inputs(self, panel: Panel, targets: np.ndarray) -> list[dict[str, Any]]:
        """Each covariate costs as much as a series, so only a few are given, and first those known ahead."""
        width, horizon = targets.shape[1], self.model.goal.horizon
        names = [*panel.future, *panel.past][: self.model.options.covariates]
        values = {name: panel.window(slice(None), panel.ends - width, width + horizon, name) for name in names}
        return [
            {
                "target": target,
                "past_covariates": {name: values[name][row, :width] for name in names},
                "future_covariates": {name: values[name][row, width:] for name in names if name in panel.future},
            }
            for row, target in enumerate(targets)
        ]
