"""When a night is due, and what is said if it does not finish."""

from datetime import UTC, datetime, timedelta

import pytest
from nights import BASELINE, Site, counts, day, events, write_counts

from nightcast import NightcastError
from nightcast.cli import main
from nightcast.data_contracts.grid import Grid
from nightcast.tasks.nightly import attendance, report
from nightcast.tasks.nightly.gate import ruling
from nightcast.tasks.nightly.ledger import Accuracy, Gate, Ledger, Score


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_a_scheduled_night_is_missed_three_hours_after_it_is_due_and_told_once(tmp_path):
    config = Site(tmp_path, timezone="Asia/Seoul").config
    assert attendance.next_night(config) is None
    attendance.schedule([config], at("2024-03-01 12:00"))
    assert attendance.next_night(config) == (at("2024-03-01 19:00"), at("2024-03-01 22:00"))
    assert attendance.missed(config, at("2024-03-01 21:59")) is None
    assert "due at 2024-03-01 19:00 UTC" in attendance.untold(config, at("2024-03-01 22:01"))
    attendance.mark_told(config, at("2024-03-01 22:01"))
    assert not attendance.untold(config, at("2024-03-02 21:00")) and attendance.untold(config, at("2024-03-02 22:01"))

    attendance.schedule([config.changed(schedule="0 5 * * *")], at("2024-03-02 23:00"))
    assert attendance.missed(config, at("2024-03-02 23:00"))
    attendance.finish(config, at("2024-03-01 20:00"), Grid("day"))  # A late run of the first night.
    assert "2024-03-02 20:00" in attendance.missed(config, at("2024-03-02 23:30"))
    attendance.finish(config, at("2024-03-02 23:40"), Grid("day"))
    assert attendance.missed(config, at("2024-03-03 22:59")) is None


@pytest.mark.parametrize(
    ("settings", "grid", "due"),
    [
        ({}, Grid("second", 3600), "2024-03-02 02:00"),
        ({}, Grid("day", 7), "2024-03-08 02:00"),
        ({"schedule": "0 2 * * 1-5"}, Grid("day"), "2024-03-04 02:00"),
    ],
)
def test_without_up_a_night_is_due_by_the_config_or_the_data(tmp_path, settings, grid, due):
    config = Site(tmp_path, deadline=10, **settings).config
    attendance.finish(config, at("2024-03-01 02:00"), grid)
    assert attendance.next_night(config) == (at(due), at(due) + timedelta(minutes=10))


def test_a_failed_or_missed_night_shows_everywhere(tmp_path, prefect_api, notices, browser, capsys):
    site = Site(tmp_path, models=BASELINE, notify="custom-webhook/ops", out="out")

    def alarms_on(path, hours_later=0):
        page = browser.new_page()
        page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=hours_later))
        page.goto(path.as_uri())
        found = [alarm.inner_text() for alarm in page.locator(".alarm").all() if alarm.is_visible()]
        page.close()
        return found

    site.run(100)
    published, copy = site.root / "current" / "report.html", tmp_path / "out" / "report.html"
    assert (main(["status", site.path]), alarms_on(published, 26)) == (0, [])
    assert "has not finished" in alarms_on(copy, 28)[0]  # Though nothing has run since to say so.

    write_counts(site.data, counts() * 100)
    with pytest.raises(NightcastError):
        site.run(101)
    assert main(["status", site.path, "--json"]) == 1 and "looks broken" in site.facts()["alarms"][0]
    assert all("looks broken" in alarms_on(page)[0] for page in (published, copy))

    write_counts(site.data, counts())
    (site.root / "told.json").unlink()
    attendance.Finished(due=datetime.now(UTC) - timedelta(days=3)).save(site.name)
    capsys.readouterr()
    assert main(["status", site.path]) == 1 and "has not finished" in capsys.readouterr().out
    events(notices)
    site.run(101)
    assert events(notices)[0] == "night missed"
    assert (main(["status", site.path]), alarms_on(published), alarms_on(copy)) == (0, [], [])

    ledger = Ledger.load(site.root)
    score = Score(points=9, error=30, naive=10, seasonal_naive=40)
    ledger.accuracy = Accuracy(overall=score, nominal_coverage=None, by_step={}, by_segment={})
    assert "3.0 times worse than the naive one" in report.verdict(ledger)


def test_a_store_belongs_to_one_config(tmp_path, prefect_api, capsys):
    write_counts(tmp_path / "data.csv", counts(3))
    europe, america = tmp_path / "owned.eu.yaml", tmp_path / "owned.us.yaml"
    for file in (europe, america):
        file.write_text("{data: data.csv, horizon: 7, models: [naive]}")
    assert main(["nightly", str(europe), "--as-of", day(100)]) == 0
    for command in (["nightly", "--as-of", day(101)], ["status"], ["rollback"], ["undo"]):
        assert main([*command, str(america)]) == 1
        assert f"belong to {europe}" in capsys.readouterr().err
    assert main(["status", str(europe)]) == 0
    europe.unlink()
    assert main(["nightly", str(america), "--as-of", day(101)]) == 0


def test_no_model_far_worse_than_a_naive_forecast_is_promoted(tmp_path, prefect_api, monkeypatch):
    gate = Gate(first="a", last="b", points=9, champion=90, challenger=50, seasonal_naive=60, naive=10)
    assert not ruling(gate, "mae")[0] and gate.both_lose
    assert not gate.model_copy(update={"champion": 0}).both_lose
    assert ruling(gate.model_copy(update={"naive": 30}), "mae")[0]

    site = Site(tmp_path, models=["median-of-medians"], metric="mae")
    write_counts(site.data, counts(3) * 0 + [[float(number**2) for number in range(140)]])
    with pytest.raises(NightcastError, match="far worse than both naive"):
        site.run(100)
    assert site.facts()["forecast"] is None and site.run(100, accept=True).decision == "promoted"
