"""nightcast nightly"""

import argparse
from datetime import UTC, datetime
from typing import Any


def add_parser(subparsers: Any) -> None:
    summary = "run one night: take in new data, score past forecasts, train and gate a challenger, and publish"
    parser = subparsers.add_parser("nightly", help=summary, description=summary)
    parser.add_argument("config", metavar="CONFIG.yaml")
    parser.add_argument("--as-of", metavar="TIME", help="use only data from before this time (default: now)")
    parser.add_argument("--catch-up", action="store_true", help="first run each night missed since the last, in order")
    parser.add_argument("--accept", action="store_true", help="store data that was refused as looking broken")
    parser.add_argument("--again", action="store_true", help="run even if nothing is new")
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.services import prefect_server
    from nightcast.tasks.nightly import clock
    from nightcast.tasks.nightly.disk import root_of
    from nightcast.tasks.nightly.ledger import Ledger

    config, as_of = load_config(options.config), None if options.as_of is None else clock.parse(options.as_of)
    last, missed = Ledger.load(root_of(config.name)).last, []
    with prefect_server() as wait:
        from nightcast.flows.nightly import nightly
        from nightcast.tasks.nightly.intake import store_of

        if options.catch_up and last:
            grid = store_of(config).version(last.version).grid
            missed = clock.nights_between(grid, last.cutoff, clock.cutoff_of(grid, as_of, datetime.now(UTC)))
        wait()
        for time in (*missed, options.as_of):
            nightly(options.config, time, options.accept, options.again)
    current = root_of(config.name) / "current"
    print(f"Forecast  {current / 'forecast.parquet'}\nReport    {current / 'report.html'}")
