import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from conftest import ROOT
from test_manual import shape

from nightcast.cli import main

GUIDE = (ROOT / "docs/totals.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


@pytest.mark.slow
def test_the_guide_leads_to_store_totals_and_order_quantities(real_data, prefect_api, tmp_path, monkeypatch, capsys):
    (tmp_path / "tiny_m5.csv.gz").symlink_to((real_data / "retail/tiny_m5.csv.gz").resolve())
    monkeypatch.chdir(tmp_path)
    Path("m5.yaml").write_text(blocks("yaml"))
    for line in blocks("sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    seen = shape(capsys.readouterr().out + Path("stores.csv").read_text() + Path("orders.csv").read_text())
    assert [line for line in blocks("text").splitlines() if shape(line) not in seen] == []
    exec(blocks("python"), made := {})

    stores, orders = pl.read_csv("stores.csv"), pl.read_csv("orders.csv")
    assert len(stores) == 10 * 4 and stores["mean"].sum() == pytest.approx(orders["mean"].sum())
    assert made["departments"]["mean"].sum() == pytest.approx(stores["mean"].sum())
    assert 1.2 < orders["q95"].sum() / orders["mean"].sum() < 2
    assert 0.25 < made["busy_weekends"] / stores.filter(store_id="CA_1")["mean"].sum() < 0.45
