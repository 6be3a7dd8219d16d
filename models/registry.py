"""Models by name. A built-in one registers its own; a user's class is named as "module:Class".

PyTorch takes seconds to import, so it waits for the first model that is asked for.
"""

import importlib
import json
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.models import custom
from nightcast.models.base import Fitted, Goal, Model

BUILT_IN_PACKAGES = ("local", "networks", "pretrained", "corrections")

C = TypeVar("C", bound=type)


@dataclass(frozen=True)
class Entry:
    """A subclass of `Model` or of `Network`, and the options that this name presets."""

    kind: Any
    presets: dict[str, Any]

    @property
    def option_names(self) -> list[str]:
        return [option.name for option in fields(self.kind.Options)]

    @property
    def learns(self) -> bool:
        """A model with no options is a rule."""
        return bool(self.option_names) and getattr(self.kind, "learns", True)


_ENTRIES: dict[str, Entry] = {}


def register(name: str, **presets: Any) -> Callable[[C], C]:
    def add(kind: C) -> C:
        _ENTRIES[name] = Entry(kind, presets)
        return kind

    return add


@cache
def _import_built_ins() -> None:
    for name in BUILT_IN_PACKAGES:
        package = importlib.import_module(f"nightcast.models.{name}")
        for module in pkgutil.iter_modules(package.__path__):
            importlib.import_module(f"{package.__name__}.{module.name}")


def names() -> list[str]:
    _import_built_ins()
    return sorted(_ENTRIES)


def entry(name: str) -> Entry:
    """The name may come from a saved file, so this never imports a user's module: see `custom.import_models`."""
    if custom.is_custom(name):
        return Entry(custom.imported_class(name), {})
    key = name.lower().replace("_", "-")
    if key not in names():
        raise NightcastError(f"There is no model {name!r}. {suggest(key, names())}")
    return _ENTRIES[key]


def check_option_names(name: str, options: dict[str, Any]) -> None:
    known = entry(name).option_names
    if unknown := [option for option in options if option not in known]:
        hint = suggest(unknown[0], known) if known else "It takes none."
        raise NightcastError(f"The model {name!r} has no option {unknown[0]!r}. {hint}")


def create(name: str, goal: Goal, seed: int = 0, **options: Any) -> Model:
    from nightcast.models.network import Network
    from nightcast.models.training.neural import Neural

    check_option_names(name, options)
    found = entry(name)
    given = found.presets | options
    settled = found.kind.Options(**{key: tuple(v) if isinstance(v, list) else v for key, v in given.items()})
    if issubclass(found.kind, Network):
        return Neural(name, goal, settled, seed, network=found.kind)
    return found.kind(name, goal, settled, seed)


def load(folder: Path) -> Fitted:
    recipe = json.loads((folder / "recipe.json").read_text())
    return create(recipe["name"], Goal(**recipe["goal"]), recipe["seed"], **recipe["options"]).load(folder)
