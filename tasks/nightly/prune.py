"""Deletes what is old, and what a run that died left behind. The store is never pruned."""

from collections.abc import Container
from pathlib import Path

from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.disk import numbered, numbers_in, root_of
from nightcast.tasks.nightly.ledger import Ledger
from nightcast.tasks.storage.atomic import remove


def _keep(folder: Path, numbers: Container[int]) -> None:
    for number in numbers_in(folder):
        if number not in numbers:
            remove(numbered(folder, number).rename(folder / f".draft-{number}"))  # None is ever seen half deleted.


def prune(config: Config) -> None:
    """Keep the last nights; each champion that a rollback can reach, with its last forecast; and open samples."""
    root = root_of(config.name)
    ledger = Ledger.load(root)
    standing = [night for night in ledger.nights if not night.undone]
    recent = standing[-config.keep_nights :]
    models = {night.number for night in recent if night.has_model} | {night.champion for night in recent}
    forecasts = {night.number for night in (*recent, *map(ledger.newest_of, ledger.champions))}
    oldest = min((night.end for night in recent), default=0) - config.gap - config.horizon
    release = int((root / "current").readlink().name) if ledger.nights else 0
    for draft in (*root.glob(".draft-*"), *root.glob("*/.draft-*")):
        remove(draft)
    _keep(root / "models", models | set(ledger.champions))
    _keep(root / "forecasts", forecasts)
    _keep(root / "issued", {night.number for night in standing if night.end > oldest})
    _keep(root / "releases", (release - 1, release))  # Someone may still be reading the one before.
