"""Text in the encodings that people's programs write."""

import pytest
from readings import long, read, refusal, saved, series

from nightcast.data_contracts.reading import Note
from nightcast.tasks.ingest.files.encoding import SAMPLE_BYTES


def test_utf8_with_many_accents_is_not_taken_for_korean(tmp_path):
    long(**{"Taë Lügö-Feçvéfâ": range(40)}).write_csv(tmp_path / "data.csv")
    assert read(tmp_path / "data.csv").panel.ids.tolist() == ["Taë Lügö-Feçvéfâ"]


@pytest.mark.parametrize("layout", ["long", "wide"])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", ["Zürich", "서울"]),
        ("utf-8-sig", ["Zürich", "서울"]),
        ("utf-8-sig", ["north", "south"]),
        ("utf-16", ["Zürich", "서울"]),
        ("utf-16", ["north", "south"]),
        ("cp949", ["부산", "서울"]),
        ("cp949", ["김밥", "똠방각하"]),
        ("cp1252", ["Genève", "Zürich"]),
        ("cp1252", ["Price €", "Temp °C"]),
        ("shift_jis", ["大阪", "東京"]),
        ("cp1250", ["Gdańsk", "Łódź"]),
    ],
)
def test_names_are_read_as_they_were_written(tmp_path, encoding, names, layout):
    frame = long(**dict.fromkeys(names, range(60)))
    if layout == "wide":
        frame = frame.pivot("series_id", index="time")
    assert read(saved(tmp_path, frame.write_csv(), encoding=encoding)).panel.ids.tolist() == names


def test_a_guess_is_noted_and_the_setting_overrides_it(tmp_path):
    path = saved(tmp_path, "time,Größe\n1,5\n2,6\n", encoding="cp1252")
    assert read(path).notes == [Note("Decoded as cp1252; `encoding` names another.")]
    reading = read(path, encoding="cp1251")
    assert (reading.panel.ids.tolist(), reading.notes) == (["GrцЯe"], [])


def test_utf8_may_be_named_for_a_file_with_a_byte_order_mark(tmp_path):
    path = saved(tmp_path, "shop,time,y\na,1,5\na,2,6\n", encoding="utf-8-sig")
    assert series(read(path, encoding="utf-8", id="shop")) == {"a": [5, 6]}


@pytest.mark.parametrize("separator", [",", ";"])
@pytest.mark.parametrize("place", [SAMPLE_BYTES - 1, SAMPLE_BYTES + 5000])
def test_a_first_accent_that_comes_late_is_never_garbled(tmp_path, separator, place):
    """The first place cuts a character in two at the end of the sample."""
    name = "a" * 1000
    start = "series_id,time,y\n" + "".join(f"{name},{step},1\n" for step in range((place - 3000) // 1008))
    late = "Z" * (place - len(start)) + "ürich"
    content = f"{start}{late},1,5\n".replace(",", separator)
    assert read(saved(tmp_path, content)).panel.ids.tolist() == [late, name]
    path = saved(tmp_path, content, encoding="cp1252")
    assert read(path, encoding="cp1252").panel.ids.tolist() == [late, name]
    if place > SAMPLE_BYTES:
        assert "Set `encoding`" in refusal(path)
