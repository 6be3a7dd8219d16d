"""Searches a model's options, with a task for each fit."""

from pathlib import Path

from prefect import flow

from nightcast.data_contracts.settings.config import OF_SEARCH
from nightcast.data_contracts.settings.loading import job_config
from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.parameters import SearchOverrides
from nightcast.flows.runs import attended, run_name
from nightcast.tasks.search.run import run_search
from nightcast.tasks.search.trials import SplitKind
from nightcast.tasks.storage import cache
from nightcast.tasks.validate.data_docs import data_docs_if_broken


@flow(name="search", flow_run_name=run_name, persist_result=False)
def search(
    config: str,
    settings: SearchOverrides | None = None,
    trials: int = 20,
    vary: dict[str, str] | None = None,
    split: SplitKind = "walk-forward",
) -> Path:
    """Tune one model. Run again with the same settings, it resumes.

    Args:
        config: A built-in config's name, or the path of a YAML config or of data.
        settings: Settings that override the config's. `models` must name one.
        trials: The number of trials to reach, counting those already done.
        vary: The options to vary, such as {"hidden": "16:128", "scaler": "robust,revin"}.
        split: How each trial is scored.
    """
    chosen = job_config(config, settings, OF_SEARCH, "a search")
    with attended(), data_docs_if_broken():
        folder = run_search(PrefectExecutor(chosen.dask, chosen.model_names), chosen, trials, vary or {}, split)
    cache.prune()
    return folder
