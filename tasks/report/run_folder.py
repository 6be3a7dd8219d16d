"""A run's folder. Nothing in it changes until the whole run has succeeded."""

from datetime import datetime
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.grid import Grid
from nightcast.data_contracts.locations import last_name
from nightcast.data_contracts.settings.config import Config
from nightcast.models.uncertainty.exceedance import has_days
from nightcast.tasks.ensemble.saving import IN_RUN, MANIFEST, model_files, write_model
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.ingest.stage import input_files
from nightcast.tasks.report.page import Findings
from nightcast.tasks.report.results import FORECAST, SERIES, TOTALS
from nightcast.tasks.storage.owned import OwnedFolder
from nightcast.tasks.storage.tables import write_table
from nightcast.tasks.validate.data_docs import write_data_docs
from nightcast.tasks.validate.verdicts import Verdict

DAYS, REPORT = "daily.csv", "report.html"
BACKTEST, LEADERBOARD, CONFIG = "backtest.parquet", "leaderboard.csv", "config.yaml"
TOTALS_LEADERBOARD = "leaderboard_totals.csv"
_DATA_DOCS = [
    f"data_docs/{suite}/{name}" for suite in ("input", "forecast") for name in ("index.html", f"{suite}.json")
]
_ALWAYS = [FORECAST, REPORT, BACKTEST, LEADERBOARD, CONFIG, f"{IN_RUN}/{MANIFEST}", *_DATA_DOCS]


def _unrecorded(folder: Path) -> list[str]:
    """The files of a whole run by release 0.1."""
    if not all((folder / name).is_file() for name in _ALWAYS):
        return []
    names = {*_ALWAYS, *(f"{IN_RUN}/{name}" for name in model_files(folder / IN_RUN))}
    if (folder / DAYS).is_file():
        with (folder / DAYS).open("rb") as file:
            if file.readline(100).startswith(b"series_id,day,mean,p_above_"):
                names.add(DAYS)
    return sorted(names)


def destination(config: Config, grid: Grid) -> OwnedFolder:
    """The run's folder. One in which the run would harm a user's file, or its own input, is refused."""
    new = Path("runs", f"{config.name}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-4])
    path = Path(config.out or new).expanduser().resolve()
    if config.data and path == Path(config.data).resolve():
        raise NightcastError(f"{path} is the data, which the run's tables would join; give --out another folder.")
    folder = OwnedFolder(path, "run", _unrecorded(path))
    days = [DAYS] if config.thresholds and has_days(grid) else []
    folder.check(
        [*_ALWAYS, SERIES, *days, *([TOTALS, TOTALS_LEADERBOARD] if config.totals else [])], input_files(config)
    )
    return folder


def write_forecast(forecast: ForecastTables, verdicts: list[Verdict], config: Config, folder: Path) -> None:
    """Write a forecast's tables, and the Data Docs of both contracts, into a folder that is being filled."""
    write_table(forecast.table, folder / FORECAST)
    if (days := forecast.days) is not None:
        write_table(days, folder / DAYS)
    if forecast.totals:
        write_table(forecast.totals.table, folder / TOTALS)
    subject = f"{config.name}, from {last_name(config.data)}" if config.data else config.name
    for name, found in {"input": verdicts, "forecast": forecast.verdicts}.items():
        write_data_docs(found, folder / "data_docs" / name, subject, f"../../{REPORT}")


def report(config: Config, findings: Findings, folder: OwnedFolder) -> None:
    """An earlier run in the folder is replaced. Other files there are left as they are."""
    predictor, page = findings.predictor, findings.page()
    with folder.replacing() as draft:
        write_forecast(findings.forecast, findings.verdicts, config, draft)
        findings.results.write(draft)
        write_model(predictor, draft / IN_RUN)
        findings.evaluation.backtest.write_parquet(draft / BACKTEST)
        write_table(predictor.leaderboard, draft / LEADERBOARD)
        if predictor.totals:
            write_table(predictor.totals.leaderboard, draft / TOTALS_LEADERBOARD)
        (draft / REPORT).write_text(page, encoding="utf-8")
        resolved = config.changed(out=None, metric=predictor.metric)
        (draft / CONFIG).write_text(resolved.to_yaml(), encoding="utf-8")
