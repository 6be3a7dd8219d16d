"""nightcast predict"""

import argparse
from pathlib import Path
from typing import Any

from nightcast.commands._source_flags import add_source_flags, source_settings


def add_parser(subparsers: Any) -> None:
    summary = "forecast newer data with a finished run's model, without training"
    parser = subparsers.add_parser("predict", help=summary, description=summary)
    parser.add_argument("model", metavar="DIR", help="the folder of a finished run")
    parser.add_argument("source", metavar="DATA", help="the history to forecast from, read as the run's own was")
    parser.add_argument("--out", metavar="FILE", required=True, type=Path, help="the .parquet or .csv file to write")
    parser.add_argument("--daily", action="store_true", help="write each day's mean and its chances instead")
    add_source_flags(parser)
    parser.set_defaults(handler=predict)


def predict(options: argparse.Namespace) -> None:
    from nightcast.tasks.forecaster import Forecaster
    from nightcast.tasks.ingest.export import check_destination, write_table

    check_destination(options.out, options.source)
    forecaster = Forecaster.load(options.model)
    table = (forecaster.predict_days if options.daily else forecaster.predict)(
        options.source, **source_settings(options)
    )
    write_table(table, options.out)
    print(f"Wrote {len(table):,} rows for {table['series_id'].n_unique():,} series to {options.out}")
