"""The accuracy of totals, beside Chronos-2 and the seasonal naive on each total; and the service of order quantities.

    python benchmarks/totals.py [--earlier] [--preset standard] [TASK ...]

It needs the public data under NIGHTCAST_DATA, and the extra [pretrained]. Each task is fitted once, before its first
origin. With --earlier, the data ends before the test period: choose settings there. Each level of totals counts alike.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl
from contestants import chronos, seasonal_naive
from suite import DECILES, KEY, Task, scores, with_age
from suite_data import SERIES, about, read, trips

import nightcast
from nightcast.forecaster import Forecaster

SERVICE = 0.95


@dataclass(frozen=True)
class Case:
    task: Task
    load: Callable[[], pl.DataFrame]
    totals: tuple[tuple[str, ...], ...] = ()
    lead_time: int = 0  # For order quantities.

    @property
    def columns(self) -> list[str]:
        return sorted({column for level in self.totals for column in level})


def pages() -> pl.DataFrame:
    rows = about(270, SERIES["wiki-2017"]()).with_columns(pl.col("y").fill_null(0))
    return rows.with_columns(language=pl.col("series_id").str.extract(r"_(\w\w)\.wikipedia\.org_"))


def complete(file: str, count: int) -> Callable[[], pl.DataFrame]:
    return lambda: about(count, read(file).with_columns(pl.col("y").forward_fill().over("series_id")))


def case(*task: Any, **rest: Any) -> Case:
    name, frequency, horizon, origins, stride = task
    return Case(Task(name, "panel", frequency, horizon, "mase", origins, stride), **rest)


CASH, POWER = "monash/nn5_daily_dataset_with_missing_values.tsf.gz", "monash/electricity_weekly_dataset.tsf.gz"
_CASES = [
    case("trips", "quarterly", 8, 3, 4, load=trips, totals=((), ("State",), ("Purpose",), ("State", "Purpose"))),
    case("pages", "daily", 28, 5, 28, load=pages, totals=((), ("language",))),
    case("m5", "daily", 28, 3, 28, load=SERIES["m5"], totals=((), ("store_id",), ("dept_id", "state_id")), lead_time=7),
    case("car-parts", "monthly", 12, 1, 0, load=SERIES["car-parts"], lead_time=3),
    # These played no part in choosing how to reconcile.
    case("cash", "daily", 28, 5, 28, load=complete(CASH, 111), totals=((),)),
    case("electricity", "weekly", 8, 4, 8, load=complete(POWER, 321), totals=((),)),
    case("spiders", "daily", 28, 5, 28, load=complete("wikipedia/train_1_tail_recovered.csv.gz", 300), totals=((),)),
]
CASES = {one.task.name: one for one in _CASES}


def splits(one: Case, is_earlier: bool) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Histories and their actuals, oldest first."""
    task, rows = one.task, one.load().select(*KEY, pl.col("y").cast(pl.Float64), *one.columns).sort(KEY)
    cuts = [task.horizon + task.stride * back for back in reversed(range(task.origins))]
    cuts = [cut + cuts[0] * is_earlier for cut in cuts]
    rows, age = with_age(rows).filter(pl.len().over("series_id") > cuts[0]), pl.col("age")
    for cut in cuts:
        yield rows.filter(age > cut).drop("age"), rows.filter(age.is_between(cut - task.horizon + 1, cut)).drop("age")


def named(rows: pl.DataFrame, by: tuple[str, ...]) -> pl.DataFrame:
    return rows.with_columns(series_id=pl.concat_str(pl.lit("total"), *by, separator="/"))


def summed(rows: pl.DataFrame, by: tuple[str, ...]) -> pl.DataFrame:
    return named(rows, by).group_by(KEY).agg(pl.col("y").sum()).sort(KEY)


def scored(task: Task, history: pl.DataFrame, truth: pl.DataFrame, forecast: pl.DataFrame) -> dict[str, float]:
    scale = history.group_by("series_id").agg(scale=pl.col("y").diff(task.season).abs().mean())
    return scores(task, truth.drop_nulls("y").join(forecast, on=KEY, how="left").join(scale, on="series_id"))


def served(one: Case, forecaster: Forecaster, history: pl.DataFrame, truth: pl.DataFrame) -> dict[str, float]:
    """The share of lead times whose demand the stock covers: from paths, and from adding each step's quantile."""
    period = pl.int_range(pl.len()).over("series_id") // one.lead_time
    steps = truth.join(forecaster.predict(history, quantiles=[SERVICE]), on=KEY).sort(KEY)
    demand = steps.group_by("series_id", period.alias("period")).agg(
        pl.min("time"), pl.sum("y"), added=pl.sum("q95"), known=pl.col("y").count() == one.lead_time
    )
    both = demand.filter("known").join(forecaster.predict(history, over=one.lead_time, quantiles=[SERVICE]), on=KEY)
    found = both.select(service=pl.col("y") <= pl.col("q95"), stock="q95", added_service=pl.col("y") <= pl.col("added"))
    return found.with_columns(added_stock=both["added"]).mean().row(0, named=True)


def evaluate(one: Case, is_earlier: bool, preset: str) -> dict[str, dict[str, float]]:
    task, forecaster, found = one.task, None, dict[str, list[dict[str, float]]]()
    for history, truth in splits(one, is_earlier):
        settings = {"static": one.columns, "totals": one.totals, "quantiles": list(DECILES.values())}
        forecaster = forecaster or nightcast.fit(history, task.horizon, metric="mase", preset=preset, **settings)
        for by in one.totals:
            past, actual = summed(history, by), summed(truth, by)
            forecasts = {preset: named(forecaster.predict(history, by=by), by)}
            forecasts |= {peer.__name__: peer(past, task)(past) for peer in (chronos, seasonal_naive)}
            for name, forecast in forecasts.items():
                found.setdefault(name, []).append(scored(task, past, actual, forecast))
        if one.lead_time:
            found.setdefault("order quantities", []).append(served(one, forecaster, history, truth))
    return {
        name: pl.DataFrame(rows).mean().select(pl.all().round(4)).row(0, named=True) for name, rows in found.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=list(CASES))
    parser.add_argument("--earlier", action="store_true")
    parser.add_argument("--preset", default="standard")
    options = parser.parse_args()
    for name in options.tasks:
        print(name, json.dumps(evaluate(CASES[name], options.earlier, options.preset)), flush=True)


if __name__ == "__main__":
    main()
