"""On simulated sales whose effects are known."""

import numpy as np
import polars as pl
import pytest
from samples import long_frame

import nightcast
from nightcast.tasks.ensemble.explanation import rank_covariates

DAYS, AHEAD = 420, 21
WEEK = np.array([-20, -10, 0, 0, 10, 40, -20.0])


@pytest.fixture(scope="module")
def shop():
    random, day = np.random.default_rng(0), np.arange(DAYS + AHEAD)
    promo, price, noise = 1.0 * (random.random((8, len(day))) < 0.25), *random.normal(size=(2, 8, len(day)))
    true = {"level": 300 + 0.5 * (DAYS - 1), "trend": 0.5 * (day - DAYS + 1), "weekly season": WEEK[day % 7]}
    sales = sum(true.values()) + 60 * promo - 12 * price + random.normal(0, 3, promo.shape)
    sales[:, DAYS:] = np.nan
    rows = long_frame(sales).with_columns(promo=promo.ravel(), price=10 + price.ravel(), noise=noise.ravel())
    true |= {"promo": 60 * promo[2], "price": -12 * price[2], "noise": 0 * day, "other": 0 * day}
    return rows, nightcast.fit(rows, AHEAD, preset="fast", future=["promo", "price", "noise"], metric="mae"), true


def test_the_parts_add_up_and_are_the_true_ones(shop):
    _, forecaster, true = shop
    table = forecaster.explain("s002")
    assert table.columns == ["time", *true, "forecast"]
    assert table["forecast"].to_list() == pytest.approx(forecaster.predict().filter(series_id="s002")["forecast"])
    assert table[list(true)].sum_horizontal().to_numpy() == pytest.approx(table["forecast"].to_numpy())
    misses = {
        name: np.abs(table[name].to_numpy() - np.broadcast_to(one, DAYS + AHEAD)[DAYS:]).mean()
        for name, one in true.items()
    }
    assert misses.pop("level") < 10 and max(misses.values()) < 4.5, misses


def test_covariates_are_ranked_by_their_worth(shop, browser):
    ranked = rank_covariates(shop[1].training.trained)
    assert ranked["covariate"].to_list() == ["promo", "price", "noise"]
    assert ranked[1, "loss"] > 0.3 and abs(ranked[2, "loss"]) < 0.05
    page = browser.new_page()
    page.set_content(shop[1].report().html)
    assert page.locator("#covariates td").first.inner_text() == "promo"
    page = browser.new_page()
    page.set_content(shop[1].plot("s002", explain=True).html)
    assert page.locator("canvas").count() == 7


def test_another_promotion_is_a_what_if(shop):
    rows, forecaster, _ = shop
    with_it, without = (
        rows.with_columns(pl.when(pl.col("y").is_null()).then(on).otherwise("promo").alias("promo"))
        for on in (1.0, 0.0)
    )
    assert (forecaster.predict(with_it)["mean"] - forecaster.predict(without)["mean"]).mean() == pytest.approx(
        60, rel=0.2
    )


def test_a_horizon_shorter_than_the_season_takes_its_shape_from_the_history():
    month = np.arange(96)
    season = 30 * np.sin(2 * np.pi * np.arange(102) / 12)
    times = pl.date_range(pl.date(2010, 1, 1), pl.date(2017, 12, 1), "1mo", eager=True)
    rows = pl.DataFrame({"time": times, "y": 200 + month + season[:96] + np.random.default_rng(0).normal(0, 1, 96)})
    table = nightcast.fit(rows, 5, preset="instant", gap=1).explain("y")
    assert table["yearly season"].to_numpy() == pytest.approx(season[97:], abs=3)
    assert (table[0, "level"], table[-1, "trend"]) == pytest.approx((295, 6), abs=3)
