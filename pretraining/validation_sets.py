"""The real sets that weights are judged on: `DEVELOPMENT` while choosing, and `HELD_OUT` once at the end."""

from collections.abc import Callable

import numpy as np

from pretraining import public_data as data
from pretraining.scoring import Backtest

YEARLY, QUARTERLY, MONTHLY, WEEKLY, DAILY, HOURLY = (1, 0), (4, 0), (12, 0), (52, 0), (7, 364), (24, 168)
SEOUL = "seoul/districts_hourly_2022.csv.gz"

Sets = dict[str, tuple[Callable[[], np.ndarray], Backtest]]


def rossmann() -> np.ndarray:
    return data.long("retail/rossmann_days.derived.csv.gz", ["Store"], "Date", "Sales")[::6]


DEVELOPMENT: Sets = {
    "wiki-2017": (lambda: data.rows("wikipedia/train_2_slice_812.csv.gz"), Backtest(DAILY, 62, "smape", 5, 55, 140)),
    "wiki-spider": (
        lambda: data.rows("wikipedia/train_1_tail_recovered.csv.gz")[::2],
        Backtest(DAILY, 60, "smape", 4, 50, 60),
    ),
    "wiki-2018": (lambda: data.rows("wikipedia_2018/trial_3_ts.csv.gz"), Backtest(DAILY, 30, "smape", 4, 60)),
    "seoul-pm10": (lambda: data.columns(SEOUL, "^.*_10PM$")[::2], Backtest(HOURLY, 24, "mae", 210, 29, 1561)),
    "beijing-pm25": (lambda: data.beijing("PM2.5", sites=6), Backtest(HOURLY, 24, "mae", 550, 53, 4345)),
    "beijing-gases": (lambda: data.beijing("NO2", "O3", "CO", sites=2), Backtest(HOURLY, 24, "mase", 280, 101, 4345)),
    "beijing-weather": (
        lambda: data.beijing("TEMP", "PRES", "DEWP", "WSPM", sites=1),
        Backtest(HOURLY, 48, "mase", 280, 101, 4345),
    ),
    "m4-hourly": (lambda: data.m4("Hourly-train"), Backtest(HOURLY, 48, "mase", 3, 48)),
    "prices-np": (lambda: data.columns("energy/prices_NP.csv.gz", "OT"), Backtest(HOURLY, 24, "mae", 600, 48, 2832)),
    "prices-de": (lambda: data.columns("energy/prices_DE.csv.gz", "OT"), Backtest(HOURLY, 24, "mae", 600, 48, 2832)),
    "pjm-load": (lambda: data.columns("energy/prices_PJM.csv.gz")[:2], Backtest(HOURLY, 48, "mase", 400, 101)),
    "solar": (
        lambda: data.long("energy/solar.csv.gz", ["ZONEID"], "TIMESTAMP", "POWER"),
        Backtest(HOURLY, 24, "mae", 280, 24, 1752),
    ),
    "ett-h1": (lambda: data.columns("ett/ETTh1.csv.gz"), Backtest(HOURLY, 96, "mase", 150, 101)),
    "jena": (data.jena, Backtest((144, 0), 144, "mase", 60, 301)),
    "bitbrains": (data.bitbrains, Backtest((288, 0), 48, "mae", 20, 331)),
    "rossmann": (rossmann, Backtest(DAILY, 48, "mase", 6, 45, 244)),
    "m5": (lambda: data.m5("item_id", "store_id"), Backtest(DAILY, 28, "mase", 8, 80, 84)),
    "m5-stores": (lambda: data.m5("store_id", "cat_id"), Backtest(DAILY, 28, "mase", 20, 45, 84)),
    "nn5": (lambda: data.monash("monash/nn5_daily_dataset_with_missing_values"), Backtest(DAILY, 56, "smape", 6, 56)),
    "exchange-rates": (lambda: data.columns("ltsf/exchange_rate.csv.gz"), Backtest((5, 260), 30, "mase", 100, 61)),
    "electricity-weekly": (
        lambda: data.monash("monash/electricity_weekly_dataset"),
        Backtest(WEEKLY, 8, "mase", 6, 11),
    ),
    "m4-weekly": (lambda: data.m4("Weekly-train")[:, -1100:], Backtest(WEEKLY, 13, "smape", 3, 13)),
    "illness": (lambda: data.columns("ltsf/national_illness.csv.gz"), Backtest(WEEKLY, 24, "mase", 60, 11)),
    "m3-monthly": (lambda: data.monash("monash/m3_monthly_dataset"), Backtest(MONTHLY, 18, "smape", 2, 14, 18)),
    "m3-monthly-short": (
        lambda: data.monash("monash/m3_monthly_dataset"),
        Backtest(MONTHLY, 18, "smape", 2, 14, 18, context=36),
    ),
    "tourism-monthly": (
        lambda: data.monash("monash/tourism_monthly_dataset"),
        Backtest(MONTHLY, 24, "mase", 4, 19, 24),
    ),
    "hospital": (lambda: data.monash("monash/hospital_dataset"), Backtest(MONTHLY, 12, "mase", 3, 12)),
    "stallion": (
        lambda: data.long("retail/stallion.csv.gz", ["agency", "sku"], "date", "volume"),
        Backtest(MONTHLY, 6, "mae", 4, 5, 12),
    ),
    "car-parts": (
        lambda: data.monash("monash/car_parts_dataset_with_missing_values"),
        Backtest(MONTHLY, 12, "mae", 2, 5, 12),
    ),
    "m3-quarterly": (lambda: data.competition("m3", "QUARTERLY"), Backtest(QUARTERLY, 8, "smape", 2, 8)),
    "trips": (
        lambda: data.long("groups/australia_tourism.csv.gz", ["Region", "Purpose"], "date_time", "Trips"),
        Backtest(QUARTERLY, 8, "mase", 3, 7, 16),
    ),
    "m3-yearly": (lambda: data.competition("m3", "YEARLY"), Backtest(YEARLY, 6, "smape", 2, 3, 6)),
    "m4-yearly": (lambda: data.m4("Yearly-train.derived")[::10, -100:], Backtest(YEARLY, 6, "smape", 2, 6)),
}

HELD_OUT: Sets = {
    "wiki-2016": (lambda: data.columns("wikipedia/wiki2_data.csv.gz"), Backtest(DAILY, 28, "smape", 6, 28)),
    "wiki-2019": (lambda: data.rows("wikipedia_2018/trial_6_ts.csv.gz"), Backtest(DAILY, 60, "smape", 3, 60)),
    "busan-air": (
        lambda: data.columns("seoul/busan_choryang_hourly_2020.csv.gz"),
        Backtest(HOURLY, 24, "mase", 260, 29),
    ),
    "prices-pjm": (lambda: data.columns("energy/prices_PJM.csv.gz", "OT"), Backtest(HOURLY, 24, "mae", 600, 72)),
    "ett-m2": (lambda: data.columns("ett/ETTm2.csv.gz")[:, -30_000:], Backtest((96, 672), 96, "mase", 90, 301)),
    "bank-calls": (lambda: data.columns("operations/bank_calls.csv.gz"), Backtest((169, 845), 169, "mae", 140, 169)),
    "madrid-transport": (
        lambda: data.columns("single/public-transport-madrid.csv.gz"),
        Backtest(DAILY, 28, "mase", 40, 13),
    ),
    "traffic-weekly": (lambda: data.monash("monash/traffic_weekly_dataset"), Backtest(WEEKLY, 8, "mase", 3, 9)),
    "ausgrid-weekly": (lambda: data.monash("monash/ausgrid_weekly_sample"), Backtest(WEEKLY, 8, "smape", 6, 11)),
    "m1-monthly": (lambda: data.competition("m1", "MONTHLY"), Backtest(MONTHLY, 18, "smape", 2, 12)),
    "single-monthly": (
        lambda: data.singles("AirPassengers", "monthly-milk-incomplete", "monthly-sunspots", "retail_sales"),
        Backtest(MONTHLY, 12, "mase", 20, 5),
    ),
    "tourism-quarterly": (
        lambda: data.monash("monash/tourism_quarterly_dataset"),
        Backtest(QUARTERLY, 8, "mase", 3, 7),
    ),
    "m1-yearly": (lambda: data.competition("m1", "YEARLY"), Backtest(YEARLY, 6, "smape", 2, 3)),
}
