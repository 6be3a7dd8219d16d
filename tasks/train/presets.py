"""The models that each preset trains. Their sizes follow the data's size, never its name."""

import logging

from nightcast.data_contracts.settings.training import ModelSpec, Preset
from nightcast.models.pretrained import chronos

BASELINES = ("naive", "seasonal-naive")
MIN_STEPS = 100
# Backtest windows in a fold. Each costs the pretrained model as much as a thousand cost a network.
WINDOWS: dict[Preset, int] = {"fast": 3000, "standard": 3000, "best": 1000}
PRETRAINED_SERIES_PER_SECOND = 5

logger = logging.getLogger(__name__)


def preset_models(preset: Preset, series: int, cells: int, time_limit: float | None) -> tuple[ModelSpec, ...]:
    """`cells` is the number of values to learn from. A small panel has less to teach, and a huge one more."""

    def network(name: str, steps: int, seeds: int = 1, **options: object) -> ModelSpec:
        scaled = round(steps * min(max((cells / 2e6) ** 0.25, 1), 2 if preset == "fast" else 3))
        budget = max(min(scaled, round(steps * (cells / 30_000) ** 0.5)), MIN_STEPS)
        return ModelSpec(name=name, seeds=seeds, options={"steps": budget, **options})

    cheap = [ModelSpec(name=name) for name in (*BASELINES, "median-of-medians", "nlinear-exact")]
    if preset == "fast":
        return (*cheap, network("mixer", 200, members=2), network("mlp", 250, patience=0))
    if preset == "standard":
        return (*cheap, network("mixer", 500), network("mlp", 1000, members=3))
    models = (*cheap, network("mixer", 1000, members=4), network("mlp", 1500, members=4))
    if not chronos.installed():
        logger.warning("The preset 'best' goes without Chronos-2, which needs the extra [pretrained].")
    elif series > PRETRAINED_SERIES_PER_SECOND * (time_limit or 600):
        logger.warning("The preset 'best' goes without Chronos-2: for this many series it needs a higher time limit.")
    else:
        return (*models, ModelSpec(name="chronos-2"))
    return models
