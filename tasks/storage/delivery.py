"""Hands a forecast on: to a file, an s3:// address or a database."""

import tempfile
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import NightcastError, TransientError
from nightcast.data_contracts.locations import S3, is_address, is_database
from nightcast.tasks.stage import stage
from nightcast.tasks.storage import buckets, databases
from nightcast.tasks.storage.tables import check_destination, check_suffix, write_table


def _of_totals(place: str) -> str:
    stem, _, suffix = place.rpartition(".")
    return f"{stem}_totals.{suffix}"


def check(place: str, inputs: Iterable[str], has_totals: bool = False) -> None:
    """Before any work is done for it, refuse a place that cannot be written, or that is read as data."""
    if is_database(place):
        return
    check_suffix(Path(place))
    inputs = list(inputs)
    for one in (place, _of_totals(place)) if has_totals else (place,):
        if not one.startswith(S3):
            check_destination(Path(one), [given for given in inputs if not is_address(given)])
        for given in inputs if one.startswith(S3) else ():
            if fnmatch(one, given) or one.startswith(f"{given.rstrip('/')}/"):
                raise NightcastError(
                    f"Writing {one} would overwrite or add to the data in {given}; give another place."
                )


@stage(retry_on=(TransientError,))
def deliver(place: str, table: str, forecast: pl.LazyFrame, totals: pl.LazyFrame | None = None) -> None:
    """`table` is its name in a database. Totals go beside it, under a name that ends in _totals."""
    if is_database(place):
        databases.replace_tables(place, {table: forecast} | ({} if totals is None else {f"{table}_totals": totals}))
        return
    for one, rows in ((_of_totals(place), totals), (place, forecast)):
        if rows is not None and one.startswith(S3):
            with tempfile.TemporaryDirectory() as folder:
                write_table(rows, file := Path(folder, Path(one).name))
                buckets.upload(file, one)
        elif rows is not None:
            write_table(rows, Path(one))
