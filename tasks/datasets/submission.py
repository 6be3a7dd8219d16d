"""Writes a Kaggle Web Traffic submission from a forecast and the contest's key file."""

from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.storage.tables import check_destination, scan, write_table

DATE_LENGTH = len("_2017-09-13")


def _forecasts(path: Path) -> pl.LazyFrame:
    file = path / "forecast.parquet" if path.is_dir() else path
    if not file.is_file() or file.suffix.lower() != ".parquet":
        raise NightcastError(f"There is no forecast in {str(path)!r}; give a run's folder or its forecast.parquet.")
    table = scan(file)
    schema = table.collect_schema()
    if not {"series_id", "time", "forecast"} <= set(schema) or not schema["time"].is_temporal():
        raise NightcastError(f"{file} is not a forecast of dated series; give the forecast.parquet of a run.")
    visits = (pl.col("forecast").fill_null(0).clip(lower_bound=0) + 0.5).floor().cast(pl.Int64)
    return table.select(page=pl.col("series_id").cast(pl.String), day=pl.col("time").dt.date(), Visits=visits)


def _keys(path: Path) -> pl.LazyFrame:
    if not path.is_file() or path.suffix.lower() == ".zip":
        raise NightcastError(f"Cannot read the key file {str(path)!r}; give the unzipped CSV, such as key_2.csv.")
    table = pl.scan_csv(path, infer_schema=False, glob=False)
    if not {"Page", "Id"} <= set(table.collect_schema()):
        raise NightcastError(f"{path} needs the columns Page and Id, as in Kaggle's key_2.csv.")
    day = pl.col("Page").str.tail(DATE_LENGTH).str.to_date("_%Y-%m-%d", strict=False)
    return table.select("Id", page=pl.col("Page").str.head(-DATE_LENGTH), day=day)


def _match(forecasts: pl.LazyFrame, keys: pl.LazyFrame) -> pl.DataFrame:
    """Id, day, the page's number and Visits, in the keys' order. Page names are dropped as each part is read."""
    pages = forecasts.select("page").unique().collect(engine="streaming").with_row_index("number").lazy()
    numbered = forecasts.join(pages, on="page").drop("page").collect(engine="streaming")
    if numbered.select(pl.struct("number", "day").n_unique()).item() < len(numbered):
        raise NightcastError("The forecast has several values for a page and day; a submission needs daily data.")
    wanted = keys.join(pages, on="page", how="left", maintain_order="left").drop("page")
    return wanted.join(numbered.lazy(), on=["number", "day"], how="left", maintain_order="left").collect(
        engine="streaming"
    )


def write_submission(forecast: Path, key: Path, out: Path, unknown_as_zero: bool = False) -> int:
    """Write `Id,Visits` with whole, non-negative visits, and return the number of rows."""
    check_destination(out, [key, forecast / "forecast.parquet" if forecast.is_dir() else forecast])
    try:
        forecasts, keys = _forecasts(forecast), _keys(key)
        table = _match(forecasts, keys)
    except pl.exceptions.PolarsError as error:
        raise NightcastError(f"Cannot read {key} or {forecast}: {str(error).splitlines()[0]}") from None

    malformed, unknown = table["day"].is_null() | table["Id"].is_null(), table["number"].is_null()
    if malformed.any():
        line = malformed.arg_true()[0] + 2  # Lines count from 1, and the first is the header.
        raise NightcastError(f"Line {line:,} of {key} needs an Id, and a Page that ends in _YYYY-MM-DD.")
    if unknown.any() and (unknown.all() or not unknown_as_zero):
        page = keys.slice(unknown.arg_true()[0], 1).collect()["page"][0]
        alternative = "" if unknown.all() else ", or pass --unknown-as-zero"
        raise NightcastError(
            f"{unknown.sum():,} keys name pages that were not forecast, such as {page!r}. Forecast from the data that "
            f"goes with this key file{alternative}."
        )
    if (table["Visits"].is_null() & ~unknown).any():
        first, last = forecasts.select(first=pl.col("day").min(), last=pl.col("day").max()).collect().row(0)
        raise NightcastError(
            f"The keys run from {table['day'].min()!s} to {table['day'].max()!s}, and the forecast, from {first} to "
            f"{last}, lacks some of those days. Set --gap and --horizon to cover them: 2 and 62 for train_2.csv."
        )
    write_table(table.select("Id", pl.col("Visits").fill_null(0)), out)
    return len(table)
