"""Runs a published protocol, with a task for each fit."""

from pathlib import Path

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from nightcast.flows.executor import PrefectExecutor
from nightcast.flows.runs import attended, run_name
from nightcast.tasks.benchmark.catalogue import create
from nightcast.tasks.benchmark.run import run_benchmark
from nightcast.tasks.storage import cache


@flow(name="benchmark", flow_run_name=run_name, persist_result=False)
def benchmark(name: str, out: str, full: bool = False, seed: int = 0) -> str:
    """Reproduce a paper's figures, and return them as a table. A run that was stopped resumes.

    Args:
        name: The benchmark, such as ett-linear.
        out: The folder for results.csv and summary.txt.
        full: Use the paper's own sizes.
        seed: The first random seed.
    """
    with attended():
        summary = run_benchmark(PrefectExecutor(), create(name, full, seed), Path(out).expanduser().resolve())
    create_markdown_artifact(f"```\n{summary}```", name, "The results")
    cache.prune()
    return summary
