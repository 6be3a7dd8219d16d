"""nightcast benchmark"""

import argparse
from typing import Any

from nightcast.tasks.benchmark import BENCHMARKS, create


def add_parser(subparsers: Any) -> None:
    summary = "run a published protocol, and show our figures beside the paper's"
    parser = subparsers.add_parser("benchmark", help=summary, description=summary)
    parser.add_argument("name", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--out", metavar="DIR", help="the folder for results.csv (default: runs/benchmark-NAME)")
    parser.add_argument("--full", action="store_true", help="use the paper's own sizes, most of which need a GPU")
    parser.add_argument("--seed", type=int, default=0, metavar="NUMBER", help="the first random seed")
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.services import prefect_server

    chosen = create(options.name, options.full, options.seed)
    with prefect_server() as wait:
        from nightcast.flows.benchmark import benchmark
        from nightcast.tasks.benchmark.run import plan_fits

        plan_fits(chosen)  # Reads the data while the server starts.
        wait()
        folder = benchmark(chosen.name, options.out or f"runs/benchmark-{chosen.name}", chosen.full, chosen.seed)
    print((folder / "summary.txt").read_text(encoding="utf-8"))
    print(f"Results  {folder / 'results.csv'}")
