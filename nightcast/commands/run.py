"""nightcast run"""

import argparse
from typing import Any

from nightcast.commands._source_flags import add_source_flags, source_settings

_FLAGS = {
    "horizon": ("STEPS", "how many steps to forecast"),
    "metric": ("NAME", "the error to minimise: smape, mase, mae or rmse (default: chosen from the data)"),
    "preset": ("NAME", "how hard to try: fast, standard (default) or best"),
    "models": ("A,B", "train these models in place of the preset's"),
    "time_limit": ("SECONDS", "the time that training may take in all"),
    "quantiles": ("A,B", "the quantiles to forecast (default: 0.1,0.9)"),
    "thresholds": ("A,B", "also give the chance of a value above each of these"),
    "gap": ("STEPS", "steps between the end of the data and the first one forecast"),
    "season": ("STEPS", "the length of the main cycle (default: from the frequency)"),
    "neighbours": ("COUNT", "how many similar series inform each one (default: chosen from the data)"),
    "seed": ("NUMBER", "the first random seed"),
    "name": ("NAME", "the name of the run and of its MLflow experiment"),
    "out": ("DIR", "the folder for the results (default: runs/NAME-TIME)"),
}


def add_parser(subparsers: Any) -> None:
    summary = "backtest, train and combine many models, then forecast and report"
    parser = subparsers.add_parser("run", help=summary, description=summary)
    parser.add_argument("source", metavar="DATA", help="a file or folder of data, a YAML config, or a built-in's name")
    for name, (metavar, text) in _FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    add_source_flags(parser)
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.services import prefect_server

    settings = source_settings(options) | {key: v for key in _FLAGS if (v := getattr(options, key)) is not None}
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
