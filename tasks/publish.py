"""Writes a run's folder. Nothing in it changes until the whole run has succeeded."""

import shutil
import tempfile
from datetime import datetime
from pathlib import Path

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.forecaster import MANIFEST, Forecaster
from nightcast.tasks.ingest.export import write_table

ENTRIES = (
    "model",
    "config.yaml",
    "leaderboard.csv",
    "backtest.parquet",
    "daily.csv",
    "data_docs",
    "report.html",
    "forecast.parquet",
)


def destination(config: Config) -> Path:
    """The run's folder. One in which the run would overwrite anything but an earlier run is refused."""
    if config.out is None:
        return Path("runs", f"{config.name}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-4]).resolve()
    folder = Path(config.out).expanduser().resolve()
    if blocker := next((path for path in (folder, *folder.parents) if path.is_file()), None):
        raise NightcastError(f"{blocker} is a file, so it cannot hold the run; give --out a folder.")
    if str(folder) == config.data:
        raise NightcastError(f"{folder} is the data, which the run's tables would join; give --out another folder.")
    taken = [name for name in ENTRIES if (folder / name).exists()]
    if taken and not (folder / "model" / MANIFEST).exists():
        raise NightcastError(f"The run would overwrite {folder / taken[0]}; give --out another folder.")
    return folder


def copy_forecast(checked: Path, forecast: Path, folder: Path) -> None:
    """Copy a forecast's tables, and the Data Docs of both contracts, into a folder that is being filled."""
    for name in ("forecast.parquet", "daily.csv"):
        if (forecast / name).exists():
            shutil.copyfile(forecast / name, folder / name)
    shutil.copytree(checked / "docs", folder / "data_docs" / "input")
    shutil.copytree(forecast / "docs", folder / "data_docs" / "forecast")


def publish(config: Config, folder: Path, checked: Path, ensemble: Path, forecast: Path, report: Path) -> Path:
    """An earlier run in the folder is replaced. Other files there are left as they are."""
    forecaster = Forecaster.load(ensemble)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder) as name:
        draft = Path(name)
        copy_forecast(checked, forecast, draft)
        shutil.copytree(ensemble / "model", draft / "model")
        shutil.copyfile(ensemble / "backtest.parquet", draft / "backtest.parquet")
        shutil.copyfile(report / "report.html", draft / "report.html")
        write_table(forecaster.leaderboard, draft / "leaderboard.csv")
        resolved = config.changed(out=None, metric=forecaster.goal.metric)
        (draft / "config.yaml").write_text(resolved.to_yaml(), encoding="utf-8")
        for entry in ENTRIES:
            if (folder / entry).is_dir() or ((folder / entry).exists() and not (draft / entry).exists()):
                (folder / entry).rename(draft / f"earlier-{entry}")
            if (draft / entry).exists():
                (draft / entry).replace(folder / entry)
    return folder
