"""Publishes and rolls back. Both end in one rename of the link `current`, and until then nothing has changed."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.ensemble.predictor import Predictor
from nightcast.tasks.ensemble.saving import IN_RUN, load_model, write_model
from nightcast.tasks.ensemble.tables import ForecastTables
from nightcast.tasks.nightly import alerts, monitoring, report
from nightcast.tasks.nightly.disk import numbered, numbers_in, read_record, root_of
from nightcast.tasks.nightly.intake import Active
from nightcast.tasks.nightly.ledger import Ledger, Night
from nightcast.tasks.report.results import Results
from nightcast.tasks.report.run_folder import REPORT, write_forecast
from nightcast.tasks.report.verdict import baseline_errors
from nightcast.tasks.storage.atomic import atomic, durable_folder, flush
from nightcast.tasks.storage.tables import write_table
from nightcast.tasks.validate.verdicts import Verdict

RETIRED, ALERTS = "retired.csv", "alerts.csv"


@dataclass(frozen=True)
class Issue:
    """A night's forecast, with the model and the data that it came from."""

    predictor: Predictor
    active: Active
    verdicts: list[Verdict]
    tables: ForecastTables
    alerts: pl.DataFrame | None = None  # A night that is filled in later has none.


def _model_folder(config: Config, number: int) -> Path:
    return numbered(root_of(config.name) / "models", number)


def is_kept(config: Config, number: int) -> bool:
    return _model_folder(config, number).exists()


def model_of(config: Config, number: int) -> Predictor:
    """The model that a night trained. One that is damaged, or too new, is refused."""
    return load_model(_model_folder(config, number), config.model_names)


def _switch(config: Config, ledger: Ledger) -> None:
    root = root_of(config.name)
    release = numbered(root / "releases", max(numbers_in(root / "releases"), default=0) + 1)
    with durable_folder(release) as draft:
        forecast = numbered(root / "forecasts", ledger.published.number)
        shutil.copytree(
            forecast, draft, copy_function=os.link, dirs_exist_ok=True, ignore=lambda *_: [alerts.FILE, report.EXPLORER]
        )
        shutil.copytree(_model_folder(config, ledger.champions[-1]), draft / IN_RUN, copy_function=os.link)
        (draft / REPORT).write_text(report.page(config, ledger), encoding="utf-8")
        (draft / "ledger.json").write_text(ledger.model_dump_json(), encoding="utf-8")
    with atomic(root / "current") as link:
        link.symlink_to(release.relative_to(root))
    flush(root)


def refresh_page(config: Config) -> None:
    """Bring the published page's alarms up to date. It needs no lock, since a run that hangs would be holding it."""
    release = (root_of(config.name) / "current").resolve()
    if (release / REPORT).exists():
        page = report.page(config, read_record(release / "ledger.json", Ledger))
        if page != (release / REPORT).read_text(encoding="utf-8"):
            with atomic(release / REPORT) as draft:
                draft.write_text(page, encoding="utf-8")


def publish(config: Config, ledger: Ledger, night: Night, challenger: Predictor | None, issue: Issue) -> Ledger:
    """Keep the night's model and forecast, and enter it in the ledger."""
    root, issuer, panel = root_of(config.name), issue.predictor, issue.active.reading.panel
    if challenger:
        with durable_folder(_model_folder(config, night.number)) as draft:
            write_model(challenger, draft)
    with durable_folder(numbered(root / "forecasts", night.number)) as draft:
        write_forecast(issue.tables, issue.verdicts, config, draft)
        errors = monitoring.live_errors(root, ledger, panel, issuer.goal)
        results = Results.of(issuer, panel, issue.tables, errors, "earlier forecast", issue.alerts)
        results.write(draft)
        report.write_explorer(results, draft)
        write_table(issue.active.retired, draft / RETIRED)
        if issue.alerts is not None:
            write_table(issue.alerts.drop("position"), draft / ALERTS)
            write_table(issue.alerts, draft / alerts.FILE)
    with durable_folder(numbered(root / "issued", night.number)) as draft:
        monitoring.write_samples(issuer, panel, issue.tables, draft)
    night.metric, night.backtest = issuer.goal.metric, issuer.of_ensemble("error")
    night.backtest_baselines = baseline_errors(issuer)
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
    model_of(config, ledger.champions[-1])  # Refuses one that is damaged.
    ledger.held_until = len(ledger.nights) + config.hold_nights
    _switch(config, ledger)
    return ledger
