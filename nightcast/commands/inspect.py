"""nightcast inspect"""

import argparse
from pathlib import Path
from typing import Any

from nightcast.commands._source_flags import add_source_flags, source_settings


def add_parser(subparsers: Any) -> None:
    text = "show what is read from a file, and the contract's verdict"
    parser = subparsers.add_parser("inspect", help=text, description=f"{text.capitalize()}.")
    parser.add_argument("data", metavar="DATA", help="a file, a folder, a YAML config or a built-in config's name")
    parser.add_argument("--to", metavar="FILE", type=Path, help="write series_id, time and y as .csv or .parquet")
    add_source_flags(parser)
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.data_contracts.config import Config, settings_of
    from nightcast.tasks import ingest, validate
    from nightcast.tasks.ingest.export import check_destination, long_table, write_table
    from nightcast.tasks.validate.summary import describe

    config = Config.parse({"horizon": 1} | settings_of(options.data) | source_settings(options))
    if options.to:
        check_destination(options.to, config.data, *ingest.source_files(config))
    reading = ingest.read(config)
    profile = validate.profile_input(reading)
    checks = validate.check("input", profile, config)
    print(describe(reading, profile, checks), flush=True)
    validate.enforce(checks)
    if options.to:
        write_table(long_table(reading.panel), options.to)
        print(f"Wrote {options.to}")
