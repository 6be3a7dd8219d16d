"""Bad data stays out, and odd but real data gets in. All series are simulated."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from nights import START, Site, counts, day, write_counts
from test_store import take

from nightcast import ContractError, NightcastError
from nightcast.tasks.nightly import clock, intake

SIZES = pytest.mark.parametrize("series", [1, 3, 300])


def stored(tmp_path, values, **settings):
    """A site whose store has the first 100 days."""
    site = Site(tmp_path, **settings)
    write_counts(site.data, values[:, :100])
    take(site, 100)
    return site


def assert_held(site, words, as_of=101):
    before = site.files()
    with pytest.raises(ContractError, match=words):
        take(site, as_of)
    assert site.files() == before


def wide(values):
    days = pl.DataFrame(values.astype(int), [day(number) for number in range(values.shape[1])], orient="row")
    names = [f"page {(row * 7) % len(values)}" for row in range(len(values))]  # The last row is not the last name.
    return days.insert_column(0, pl.Series("page", names)).write_csv().encode()


@SIZES
@pytest.mark.parametrize("factor", [100, 10, 0.001])
@pytest.mark.parametrize("first", [0, 100], ids=["throughout", "from tonight"])
def test_a_change_of_unit_is_held_until_it_is_accepted(tmp_path, series, factor, first):
    values = counts(series)
    site = stored(tmp_path, values)
    values[:, first:] *= factor
    write_counts(site.data, values)
    assert_held(site, "change of unit" if first else "changes")
    assert_held(site, "change of unit" if first else "changes", 102)
    take(site, 102, accept=True)
    assert take(site, 103).version.number == 3


def test_so_is_one_in_a_fifth_of_the_series_in_a_covariate_or_in_some_hours(tmp_path_factory):
    values = counts(100)
    site = stored(tmp_path_factory.mktemp("part"), values)
    values[:20, 100:] *= 1000
    write_counts(site.data, values)
    assert_held(site, "in many series")

    site, hours = Site(tmp_path_factory.mktemp("hours"), past="rain"), np.arange(24 * 31)
    table = pl.DataFrame({"time": START + hours.astype("m8[h]").astype("m8[us]"), "y": 50.0 + hours % 24, "rain": 2.0})
    table.write_csv(site.data)
    take(site, 30)
    for column in ("y", "rain"):
        table.with_columns(pl.col(column) * np.where(hours >= 24 * 30 + 6, 1000, 1)).write_csv(site.data)
        assert_held(site, "the target is" if column == "y" else "'rain' is", 31)


@pytest.mark.parametrize("series", [3, 40])
@pytest.mark.parametrize("layout", ["long", "wide"])
def test_a_file_that_is_cut_anywhere_is_held_or_harmless(tmp_path, series, layout):
    site, values = Site(tmp_path), counts(series)

    def content(days):
        write_counts(site.data, values[:, :days])
        return wide(values[:, :days]) if layout == "wide" else site.data.read_bytes()

    site.data.write_bytes(content(100))
    take(site, 100)
    whole, rng = content(101), np.random.default_rng(0)
    line_ends = [place + 1 for place, byte in enumerate(whole[:-1]) if byte == ord("\n")]
    only_the_last_row = {line_ends[-1]} if layout == "long" else set()  # Its value is merely late.
    anywhere = set(rng.integers(line_ends[1], len(whole), 6)) | {len(whole) - 2, len(whole) - 3}
    for end in (anywhere | {*line_ends[1:][-3:], *rng.choice(line_ends[1:], 3)}) - only_the_last_row:
        site.data.write_bytes(whole[:end])
        before = site.files()
        try:
            assert take(site, 101).overdue and site.files() == before  # None of the new values is left.
        except NightcastError as error:
            assert "cut" in str(error) or "stale" in str(error)
            assert site.files() == before
    site.data.write_bytes(whole)
    assert take(site, 101).version.changes["new"] == series


@pytest.mark.parametrize(("lost", "words"), [(1, "start of a larger number"), (9, "middle of a line")])
def test_also_where_files_never_end_with_a_newline(tmp_path, lost, words):
    site, values = Site(tmp_path), counts(3)
    for days in (99, 100):
        site.data.write_bytes(wide(values[:, :days]).rstrip())
        assert take(site, days).version.values == 3 * days
    site.data.write_bytes(wide(values[:, :101]).rstrip()[:-lost])
    assert_held(site, words)


def test_a_log_that_has_lost_its_last_items_is_held(tmp_path):
    values = counts(5)
    site = stored(tmp_path, values, frequency="daily", aggregate="sum", absent="zero")
    write_counts(site.data, values[:4, :101])
    assert_held(site, "'s04'")


@SIZES
@pytest.mark.parametrize("days", [101, 14], ids=["whole history", "last fortnight"])
def test_another_configs_data_is_held(tmp_path, series, days):
    site, other = stored(tmp_path, counts(series)), 2 * counts(series, seed=1)[:, :101] + 500
    other[:, : 101 - days] = np.nan
    write_counts(site.data, other)
    assert_held(site, "changes|far from those stored")
    write_counts(site.data, other, ["s00", *(f"other {row}" for row in range(1, series))])
    assert_held(site, "looks broken")


def test_a_day_of_zeros_is_held_in_three_series_too(tmp_path):
    values = counts(3)
    site = stored(tmp_path, values)
    values[:, 100] = 0
    write_counts(site.data, values)
    assert_held(site, "are zero")


def _spike(values):
    values[0, 100] *= 300


def _provisional(values):
    values[:, 98:100] *= 2
    values[:, :96] = np.nan


def _deleted(values):
    values[7] = np.nan


def _busy_day(values):
    values[:, 100] *= 4


@pytest.mark.parametrize("event", [_spike, _provisional, _deleted, _busy_day])
def test_what_really_happens_gets_in(tmp_path, event):
    values = counts()
    site = stored(tmp_path, values)
    event(values)
    write_counts(site.data, values)
    assert take(site, 101).version.number == 2


def test_so_does_a_slump_that_came_a_year_ago_too(tmp_path):
    site, values = Site(tmp_path), counts(3, 500)
    values[:, [85, 450]] = 1
    write_counts(site.data, values)
    take(site, 450)
    assert take(site, 451).version.number == 2


def last_step(site, now, as_of=None):
    taken = intake.take_in(site.config, as_of and clock.parse(as_of), now.replace(tzinfo=UTC))
    return taken.version.grid.label(taken.end - 1), taken.overdue


def write_steps(site, last, step, newest=100.0):
    times = [last - back * step for back in range(200)]
    pl.DataFrame({"time": times, "y": [float(newest), *(100.0 + back % 3 for back in range(199))]}).write_csv(site.data)


@pytest.mark.parametrize(
    ("named", "now", "newest", "settings", "is_used"),
    [
        ("2024-03-10", "2024-03-11", 100, {}, True),  # A Sunday, as pandas names weeks.
        ("2024-03-10", "2024-03-15", 100, {}, True),
        ("2024-03-08", "2024-03-09", 30, {}, True),  # A Friday.
        ("2024-03-10", "2024-03-12", 30, {}, False),  # Two days of a week that starts on Sunday.
        ("2024-03-10", "2024-03-10", 100, {}, False),
        ("2024-03-11", "2024-03-13", 100, {}, False),  # A Monday.
        ("2024-03-11", "2024-03-13", 30, {"weeks_end": True}, True),
        ("2024-03-10", "2024-03-11", 100, {"weeks_end": False}, False),
    ],
)
@pytest.mark.parametrize("replayed", [False, True])
def test_a_week_that_is_named_for_its_last_day_is_over(tmp_path, named, now, newest, settings, is_used, replayed):
    site, last = Site(tmp_path, **settings), datetime.fromisoformat(named)
    write_steps(site, last, timedelta(weeks=1), newest)
    used, _ = last_step(site, datetime.fromisoformat(now) + timedelta(hours=4), now if replayed else None)
    assert used == f"{last - timedelta(weeks=not is_used):%F}"


def test_a_replay_does_not_take_a_later_week_for_a_finished_one(tmp_path):
    write_steps(site := Site(tmp_path), datetime(2024, 3, 31), timedelta(weeks=1))
    assert last_step(site, datetime(2025, 1, 1), "2024-03-11") == ("2024-03-03", 0)


@pytest.mark.parametrize(
    ("last", "newest", "used"),
    [(12, 100, 12), (13, 5, 12), (4, 20, 3), (3, 100, 3), (-5, 100, -5)],
    ids=["Seoul", "Seoul, an hour under way", "UTC, an hour under way", "UTC", "Los Angeles"],
)
def test_hours_without_a_zone_are_all_used_and_none_is_late(tmp_path, last, newest, used):
    site, midnight = Site(tmp_path), datetime(2024, 3, 11)
    write_steps(site, midnight + timedelta(hours=last), timedelta(hours=1), newest)
    assert last_step(site, midnight + timedelta(hours=4, minutes=10)) == (
        f"{midnight + timedelta(hours=used):%F %R}",
        0,
    )
