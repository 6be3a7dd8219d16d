import re
import shlex
import shutil

import polars as pl
from conftest import ROOT

from nightcast.cli import main

GUIDE = (ROOT / "docs/air-quality.md").read_text(encoding="utf-8")


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


def test_the_guide_leads_from_raw_files_to_tomorrows_chance(real_data, prefect_api, tmp_path, monkeypatch):
    for folder in ("air", "weather"):
        (tmp_path / folder).mkdir()
        for path in real_data.glob(f"seoul/{folder}_20*"):
            shutil.copy(path, tmp_path / folder)
    brief_training = "models: [{name: mlp, options: {steps: 30}}]\n"
    (tmp_path / "pm25.yaml").write_text(blocks("yaml") + brief_training, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for line in blocks("sh").splitlines():
        assert main(shlex.split(line)[1:]) == 0, line

    report = (tmp_path / "runs/pm25/report.html").read_text(encoding="utf-8")
    assert all(words in report for words in ("Thresholds", "Brier score", "Usual rate", "False alarms"))
    days, hours = pl.read_csv("tomorrow.csv"), pl.read_csv("hours.csv")
    assert days.select("series_id", "day").rows() == [("종로구", "2022-03-08"), ("종로구", "2022-03-09")]
    assert 0 < days[1, "p_above_75"] <= days[1, "p_above_35"] < 1
    assert (hours.height, hours[0, "time"]) == (48, "2022-03-08 18:00:00")
    assert (hours["p_above_75"] <= hours["p_above_35"]).all()
