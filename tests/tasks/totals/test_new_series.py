"""A series with no history is forecast from those like it. The data is simulated."""

import numpy as np
import polars as pl
import pytest
from shops import means_by, shop_rows

import nightcast

DAYS, AHEAD = 200, 14


def test_an_item_that_is_new_to_a_store_takes_the_level_of_both_and_its_own_promotions():
    random = np.random.default_rng(0)
    level = np.outer([1, 2, 3, 5], random.uniform(20, 200, 8)).reshape(-1, 1)
    promoted = random.random((32, DAYS + AHEAD)) < 0.2
    expected = level * (1 + 0.5 * (np.arange(DAYS + AHEAD) % 7 == 5)) * (1 + promoted)
    values = random.poisson(expected).astype(float)
    values[:, DAYS:], values[-1] = np.nan, np.nan
    rows = shop_rows(values, stores=4).with_columns(promo=promoted.ravel().astype(int))
    forecaster = nightcast.fit(rows, AHEAD, preset="fast", id=["store", "item"], future="promo", totals="store")
    table = forecaster.predict()
    new = table[-AHEAD:]
    assert new["fallback"].unique().to_list() == ["no observations: the forecasts of the series most like it"]
    assert np.abs(new["forecast"] / expected[-1, DAYS:] - 1).mean() < 0.12
    assert (new["forecast"] == new["forecast"].round()).all()
    stores = forecaster.predict(by="store")
    assert stores["mean"].to_numpy() == pytest.approx(means_by(table, "store"))
    assert stores.filter(store=4)["mean"].sum() == pytest.approx(expected[-8:, DAYS:].sum(), rel=0.05)


def test_a_new_item_takes_its_level_from_its_price_and_its_spread_from_its_like():
    random = np.random.default_rng(0)
    price = random.uniform(2, 20, 60)
    level = 4000 / (1 + price) * random.lognormal(0, 0.3, 60)
    values = random.poisson(level[:, None], (60, DAYS)).astype(float)
    values[::3] = np.nan
    rows = shop_rows(values, stores=1).with_columns(price=price.repeat(DAYS))
    table = nightcast.fit(rows, 1, preset="instant", id="item", static="price").predict()[::3]
    assert np.abs(np.log(table["forecast"] * (1 + price[::3]) / 4000)).mean() < 0.15
    assert 0.6 <= table.select(pl.lit(level[::3]).is_between("q10", "q90").mean()).item() <= 0.95
