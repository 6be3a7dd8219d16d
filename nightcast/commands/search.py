"""nightcast search"""

import argparse
from typing import Any

from nightcast.commands._run_flags import add_run_flags, given_settings


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"write {text!r} as OPTION=VALUE")
    return name.strip().replace("-", "_"), value


def add_parser(subparsers: Any) -> None:
    summary = "tune a model's options on walk-forward folds; run it again to resume"
    parser = subparsers.add_parser("search", help=summary, description=summary)
    parser.add_argument("--model", metavar="NAME", help="the model to tune (default: the config's only model)")
    parser.add_argument("--trials", type=int, default=20, metavar="COUNT", help="trials to reach (default: 20)")
    pairs: dict[str, Any] = {"type": _pair, "action": "append", "default": []}
    parser.add_argument("--vary", metavar="OPTION=VALUES", help="a range LOW:HIGH or a choice A,B; may repeat", **pairs)
    parser.add_argument("--set", metavar="OPTION=VALUE", help="an option of every trial; may repeat", **pairs)
    parser.add_argument("--split", choices=["walk-forward", "side-by-side"], default="walk-forward")
    add_run_flags(
        parser,
        ["horizon", "metric", "gap", "season", "folds", "time_limit", "seed", "out"],
        time_limit="the time that each trial may train for",
        out="the folder for the study and its results (default: runs/NAME-search)",
    )
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.services import prefect_server
    from nightcast.tasks.search_space import chosen_model

    settings = given_settings(options)
    spec = chosen_model(load_config(options.source, **settings), options.model, dict(options.set))
    settings["models"] = [spec.model_dump()]
    with prefect_server() as wait:
        from nightcast.flows.search import search

        wait()
        folder = search(options.source, settings, options.trials, dict(options.vary), options.split)
    print((folder / "summary.txt").read_text(encoding="utf-8"))
    print(f"Trials  {folder / 'trials.csv'}\nConfig  {folder / 'best.yaml'}")
