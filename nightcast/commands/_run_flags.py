"""The data argument and the flags of the commands that train."""

import argparse
from collections.abc import Iterable
from typing import Any

from nightcast.commands._source_flags import add_source_flags, source_settings

FLAGS = {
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
    "folds": ("COUNT", "the number of walk-forward folds (default: 2)"),
    "seed": ("NUMBER", "the first random seed"),
    "name": ("NAME", "the name of the run and of its MLflow experiment"),
    "out": ("DIR", "the folder for the results (default: runs/NAME-TIME)"),
}


def add_run_flags(parser: argparse.ArgumentParser, names: Iterable[str], **texts: str) -> None:
    """`texts` replace the help of flags that mean something else to this command."""
    parser.add_argument("source", metavar="DATA", help="a file or folder of data, a YAML config, or a built-in's name")
    for name in names:
        metavar, text = FLAGS[name]
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=texts.get(name, text))
    add_source_flags(parser)


def given_settings(options: argparse.Namespace) -> dict[str, Any]:
    return source_settings(options) | {name: v for name in FLAGS if (v := getattr(options, name, None)) is not None}
