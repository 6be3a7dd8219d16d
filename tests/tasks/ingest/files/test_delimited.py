"""Delimited text, as people save it."""

import pytest
from readings import read, saved, series, span


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        ("date,Größe\n2024-01-30,1200.5\n2024-01-31,\n2024-02-01,-3\n", "cp1252"),
        ("date\tGröße\r\n2024-01-30\t1200.5\r\n2024-01-31\tn/a\r\n2024-02-01\t-3\r\n", "utf-16"),
        ("date,Größe\r2024-01-30,1200.5\r2024-01-31,#N/A\r2024-02-01,-3", "utf-8"),
        ("sep=;\ndate;Größe\n30.01.2024;1.200,5\n31.01.2024;-\n01.02.2024;−3\n;\n;\n", "utf-8"),
        ('Sales\nExported:,2024-03-01\n\ndate,Größe\n1/30/2024,"$1,200.50"\n2/1/2024,(3)\nTotal,1197.5\n', "utf-8"),
        ("date, Größe\n(day), (kg)\n2024-01-30, 1200.5\n\n2024-02-01, -3\nSource: our scales\n", "utf-8"),
        ("date,Größe\n2024-01-30,1200.5\ndate,Größe\n2024-02-01,-3,\n", "utf-8"),
        (",date,Größe\n0,45321,1200.5\n1,45323,-3\n", "utf-8"),
    ],
)
def test_files_as_people_save_them(tmp_path, content, encoding):
    reading = read(saved(tmp_path, content, encoding=encoding), frequency="daily")
    assert (series(reading), span(reading)[1]) == ({"Größe": [1200.5, None, -3]}, "2024-01-30")
