"""The command line."""

import argparse
import atexit
import gc
import importlib
import logging
import pkgutil
import sys
from collections.abc import Sequence

from nightcast import commands
from nightcast.data_contracts.errors import NightcastError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="nightcast", description="Forecast many time series, once or every night.")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in pkgutil.iter_modules(commands.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{commands.__name__}.{module.name}").add_parser(subparsers)
    return parser


def show_progress() -> None:
    logger = logging.getLogger("nightcast")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s  %(message)s", "%H:%M:%S"))
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def main(arguments: Sequence[str] | None = None) -> int:
    options = build_parser().parse_args(arguments)
    show_progress()
    gc.set_threshold(100_000)  # Imports make millions of lasting objects, and each collection walks them all.
    try:
        return options.handler(options) or 0
    except (NightcastError, OSError) as error:
        print(f"nightcast: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("nightcast: interrupted. Finished stages are kept, so the same command resumes.", file=sys.stderr)
        return 130
    finally:
        atexit.register(gc.freeze)  # Nor need the interpreter walk them as it exits.
