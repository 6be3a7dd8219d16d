"""Decimal marks, and words for no value."""

from readings import read, refusal, saved, series

from nightcast.tasks.ingest.files import delimited


def test_a_decimal_mark_that_first_shows_late_in_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    content = "time;y\n" + "".join(f"{step};7\n" for step in range(99))
    assert series(read(saved(tmp_path, content + "99;0,125\n")))["y"][-1] == 0.125
    assert "--decimal" in refusal(saved(tmp_path, content + "99;1,125\n"))


def test_declared_missing_values(tmp_path):
    path = saved(tmp_path, "time,y\n1,5\n2,0\n3,down\n4,6\n")
    assert series(read(path, missing=[0, "Down"])) == {"y": [5, None, None, 6]}
