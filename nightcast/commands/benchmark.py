from pathlib import Path

import click

from nightcast.services import prefect_server
from nightcast.tasks.benchmark.catalogue import BENCHMARKS, create


@click.command(help=f"NAME is one of {', '.join(BENCHMARKS)}.")
@click.argument("name")
@click.option("--out", metavar="DIR", help="The folder for results.csv. Default: runs/benchmark-NAME.")
@click.option("--full", is_flag=True, help="Use the paper's own sizes, most of which need a GPU.")
@click.option("--seed", default=0, metavar="NUMBER", help="The first random seed. Default: 0.")
def command(name: str, out: str | None, full: bool, seed: int) -> None:
    create(name, full, seed)  # A mistake shows before any server starts.
    folder = Path(out or f"runs/benchmark-{name}").expanduser().resolve()
    with prefect_server() as wait:
        from nightcast.flows.benchmark import benchmark
        from nightcast.tasks.benchmark.run import RESULTS

        wait()
        print(benchmark(name, str(folder), full, seed))
    print(f"Results  {folder / RESULTS}")
