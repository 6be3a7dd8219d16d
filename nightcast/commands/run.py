"""nightcast run"""

import argparse
from typing import Any

from nightcast.commands._run_flags import FLAGS, add_run_flags, given_settings


def add_parser(subparsers: Any) -> None:
    summary = "backtest, train and combine many models, then forecast and report"
    parser = subparsers.add_parser("run", help=summary, description=summary)
    add_run_flags(parser, FLAGS)
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.services import prefect_server

    settings = given_settings(options)
    config = load_config(options.source, **settings)
    with prefect_server() as wait:
        from nightcast.flows.train import train, warm_up

        warm_up(config)
        wait()
        folder = train(options.source, settings)

    from nightcast.tasks.forecaster import Forecaster
    from nightcast.tasks.report.verdict import leaderboard_text

    print(leaderboard_text(Forecaster.load(folder)))
    print(f"\nForecast  {folder / 'forecast.parquet'}\nReport    {folder / 'report.html'}")
