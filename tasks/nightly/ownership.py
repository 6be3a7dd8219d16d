"""A store belongs to one config file, though two may come to the same `name`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nightcast.data_contracts.errors import NightcastError
from nightcast.data_contracts.settings.config import Config
from nightcast.tasks.nightly.disk import root_of
from nightcast.tasks.storage.atomic import atomic
from nightcast.tasks.storage.home import home

RECORD = "owner.json"


def claimant(source: str, overrides: Mapping[str, Any] | None = None) -> Path | None:
    """The file that a run stands for. Whoever gives `name` outright has chosen the store, and needs no claim."""
    path = Path(source).expanduser()
    return path.resolve() if path.exists() and not (overrides or {}).get("name") else None


def _owner(config: Config) -> Path | None:
    """Nobody, once the owner's file is gone, or the home has been moved or copied."""
    with suppress(FileNotFoundError, ValueError):
        record = json.loads((root_of(config.name) / RECORD).read_text())
        if record["home"] == str(home()) and Path(record["config"]).exists():
            return Path(record["config"])
    return None


def check(config: Config, file: Path | None) -> None:
    if file and (owner := _owner(config)) and not owner.samefile(file):
        raise NightcastError(
            f"The nights called {config.name!r} belong to {owner}, so give {file} a `name` of its own. "
            f"If it is the same config in a new place, delete {root_of(config.name) / RECORD}."
        )


def claim(config: Config, file: Path | None) -> None:
    check(config, file)
    if file and not _owner(config):
        with atomic(root_of(config.name) / RECORD) as draft:
            draft.write_text(json.dumps({"config": str(file), "home": str(home())}))
