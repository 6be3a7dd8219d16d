"""The stages as the flows run them: each takes paths and small settings, and returns a folder of the stage cache.

A folder's name is a digest of all that went into it, so it stands for its contents in later stages' keys.
"""

import inspect
import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.errors import ContractError
from nightcast.data_contracts.panel import Panel
from nightcast.data_contracts.source import Source
from nightcast.models import exceedance, registry
from nightcast.tasks import evaluate, pipeline
from nightcast.tasks import ingest as readers
from nightcast.tasks import train as training
from nightcast.tasks import validate as contracts
from nightcast.tasks.cache import cached, file_digest, folder_digest
from nightcast.tasks.featurize import learn
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.ingest.export import write_table
from nightcast.tasks.inputs import check_future, noted_reading
from nightcast.tasks.plan import Job, Plan, make_plan
from nightcast.tasks.validate.contracts import Suite

logger = logging.getLogger(__name__)


def panel_in(data: Path) -> Panel:
    return readers.Reading.load(data).panel


def _reading_settings(config: Config) -> dict[str, object]:
    return config.model_dump(mode="json", include=set(Source.model_fields))


def _features_in(folder: Path) -> pl.DataFrame:
    return pl.read_parquet(folder / "features.parquet")


def ingest(config: Config) -> Path:
    """A saved `Reading`."""

    def write(folder: Path) -> None:
        logger.info("Reading %s", config.data)
        reading = noted_reading(config)
        reading.save(folder)
        panel = reading.panel
        logger.info("Read %s %s series, of up to %s steps", f"{len(panel):,}", panel.grid.name, panel.lengths.max())

    ahead = config.gap + config.horizon if config.join or config.holidays else 0  # How far covariates are laid out.
    return cached("ingest", [_reading_settings(config), ahead, file_digest(readers.source_files(config))], write)


def _hold_to_contract(suite: Suite, profile: pl.DataFrame, config: Config, folder: Path) -> None:
    from nightcast.tasks.validate.expectations import run_suite

    checks = run_suite(suite, profile, config, folder / "docs")
    try:
        contracts.enforce(checks)
    except ContractError as error:
        docs = cached("broken", str(error), lambda kept: shutil.copytree(folder / "docs", kept, dirs_exist_ok=True))
        raise ContractError(f"{error}\nData Docs: {docs / 'index.html'}") from None
    profile.write_parquet(folder / "profile.parquet")
    (folder / "checks.json").write_text(json.dumps([asdict(check) for check in checks], default=str))
    logger.info("The %s contract holds: %d checks", suite, len(checks))


def validate(config: Config, data: Path) -> Path:
    """The input's profile, checks and Data Docs."""

    def write(folder: Path) -> None:
        _hold_to_contract("input", contracts.profile_input(readers.Reading.load(data)), config, folder)

    return cached("validate", [data.name, _reading_settings(config)], write)


def plan(config: Config, data: Path) -> Plan:
    panel = panel_in(data)
    check_future(panel, config.gap + config.horizon)
    return make_plan(panel, config)


def featurize(data: Path, seasons: tuple[int, ...], neighbours: int) -> Path:
    """The features at the end of the data."""

    def write(folder: Path) -> None:
        learn(panel_in(data), seasons, neighbours).write_parquet(folder / "features.parquet")

    return cached("featurize", [data.name, seasons, neighbours], write)


def featurize_fold(data: Path, plan: Plan, index: int) -> Path:
    """The features at a fold's cutoff."""

    def write(folder: Path) -> None:
        training.features_at(panel_in(data), plan, index).write_parquet(folder / "features.parquet")

    inputs = [data.name, plan.goal.seasons, plan.neighbours, plan.folds[index], plan.backtest_series]
    return cached("featurize", inputs, write)


def train(job: Job, data: Path, plan: Plan, features: Sequence[Path]) -> Path:
    """A saved `Outcome`."""

    def write(folder: Path) -> None:
        training.train(job, panel_in(data), plan, [_features_in(one) for one in features]).save(folder)

    code = file_digest([Path(inspect.getfile(registry.entry(job.name).kind))])  # It may be the user's own.
    return cached("train", [asdict(job), code, plan.goal, [one.name for one in features]], write)


def outcomes_of(plan: Plan, trained: Sequence[Path | str]) -> list[training.Outcome]:
    """`trained` has, for each job, its folder or the error that stopped it."""
    return [
        training.Outcome.load(one) if isinstance(one, Path) else training.Outcome(job, error=one)
        for job, one in zip(plan.jobs, trained, strict=True)
    ]


def ensemble(config: Config, data: Path, plan: Plan, trained: Sequence[Path | str]) -> Path:
    """The model, and the last fold's forecasts and their breakdowns."""

    def write(folder: Path) -> None:
        reading, outcomes = readers.Reading.load(data), outcomes_of(plan, trained)
        forecaster, combination = pipeline.assemble(reading.panel, pipeline.pinned(config, reading), plan, outcomes)
        forecaster.save(folder / "model")
        evaluate.backtest_table(combination, plan.goal, config.quantiles).write_parquet(folder / "backtest.parquet")
        breakdowns = evaluate.breakdowns(combination, outcomes, plan.goal, config)
        (folder / "breakdowns.json").write_text(json.dumps(breakdowns))

    return cached("ensemble", [config.model_dump(mode="json", exclude={"out"}), data.name, trained], write)


def predict(model: Path, data: Path, features: Path, rows: tuple[int, int]) -> Path:
    """The forecasts of a range of the series, and their profile."""

    def write(folder: Path) -> None:
        forecaster = Forecaster.load(model)
        config, ready = forecaster.config, forecaster.featurized(panel_in(data), _features_in(features))
        part = ready.take(slice(*rows))
        table = forecaster.table(part)
        table.write_parquet(folder / "forecast.parquet", compression="lz4", statistics=False)
        profile = contracts.profile_forecast(table, part, config.horizon, config.quantiles)
        profile.write_parquet(folder / "profile.parquet")
        if config.thresholds and exceedance.has_days(part.grid):
            forecaster.day_table(part).write_parquet(folder / "daily.parquet")
        logger.info("Forecast %s of %s series", f"{rows[0] + len(part):,}", f"{len(ready):,}")

    return cached("predict", [folder_digest(model), features.name, rows], write)


def gather(config: Config, parts: Sequence[Path]) -> Path:
    """The whole forecast, once it has met its contract; with `thresholds`, also each day's chances."""

    def write(folder: Path) -> None:
        _hold_to_contract("forecast", pl.read_parquet([part / "profile.parquet" for part in parts]), config, folder)
        files = [part / "forecast.parquet" for part in parts]
        with pq.ParquetWriter(folder / "forecast.parquet", pq.read_schema(files[0]), compression="zstd") as writer:
            for file in files:
                writer.write_table(pq.read_table(file))
        if (parts[0] / "daily.parquet").exists():
            write_table(pl.read_parquet([part / "daily.parquet" for part in parts]), folder / "daily.csv")

    return cached("gather", [[part.name for part in parts], _reading_settings(config)], write)
