"""nightcast search"""

import argparse
from typing import Any

from nightcast.commands._source_flags import add_source_flags, source_settings

_FLAGS = {
    "horizon": ("STEPS", "how many steps to forecast"),
    "metric": ("NAME", "the error to minimise: smape, mase, mae or rmse (default: chosen from the data)"),
    "gap": ("STEPS", "steps between the end of the data and the first one scored"),
    "season": ("STEPS", "the length of the main cycle (default: from the frequency)"),
    "folds": ("COUNT", "the walk-forward folds of each trial (default: 2)"),
    "time_limit": ("SECONDS", "the time that each trial may train for"),
    "seed": ("NUMBER", "the first random seed"),
    "out": ("DIR", "the folder for the study and its results (default: runs/NAME-search)"),
}


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as OPTION=VALUE")
    return name.strip().replace("-", "_"), value


def add_parser(subparsers: Any) -> None:
    summary = "tune a model's options on walk-forward folds; run it again to resume"
    parser = subparsers.add_parser("search", help=summary, description=summary)
    parser.add_argument("source", metavar="DATA", help="a file or folder of data, a YAML config, or a built-in's name")
    parser.add_argument("--model", metavar="NAME", help="the model to tune (default: the config's only model)")
    parser.add_argument("--trials", type=int, default=20, metavar="COUNT", help="trials to reach (default: 20)")
    pairs: dict[str, Any] = {"type": _pair, "action": "append", "default": []}
    parser.add_argument("--vary", metavar="OPTION=VALUES", help="a range LOW:HIGH or a choice A,B; may repeat", **pairs)
    parser.add_argument("--set", metavar="OPTION=VALUE", help="an option of every trial; may repeat", **pairs)
    parser.add_argument("--split", choices=["walk-forward", "side-by-side"], default="walk-forward")
    for name, (metavar, text) in _FLAGS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=text)
    add_source_flags(parser)
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.services import prefect_server
    from nightcast.tasks.search_space import chosen_model

    settings = source_settings(options) | {key: v for key in _FLAGS if (v := getattr(options, key)) is not None}
    spec = chosen_model(load_config(options.source, **settings), options.model, dict(options.set))
    settings["models"] = [spec.model_dump()]
    with prefect_server() as wait:
        from nightcast.flows.search import search

        wait()
        folder = search(options.source, settings, options.trials, dict(options.vary), options.split)
    print((folder / "summary.txt").read_text(encoding="utf-8"))
    print(f"Trials  {folder / 'trials.csv'}\nConfig  {folder / 'best.yaml'}")
