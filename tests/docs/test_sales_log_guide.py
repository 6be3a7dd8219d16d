import re
import shlex
from datetime import date

import polars as pl
import pytest
from conftest import ROOT

from nightcast.cli import main

GUIDE = (ROOT / "docs/sales-log.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def test_the_guide_leads_from_an_order_log_to_daily_demand(prefect_api, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(blocks("python"))
    (tmp_path / "shop.yaml").write_text(blocks("yaml"))
    for line in blocks("sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line
    assert set(blocks("text").splitlines()) <= set(capsys.readouterr().out.splitlines())

    demand, is_sunday = pl.read_csv("demand.csv", try_parse_dates=True), pl.col("time").dt.weekday() == 7
    assert demand["time"].min() == date(2024, 7, 1) and demand.height == 3 * 14
    assert demand.filter(is_sunday)["q95"].max() == 0
    means = dict(demand.filter(~is_sunday).group_by("series_id").agg(pl.col("mean").mean()).iter_rows())
    assert means == pytest.approx({"Roll": 96.5, "Loaf": 23.5, "Cake": 0.6}, rel=0.1, abs=0.2)
    assert demand.filter(series_id="Cake")["forecast"].max() == 0
