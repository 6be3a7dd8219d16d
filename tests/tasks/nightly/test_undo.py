"""Data that got in can be taken back."""

import numpy as np
import polars as pl
import pytest
from nights import BASELINE, Site, counts, day, write_counts

from nightcast import ContractError
from nightcast.cli import main
from nightcast.tasks.nightly.intake import store_of

pytestmark = pytest.mark.usefixtures("prefect_api")


def digest(site):
    store = store_of(site.config)
    return store.rebuild(store.latest().number).digest()


def test_undo_restores_the_data_the_champion_and_the_forecast(tmp_path_factory):
    site, calm = (Site(tmp_path_factory.mktemp("undo"), models=BASELINE, out="out") for _ in range(2))
    assert main(["undo", site.path]) == 1
    site.run(100)
    before, forecast = digest(site), site.forecast()
    bad = np.vstack([counts(), counts(1)])
    bad[:3, 95:] *= 3
    write_counts(site.data, bad)
    site.run(101), site.run(102)

    assert main(["undo", site.path]) == 0 and site.facts()["as_of"] == day(101)
    store_of(site.config).restore(1)  # As if the next undo had been killed after its first step.
    assert main(["undo", site.path]) == 0
    assert digest(site) == before and site.forecast().equals(forecast)
    assert pl.read_parquet(site.data.with_name("out") / "forecast.parquet").equals(forecast)
    assert [night["undone"] for night in site.facts()["nights"]] == [False, True, True, True, False]
    assert site.aliases() == {"champion": 1, "challenger": 1}
    assert len(store_of(site.config).rebuild(3)) == 25  # What was taken back can still be looked at.
    assert main(["undo", site.path]) == 1

    write_counts(site.data, counts())
    calm.run(100), calm.run(102)
    night = site.run(102)
    assert (night.counts["new"], night.counts["revised"]) == (48, 0)
    assert digest(site) == digest(calm) and site.forecast().equals(calm.forecast())
    assert site.facts()["accuracy"] == calm.facts()["accuracy"]


def test_the_same_data_does_not_come_back_and_a_pruned_champion_is_trained_anew(tmp_path):
    site = Site(tmp_path, models=BASELINE, keep_nights=1, keep_champions=1)
    for as_of in (100, 101, 102, 103):
        site.run(as_of)
    assert main(["undo", site.path, "--night", "9"]) == 1
    assert main(["undo", site.path, "--night", "2"]) == 0
    facts = site.facts()
    assert (facts["as_of"], facts["champion"], facts["nights"][-1]["training"]) == (day(100), 5, "full")
    with pytest.raises(ContractError, match="taken back"):
        site.run(103)
    assert site.run(103, accept=True).as_of == day(103)
