"""Publishes and rolls back. Both end in one rename of the link `current`, and until then nothing has changed."""

import filecmp
import os
import shutil
from pathlib import Path

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import NightcastError
from nightcast.tasks.cache import atomic
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.nightly import live, report
from nightcast.tasks.nightly.disk import flush, numbered, numbers_in, root_of, sealed
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.publish import copy_forecast

COPIED = ("report.html", "retired.csv", "daily.csv", "forecast.parquet")
MARK = ".nightcast-nightly"


def model_of(config: Config, number: int) -> Path:
    return numbered(root_of(config.name) / "models", number)


def _switch(config: Config, ledger: Ledger) -> None:
    root = root_of(config.name)
    release = numbered(root / "releases", max(numbers_in(root / "releases"), default=0) + 1)
    with sealed(release) as draft:
        forecast = numbered(root / "forecasts", ledger.published.number)
        shutil.copytree(forecast, draft, copy_function=os.link, dirs_exist_ok=True)
        shutil.copytree(model_of(config, ledger.champions[-1]), draft / "model", copy_function=os.link)
        (draft / "report.html").write_text(report.page(config, ledger), encoding="utf-8")
        (draft / "ledger.json").write_text(ledger.model_dump_json(), encoding="utf-8")
    with atomic(root / "current") as link:
        link.symlink_to(release.relative_to(root))
    flush(root)


def publish(
    config: Config, ledger: Ledger, night: Night, challenger: Path | None, data: Path, checked: Path, forecast: Path
) -> Ledger:
    """Keep the night's model and forecast, and enter it in the ledger."""
    root = root_of(config.name)
    if challenger:
        with sealed(model_of(config, night.number)) as draft:
            shutil.copytree(challenger, draft, dirs_exist_ok=True)
    forecaster = Forecaster.load(model_of(config, night.champion))
    with sealed(numbered(root / "forecasts", night.number)) as draft:
        copy_forecast(checked, forecast, draft)
        shutil.copyfile(data / "retired.csv", draft / "retired.csv")
    with sealed(numbered(root / "issued", night.number)) as draft:
        live.sample_of(forecaster, data, forecast).write_parquet(draft / live.SAMPLE)
    backtest = forecaster.leaderboard.filter(model="ensemble")["error"].item()
    night = night.model_copy(update={"metric": forecaster.goal.metric, "backtest": backtest})
    champions = [*ledger.champions, night.number] if night.decision == "promoted" else ledger.champions
    changes = {"nights": [*ledger.nights, night], "champions": champions[-config.keep_champions - 1 :]}
    _switch(config, ledger := ledger.model_copy(update=changes))
    return ledger


def roll_back(config: Config) -> Ledger:
    """Restore the previous champion and the last forecast that it issued, and bar challengers for some nights."""
    ledger = Ledger.load(root_of(config.name))
    if len(ledger.champions) < 2:
        raise NightcastError(
            f"{config.name!r} has no earlier champion to go back to; `nightcast status` shows its past."
        )
    ledger.night(ledger.champions.pop()).rolled_back = True
    Forecaster.load(model_of(config, ledger.champions[-1]))  # Refuses one that is damaged.
    ledger.held_until = len(ledger.nights) + config.hold_nights
    _switch(config, ledger)
    return ledger


def check_out(config: Config) -> None:
    """Refuse an `out` folder in which the copies would overwrite files that this config did not write."""
    if config.out is None:
        return
    folder = Path(config.out).expanduser()
    if not ((folder / MARK).exists() and (folder / MARK).read_text(encoding="utf-8") == config.name):
        if taken := [path for path in (folder, *(folder / name for name in COPIED)) if path.is_file()]:
            raise NightcastError(f"The night would overwrite {taken[0]}; move it, or set `out` to another folder.")
        with atomic(folder / MARK) as draft:
            draft.write_text(config.name, encoding="utf-8")


def copy_out(config: Config) -> None:
    """Bring the copies in the `out` folder up to date, each file whole."""
    for name in COPIED if config.out else ():
        source, copy = root_of(config.name) / "current" / name, Path(str(config.out)).expanduser() / name
        if not source.exists():
            copy.unlink(missing_ok=True)
        elif not (copy.exists() and filecmp.cmp(source, copy)):
            with atomic(copy) as draft:
                shutil.copy2(source, draft)
                flush(draft)
