"""The store, and the checks on what goes into it."""

import json
from dataclasses import astuple
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nights import START, Site, counts, day, write_counts

from nightcast import ContractError, NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.reading import Reading
from nightcast.tasks.nightly import clock, drift, intake
from nightcast.tasks.nightly.additions import adding
from nightcast.tasks.nightly.store import Store

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def add(store, ids, values, start=0, grid=Grid("day"), **covariates):  # noqa: B008
    panel = Panel.from_matrix(grid, ids, np.array(values, dtype=np.float32), start, **covariates)
    with adding(store, Reading(panel, "test")) as draft:
        return draft.version


def cells(panel, covariate=None):
    matrix = panel.window(slice(None), np.zeros(len(panel), int), 40, covariate)
    return {(panel.ids[row], step): matrix[row, step] for row, step in zip(*np.nonzero(~np.isnan(matrix)), strict=True)}


def take(site, as_of, **options):
    return intake.take_in(site.config, clock.parse(day(as_of)), NOW, **options)


def census(site, taken, since):
    return intake.census(site.config, taken, intake.active_series(site.config, taken), since)


@given(st.integers(0, 10**6))
def test_every_version_can_be_rebuilt(tmp_path_factory, seed):
    rng, store, known, past = np.random.default_rng(seed), Store(tmp_path_factory.mktemp("store")), {}, {}
    for night in range(4):
        ids, start = rng.permutation(list("abcde"))[: rng.integers(1, 6)].tolist(), int(rng.integers(0, 6 + 3 * night))
        values = rng.choice([0, 1, 2.5, np.nan], (len(ids), rng.integers(1, 12)))
        values[0, 0] = 7
        for name, row in zip(ids, values, strict=True):
            for step in np.flatnonzero(np.logical_or.accumulate(~np.isnan(row))):
                known[name, start + step] = row[step]
        past[add(store, ids, values, start).number] = {key: v for key, v in known.items() if not np.isnan(v)}
    for number, expected in past.items():
        assert cells(store.rebuild(number)) == expected


def test_covariates_are_versioned_too(tmp_path):
    store, kinds = Store(tmp_path), np.array(["x", None], dtype=object)
    weather, forecasts = {"rain": np.ones((2, 2))}, {"wind": np.full((2, 4), 5.0)}
    add(store, ["a", "b"], [[1, 2], [3, 4]], static={"kind": kinds}, past=weather, future=forecasts)
    newer = {"static": {"kind": np.array(["y"], dtype=object)}, "past": {"rain": np.zeros((1, 1))}}
    add(store, ["c"], [[9]], 2, future={"wind": np.full((1, 3), 6.0)}, **newer)
    add(store, ["a"], [[8]], 2, future={"wind": np.full((1, 3), 7.0)}, **newer)
    first, last = store.rebuild(1), store.rebuild(3)
    assert (first.static["kind"].tolist(), last.static["kind"].tolist()) == (["x", None], ["y", None, "y"])
    assert [cells(first, "wind")["a", 3], cells(last, "wind")["a", 3], cells(last, "wind")["b", 3]] == [5, 7, 5]
    assert [cells(last, "rain")["a", step] for step in range(3)] == [1, 1, 0]
    assert last.ends.tolist() == [3, 3, 3]


def test_series_without_a_calendar_keep_their_own_ends(tmp_path):
    values = np.array([1, 2, 3, 4, 5, 6], dtype=np.float32)
    sizes, ids = np.array([1, 2, 3]), np.array(list("abc"), dtype=object)
    panel = Panel(Grid("integer"), ids, values, np.array([0, 1, 3]), np.zeros(3, int), sizes, sizes)
    with adding(Store(tmp_path), Reading(panel, "test")):
        pass
    assert Store(tmp_path).rebuild(1).ends.tolist() == [1, 2, 3]


def test_growth_follows_the_new_data(tmp_path):
    def growth(days):
        store, values = Store(tmp_path / str(days)), counts(500, days + 1)
        for width in (days, days + 1, days + 1):
            add(store, list(map(str, range(500))), values[:, :width])
        assert store.latest().number == 2
        return sum(path.stat().st_size for path in (store.folder / "000002").iterdir())

    assert growth(1000) < 1.2 * growth(100) < 12_000


def test_late_revised_new_and_dead_are_counted(tmp_path):
    site, values = Site(tmp_path, retire_after=5), counts()
    first = values.copy()
    first[:3, 99], first[23] = np.nan, np.nan
    write_counts(site.data, first)
    assert census(site, take(site, 100), 0)["silent_series"] == 3
    values[4:6, 50] += 1
    values[6, 60], values[7, 100:] = np.nan, np.nan
    write_counts(site.data, values)
    taken = take(site, 106)
    expected = {"late": 3, "revised": 2, "withdrawn": 1, "new_series": 1, "dead_series": 1, "silent_series": 0}
    assert census(site, taken, 1) == expected | {"new": 22 * 6 + 106, "series": 23}
    retired = intake.active_series(site.config, taken).retired
    assert retired.rows() == [("s07", "no value in the last 5 steps")]


def test_what_has_not_arrived_is_not_zero_and_the_future_is_not_read(tmp_path):
    site, values = Site(tmp_path), counts()
    values[:20, 99], values[:, 100:] = np.nan, np.inf
    write_counts(site.data, values)
    taken = take(site, 100)
    panel = taken.panel
    assert (taken.overdue, set(panel.grid.times(panel.ends).astype("M8[D]"))) == (1, {START + 100})
    assert np.isnan(panel.window(slice(None), panel.ends - 1, 1)).sum() == 20


def test_a_source_of_only_the_last_days_keeps_the_history(tmp_path):
    site, values = Site(tmp_path), counts()
    take(site, 100)
    values[:, :100] = np.nan
    write_counts(site.data, values)
    assert take(site, 101).version.values == 24 * 101


def _set(values, where, value):
    values[where] = value
    return values


@pytest.mark.parametrize(
    ("spoil", "words", "acceptable"),
    [
        (lambda v: v[:, :100], "stale: it ends at 2024-04-09, 3 steps short", False),
        (lambda v: _set(v, np.s_[3:, 100:], np.nan), "min_arrived", False),
        (lambda v: _set(v, np.s_[2, 102], np.inf), "s02", False),
        (lambda v: _set(v, np.s_[:, 102], 0), "100% of the values of 2024-04-12 are zero", True),
        (lambda v: _set(v, np.s_[2, 102], -5), "1 negative", True),
        (lambda v: v * 1000, "changes 2,400 of the 2,400", True),
        (lambda v: np.vstack([v * np.nan, v]), "none of the stored series", True),
    ],
)
def test_stale_or_broken_data_leaves_the_store_alone(tmp_path, spoil, words, acceptable):
    site = Site(tmp_path)
    take(site, 100)
    before = site.files()
    write_counts(site.data, spoil(counts()))
    with pytest.raises(ContractError if acceptable else NightcastError, match=words):
        take(site, 103)
    assert site.files() == before
    if acceptable:
        assert take(site, 103, accept=True).version.number == 2


def test_another_grid_a_newer_format_and_damage_are_refused(tmp_path):
    store = Store(tmp_path)
    add(store, ["a"], [np.arange(500)])
    with pytest.raises(NightcastError, match="new `name`"):
        add(store, ["a"], [[1]], grid=Grid("month"))
    file = tmp_path / "000001" / "cells-0.parquet"
    file.write_bytes(file.read_bytes()[:300] + b"\xff\x00\xff" + file.read_bytes()[303:])
    with pytest.raises(NightcastError, match=r"cells-0\.parquet is damaged"):
        store.rebuild(1)
    file = file.with_name("version.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 3}))
    with pytest.raises(NightcastError, match=r"format 3.*Upgrade"):
        store.latest()


@pytest.mark.parametrize(
    ("grid", "as_of", "last"),
    [
        (Grid("day"), "2017-08-12", "2017-08-11"),
        (Grid("day"), "2017-08-12T04:00", "2017-08-11"),
        (Grid("day", timezone="Asia/Seoul"), "2017-08-12T20:00Z", "2017-08-12"),
        (Grid("business_day"), "2017-08-12", "2017-08-11"),
        (Grid("business_day"), "2017-08-14", "2017-08-11"),
        (Grid("month"), "2017-08-12", "2017-07-01"),
        (Grid("second", 3600), "2017-08-12T04:30", "2017-08-12 03:00"),
        (Grid("second", 3600, timezone="Asia/Seoul"), "2017-08-12", "2017-08-11 23:00"),
        (Grid("integer", 5), "101", "100"),
    ],
)
def test_only_steps_that_are_over_count(grid, as_of, last):
    assert grid.label(clock.cutoff_of(grid, clock.parse(as_of), NOW) - 1) == last


def test_a_wrong_time_is_refused():
    with pytest.raises(NightcastError, match="2017-08-12"):
        clock.parse("yesterday")
    with pytest.raises(NightcastError, match="daily, so give --as-of a time"):
        clock.cutoff_of(Grid("day"), clock.parse("5"), NOW)


def test_a_spike_is_named_and_only_a_broad_shift_is_drift(tmp_path):
    site, values = Site(tmp_path), counts(40)
    values[5, 110] *= 50
    values[:20, 112] *= 5
    write_counts(site.data, values)
    found = [astuple(drift.find_drift(take(site, as_of).panel, 100)) for as_of in range(103, 114)]
    assert found[:8] + found[9:10] == [([], 0, [])] * 9
    assert found[8] == ([], 1, ["s05"])
    assert "50% of series" in found[10][0][0]


def test_a_snapshot_spares_the_older_versions_and_a_damaged_one_is_passed_over(tmp_path):
    store, expected = Store(tmp_path), {}
    for night in range(10):  # Each brings a day, a new series, and a revision with many digits.
        values = np.full((2, 2), [123_456_789.0 + night, night])
        panel = Panel.from_matrix(
            Grid("day"), ["a", f"s{night}"], values, 10 + night, past={"rain": values * 0 + night}
        )
        with adding(store, Reading(panel, "test")) as draft:
            expected[draft.version.number] = draft.panel.digest()
    (snapshot,) = tmp_path.glob("snapshot-*")
    (first := tmp_path / "000001" / "cells-0.parquet").rename(aside := tmp_path / "aside")
    assert [store.rebuild(number).digest() for number in (8, 10)] == [expected[8], expected[10]]
    aside.rename(first)
    assert store.rebuild(store.restore(5).number).digest() == expected[5]
    (field := snapshot / "field-0.npy").write_bytes(field.read_bytes()[:-4] + b"\0\0\0\0")
    assert store.rebuild(10).digest() == expected[10]
