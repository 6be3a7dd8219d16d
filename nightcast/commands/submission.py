"""nightcast submission"""

import argparse
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    summary = "write a Kaggle Web Traffic submission from a run's forecast"
    parser = subparsers.add_parser("submission", help=summary, description=summary)
    parser.add_argument("forecast", metavar="DIR", help="a run's folder, or a forecast's Parquet file")
    parser.add_argument("key", metavar="KEY", help="the contest's key file, with the columns Page and Id")
    parser.add_argument("--out", metavar="FILE", default="submission.csv", help="default: submission.csv")
    parser.add_argument("--unknown-as-zero", action="store_true", help="give 0 to pages that were not forecast")
    parser.set_defaults(handler=run)


def run(options: argparse.Namespace) -> None:
    from nightcast.tasks.submission import write_submission

    forecast, key, out = (Path(path).expanduser() for path in (options.forecast, options.key, options.out))
    print(f"Wrote {write_submission(forecast, key, out, options.unknown_as_zero):,} rows to {out}")
