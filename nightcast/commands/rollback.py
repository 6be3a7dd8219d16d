"""nightcast rollback"""

import argparse
import logging
from typing import Any

logger = logging.getLogger(__name__)


def add_parser(subparsers: Any) -> None:
    summary = "restore the previous champion and its forecast"
    parser = subparsers.add_parser("rollback", help=summary, description=summary)
    parser.add_argument("config", metavar="CONFIG.yaml")
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import load_config
    from nightcast.tasks.nightly import registry, release
    from nightcast.tasks.nightly.disk import locked, root_of

    config = load_config(options.config)
    with locked(root_of(config.name)):
        release.check_out(config)
        restored = release.roll_back(config).published
        release.copy_out(config)
        print(
            f"The model of night {restored.champion} is the champion again, and its forecast as of {restored.as_of} is "
            f"published. It will not be challenged for {config.hold_nights} night{'s' * (config.hold_nights > 1)}.",
            flush=True,
        )
        try:
            registry.sync(config)
        except Exception as error:  # MLflow's errors depend on its backend.
            logger.warning("MLflow's aliases have not moved, and will on the next night: %s", str(error)[:300])
