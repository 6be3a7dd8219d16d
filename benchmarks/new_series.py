"""Hides the whole history of some real series, and scores the forecasts that they get from the others.

    python benchmarks/new_series.py

The rival is the naive forecast that is open to a planner: the mean of the last seasonal-naive values of the series in
the same group. Errors are the mean miss as a share of the mean actual.
"""

import polars as pl
from suite import KEY, with_age
from suite_data import SERIES, trips

import nightcast
from nightcast.tasks.storage.home import data_root


def stores() -> pl.DataFrame:
    kinds = pl.read_csv(data_root() / "retail/rossmann_stores.csv.gz", infer_schema=False)
    return SERIES["rossmann"]().join(kinds, on="Store")


# The rows, the horizon, the season, the static columns with the rival's group first, and the future ones.
CASES = {
    "m5": (SERIES["m5"], 28, 7, ["item_id", "store_id"], ["sell_price", "snap"]),
    "stallion": (SERIES["stallion"], 6, 12, ["sku", "agency"], []),
    "rossmann": (stores, 28, 7, ["StoreType", "Assortment"], ["Open", "Promo"]),
    "trips": (trips, 8, 4, ["Region", "Purpose"], []),
}


def main() -> None:
    for name, (load, horizon, season, static, future) in CASES.items():
        rows = with_age(load().select(*KEY, *static, pl.col("y", *future).cast(pl.Float64)).sort(KEY))
        is_new, is_ahead = pl.col("series_id").rank("dense") % 7 == 3, pl.col("age") <= horizon
        shown = rows.with_columns(y=pl.when(~is_new & ~is_ahead).then("y")).filter(~is_ahead | bool(future))
        forecast = nightcast.fit(shown.drop("age"), horizon, preset="fast", static=static, future=future).predict()
        rows = rows.with_columns(phase=pl.col("age") % season, is_new=is_new)
        last = rows.filter(~pl.col("is_new"), ~is_ahead, pl.col("age") <= horizon + season)
        rival = last.group_by(static[0], "phase").agg(naive=pl.mean("y"))
        points = rows.filter("is_new", is_ahead).join(forecast, on=KEY).join(rival, on=[static[0], "phase"])
        errors = [(pl.col(column) - pl.col("y")).abs().sum() / pl.sum("y") for column in ("forecast", "naive")]
        found = points.select(*errors, inside=pl.col("y").is_between("q10", "q90").mean())
        print(name, points["series_id"].n_unique(), found.select(pl.all().round(3)).row(0, named=True), flush=True)


if __name__ == "__main__":
    main()
