"""Decides how tonight's challenger is trained, and continues the champion's members for a warm one."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from nightcast.data_contracts.config import Config
from nightcast.data_contracts.operations import Operations
from nightcast.data_contracts.source import Source
from nightcast.models import registry
from nightcast.models.base import Fitted
from nightcast.tasks import featurize
from nightcast.tasks.cache import cached, folder_digest
from nightcast.tasks.forecaster import Forecaster
from nightcast.tasks.ingest import Reading
from nightcast.tasks.nightly.clock import steps_in
from nightcast.tasks.nightly.ledger import Ledger, Night, Training
from nightcast.tasks.stages import panel_in

PROMISE = {"horizon", "gap", "metric", "quantiles", "thresholds", "static", "past", "future", "holidays"}
RECIPE = PROMISE | set(Config.model_fields) - {*Source.model_fields, *Operations.model_fields, "name", "out"}
GATE_DAYS = 7
DRIFT = "drift"


def digest(config: Config, settings: set[str]) -> str:
    return hashlib.sha256(config.model_dump_json(include=settings).encode()).hexdigest()[:12]


def defender(ledger: Ledger, night: Night) -> Night | None:
    """The night that trained the champion, if that forecasts what the settings now ask for."""
    champion = ledger.night(ledger.champions[-1]) if ledger.champions else None
    return champion if champion and champion.promise == night.promise else None


def choose(config: Config, ledger: Ledger, night: Night) -> tuple[Training, str]:
    """How to train, and why."""
    if not defender(ledger, night):
        return "full", "the settings ask for another kind of forecast" if ledger.champions else "the first night"
    if night.number <= ledger.held_until:
        return "none", "a rollback holds the champion"
    fulls = [one for one in ledger.nights if one.training == "full" and one.has_model]
    if fulls[-1].recipe != night.recipe:
        return "full", "the settings changed"
    if ledger.regular[-1].decision == "failed":
        return "full", "the last training failed"
    if night.number - fulls[-1].number >= config.full_every:
        return "full", "the cadence"
    # Lasting drift earns another retrain once the gate has let go of the days on which it began.
    answered = any(one.cause == DRIFT and night.number - one.number < GATE_DAYS for one in fulls)
    if night.drift and config.full_on_drift and not answered:
        return "full", DRIFT
    return "warm", "an ordinary night"


def held_steps(config: Config, data: Path, champion: Path | None) -> int:
    """How many of the last steps tonight's training leaves for the gate. The champion has seen none of them."""
    panel = panel_in(data)
    tenth = int(np.median(panel.lengths[panel.lengths > 0])) // 10
    held = config.gate_steps or max(min(steps_in(panel.grid, GATE_DAYS), tenth), 1)
    return min(held, int(panel.ends.max()) - Forecaster.load(champion).trained_until) if champion else held


def hold_back(data: Path, steps: int) -> Path:
    """A saved `Reading` without its last steps."""

    def write(folder: Path) -> None:
        reading = Reading.load(data)
        replace(reading, panel=reading.panel.until(reading.panel.cutoff(steps))).save(folder)

    return cached("hold-back", [data.name, steps], write)


def warm_member(
    model: Path, name: str, seed: int, data: Path, features: Path, effort: float, time_limit: float | None
) -> Path:
    """One of the champion's members, trained on for the share `effort` of its first training."""

    def write(folder: Path) -> None:
        fitted = Forecaster.load(model).ensemble.members[name][seed]
        ready = featurize.attach(panel_in(data), pl.read_parquet(features / "features.parquet", glob=False))
        started = time.monotonic()
        fitted.model.fit(ready, fitted, effort, time_limit).save(folder / "model")
        (folder / "facts.json").write_text(json.dumps({"name": name, "seconds": time.monotonic() - started}))

    return cached("warm", [folder_digest(model), name, seed, features.name, effort, time_limit], write)


def warm_ensemble(model: Path, data: Path, parts: Sequence[Path]) -> tuple[Path, float]:
    """The champion with its members replaced, and the seconds that they took. Its weights and intervals stay."""
    facts = [json.loads((part / "facts.json").read_text()) for part in parts]

    def write(folder: Path) -> None:
        champion, members = Forecaster.load(model), dict[str, list[Fitted]]()
        for part, fact in zip(parts, facts, strict=True):
            members.setdefault(fact["name"], []).append(registry.load(part / "model"))
        ensemble, end = replace(champion.ensemble, members=members), int(panel_in(data).ends.max())
        replace(champion, ensemble=ensemble, trained_until=end).save(folder / "model")

    folder = cached("warm-ensemble", [part.name for part in parts], write)
    return folder / "model", sum(fact["seconds"] for fact in facts)
