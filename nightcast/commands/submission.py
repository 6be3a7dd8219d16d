from pathlib import Path

import click

from nightcast.tasks.datasets.submission import write_submission


@click.command()
@click.argument("forecast", metavar="DIR", type=Path)
@click.argument("key", type=Path)
@click.option("--out", metavar="FILE", type=Path, default="submission.csv", help="Default: submission.csv.")
@click.option("--unknown-as-zero", is_flag=True, help="Give 0 to pages that were not forecast.")
def command(forecast: Path, key: Path, out: Path, unknown_as_zero: bool) -> None:
    """DIR is a run's folder, or a forecast's Parquet file. KEY is the contest's file with the columns Page and Id."""
    rows = write_submission(forecast.expanduser(), key.expanduser(), out.expanduser(), unknown_as_zero)
    print(f"Wrote {rows:,} rows to {out}")
