"""Numbers that stand for no value."""

import pytest
from readings import long, read, refusal, saved, series

from nightcast.data_contracts.settings.reading import Source
from nightcast.tasks.ingest.stage import ingest


@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([3, 1400, -200, -200, -200, 250], -200),
        ([3, 1400, -200, 250], None),
        ([40, 62.5, -200, -35.5, 18], None),
        ([999, 1998, -999, 0], None),
        ([-12.5, 30, -9999, 4], -9999),
        ([-12.5, 30, -999, 4], -999),
        ([-99.9, 0.4, 2.5], -99.9),
        ([21, -1, 35, -1, -1, 48, 19], None),
        ([20, 9999, 31, 9999], 9999),
        ([130, -200, -170, 55], None),
        ([100, -200, 300, 0], None),
        ([-9999, -12000, 4000], None),
        ([5, 2, 1, 0, -1, -1, 0, 1, -1, 3], None),
        ([8000, 9999, 7500, 9999], None),
    ],
)
def test_sentinels_go_and_real_extremes_stay(values, code):
    kept = [None if value == code else value for value in [7, *values]] if code else values
    frame = long(a=[7, *values] if code else values, flows=[-50_000, 3])
    assert series(read(frame))["a"] == kept
    assert None not in series(read(frame, sentinels=False))["a"]


@pytest.mark.parametrize("code", [-1, -99, -200])
def test_a_repeated_value_that_may_be_a_code_or_a_refund_is_a_question(code):
    frame = long(a=[21.5, code, 35.2, code, 48.1, code, 19.9])
    assert f"--missing={code}" in refusal(frame)
    assert (
        series(read(frame, missing=code))["a"].count(None) == series(read(frame, sentinels=False))["a"].count(code) == 3
    )


def test_a_code_that_one_series_shows_counts_in_the_others():
    reading = read(long(a=[30, -200, 41, 52, 47], b=[30, -200, -200, -200, 44]))
    assert series(reading)["a"] == [30, None, 41, 52, 47]


def test_only_notes_of_dropped_values_are_warnings(tmp_path, caplog):
    data = saved(tmp_path, "Sales\n\ndate,y\n2024-01-01,1\n2024-01-02,-9999\n2024-01-03,2\n")
    weather = saved(tmp_path, "date,temp\n13.01.2024,3\n01.01.2024,-999\n02.01.2024,4\n", "weather.csv")
    notes = ingest(Source(data=data, join=weather, past="temp")).notes
    warnings = [note.text for note in notes if note.warning]
    assert [text.partition(" as missing")[0] for text in warnings] == [
        "Read the sentinel -9999",
        "In weather.csv: read the sentinel -999",
    ]
    assert len(notes) > len(warnings)
    assert [record.message for record in caplog.records if record.levelname == "WARNING"] == warnings


def test_a_sentinel_in_a_column_per_date_is_a_warning(tmp_path):
    reading = read(saved(tmp_path, "Page,2024-01-01,2024-01-02,2024-01-03\na,1,-9999,2\n"))
    assert [note.warning for note in reading.notes] == [True]
