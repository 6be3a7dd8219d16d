"""Runs a published protocol, with a task for each model fit."""

import logging
from pathlib import Path

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from nightcast.flows.steps import step
from nightcast.tasks import cache
from nightcast.tasks.benchmark import create, run

logger = logging.getLogger(__name__)

fit_and_score = step(run.fit_and_score, "fit-{fit.title}")


@flow(name="benchmark", persist_result=False)
def benchmark(name: str, out: str, full: bool = False, seed: int = 0) -> Path:
    """Reproduce a paper's figures. Finished fits are kept, so a run that was stopped resumes.

    Args:
        name: The benchmark, such as ett-linear.
        out: The folder for results.csv and summary.txt.
        full: Use the paper's own sizes.
        seed: The first random seed.
    """
    chosen, folder = create(name, full, seed), Path(out).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    fits = run.plan_fits(chosen)
    logger.info("%s: %d fits. %s", name, len(fits), chosen.size)
    folders = {fit.key: fit_and_score(chosen, fit) for fit in fits}
    rows = step(run.write_results)(chosen, folders, folder)
    create_markdown_artifact(f"```\n{(folder / 'summary.txt').read_text(encoding='utf-8')}```", name, "The results")
    tracked = step(run.track)(chosen, rows, folders, folder, return_state=True)
    if tracked.is_failed():
        logger.warning("The results are written, but MLflow did not take them: %s", tracked.message)
    cache.prune()
    return folder
