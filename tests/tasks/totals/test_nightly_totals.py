import numpy as np
import polars as pl
import pytest
from nights import Site, counts
from shops import LOCAL, means_by, shop_rows

from nightcast.tasks.nightly import status
from nightcast.tasks.tracking.database import client


def test_nights_publish_totals_and_score_them(tmp_path, prefect_api):
    site, values = Site(tmp_path, id=["store", "item"], models=LOCAL), counts(12)
    values[4, 101] = 0
    rows = shop_rows(values)
    rows.write_csv(site.data)
    site.run(100)
    site.set(totals=[[], "region"], out=str(tmp_path / "out"))
    for night in (101, 102, 103):
        site.run(night)
        if night == 102:
            assert pl.read_csv(site.facts()["alerts"])["store", "item"].rows() == [(2, "item 000")]
    facts, totals = site.facts(), pl.read_parquet(tmp_path / "out" / "totals.parquet")
    assert [night["training"] for night in facts["nights"]] == ["full", "full", "warm", "warm"]
    assert totals.filter(level="total")["mean"].to_numpy() == pytest.approx(means_by(site.forecast()))

    issued = [pl.read_parquet(site.root / "forecasts" / f"{n:06}" / "totals.parquet")["forecast"] for n in (2, 3)]
    forecasts, actuals = np.array([issued[0][0], issued[0][1], issued[1][0]]), values[:, [101, 102, 102]].sum(axis=0)
    live = facts["accuracy"]["totals"]
    assert live["total"]["error"] == pytest.approx(np.mean(200 * abs(forecasts - actuals) / (forecasts + actuals)))
    assert live["region"]["points"] == 6 and "region: sMAPE" in status.text(site.config)
    assert "by level of totals" in (site.root / "current" / "report.html").read_text()
    runs = client().search_runs([client().get_experiment_by_name(site.name).experiment_id])
    assert {"totals/region/live_error", "totals/region/error"} <= {name for run in runs for name in run.data.metrics}

    # A store that moves to another region takes its whole history along.
    rows.with_columns(region=pl.lit("north")).write_csv(site.data)
    site.run(104)
    totals = pl.read_parquet(site.facts()["totals"])
    assert totals["series_id"].unique().sort().to_list() == ["region=north", "total"]
    assert totals.filter(level="region")["mean"].mean() == pytest.approx(values.sum(axis=0).mean(), rel=0.05)
