"""Searches a model's options, with a task for each trial."""

import logging
from pathlib import Path
from typing import Any

from prefect import flow

from nightcast.data_contracts.config import load_config
from nightcast.data_contracts.errors import NightcastError
from nightcast.flows import steps
from nightcast.tasks import cache
from nightcast.tasks import search as searching

MAX_TRIALS = 10_000

logger = logging.getLogger(__name__)


@flow(name="search", persist_result=False)
def search(
    config: str,
    settings: dict[str, Any] | None = None,
    trials: int = 20,
    vary: dict[str, str] | None = None,
    split: searching.Split = "walk-forward",
) -> Path:
    """Tune one model. Run again with the same settings, it resumes.

    Args:
        config: A built-in config's name, or the path of a YAML config or of data.
        settings: Settings that override the config's, such as {"horizon": 14, "models": ["winner"]}.
        trials: The number of trials to reach, counting those already done.
        vary: The options to vary, such as {"hidden": "16:128", "scaler": "robust,revin"}.
        split: How each trial is scored.
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise NightcastError(f"The number of trials must be from 1 to {MAX_TRIALS:,}, not {trials}.")
    chosen = load_config(config, **settings or {})
    folder = Path(chosen.out or f"runs/{chosen.name}-search").expanduser().resolve()
    data = steps.ingest(chosen)
    steps.validate(chosen, data)
    prepared = searching.prepare(chosen, data, vary or {}, split)
    with searching.open_study(prepared, folder) as study:
        for number in range(len(searching.finished(study)), trials):
            steps.step(searching.run_trial, "trial-{number}")(prepared, study, number)
            tracked = steps.step(searching.track_trial)(prepared, study, number, return_state=True)
            if tracked.is_failed():
                logger.warning("Trial %d is kept, but MLflow did not take it: %s", number, tracked.message)
        steps.step(searching.conclude)(prepared, study, folder)
    cache.prune()
    return folder
