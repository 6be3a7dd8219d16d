"""A night reads logs, closed days and exclusions as a single run does."""

import shutil
from datetime import datetime

import numpy as np
import polars as pl
from nights import Site, counts, day, write_counts
from readings import exact, long, read, series
from test_formats import FORMAT_1

from nightcast.tasks.nightly.additions import adding
from nightcast.tasks.nightly.intake import store_of
from nightcast.tasks.nightly.store import Store

DAILY = {"frequency": "daily", "aggregate": "sum"}


def test_an_item_that_tonights_part_of_the_log_lacks_sold_nothing(tmp_path):
    store = Store(tmp_path)
    for log in (long(a=[1, 1], b=[2, 2], c=[3]), pl.concat([long("2024-01-03", a=[1, 1]), long("2024-01-04", b=[5])])):
        with adding(store, read(log, **DAILY)) as draft:
            version = draft.version
    assert series(version.reading(store.rebuild(2))) == {"a": [1, 1, 1, 1], "b": [2, 2, 0, 5], "c": [3, 0, 0, 0]}


def test_a_store_of_format_1_gains_the_digits_that_it_lost_and_counts_no_revision(tmp_path):
    store = Store(shutil.copytree(FORMAT_1 / "store", tmp_path / "store"))
    last = store.latest()
    first, (a, b) = last.grid.label(0), store.series(2)["series_id"]
    rows = long(first, **{a: [1.00000001, 2, 30, 7, 123456789], b: [4, None, 6, 8, 9]})
    with adding(store, read(rows)) as draft:
        version = draft.version
        assert (version.format, version.changes["revised"], version.changes["new"]) == (2, 0, 2)
    assert exact(version.reading(store.rebuild(3)))[a] == [1.00000001, 2, 30, 7, 123456789]
    assert exact(version.reading(store.rebuild(2)))[a] == [1, 2, 30, 7]


def test_a_closed_weekend_is_not_late_and_what_is_excluded_stays_stored(tmp_path, prefect_api):
    site, values = Site(tmp_path, max_delay=0, exclude=f"{day(50)}..{day(59)}", **DAILY), counts(4, 138)
    values[:, np.arange(138) % 7 >= 5] = np.nan
    write_counts(site.data, values)
    site.run(140)
    table = site.forecast()
    assert site.facts()["trouble"] == [] and table["time"].min() == datetime(2024, 5, 18)
    assert (table["forecast"] == 0).equals(table["time"].dt.weekday() > 5)
    assert store_of(site.config).latest().values == np.isfinite(values).sum()
