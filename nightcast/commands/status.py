"""nightcast status"""

import argparse
import json
from typing import Any


def add_parser(subparsers: Any) -> None:
    summary = "show the last nights, the champion and live accuracy"
    parser = subparsers.add_parser("status", help=summary, description=summary)
    parser.add_argument("config", metavar="CONFIG.yaml")
    parser.add_argument("--json", action="store_true", help="print JSON; its key `forecast` is the published file")
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.tasks.nightly import status

    config = load_config(options.config)
    print(json.dumps(status.facts(config), indent=1) if options.json else status.text(config))
