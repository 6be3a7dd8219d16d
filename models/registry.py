"""Models by name. A file in `networks/` registers its own; a user's class is named as "module:Class"."""

import importlib
import json
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from nightcast.data_contracts.errors import NightcastError, suggest
from nightcast.models import networks
from nightcast.models.base import Fitted, Goal, Model

C = TypeVar("C", bound=type)


@dataclass(frozen=True)
class Entry:
    """A class with `Options` and `recipe`, and the options that this name presets."""

    kind: Any
    presets: dict[str, Any]


_ENTRIES: dict[str, Entry] = {}


def register(name: str, **presets: Any) -> Callable[[C], C]:
    def add(kind: C) -> C:
        _ENTRIES[name] = Entry(kind, presets)
        return kind

    return add


@cache
def _import_built_ins() -> None:
    importlib.import_module("nightcast.models.baselines")
    importlib.import_module("nightcast.models.pretrained")
    for module in pkgutil.iter_modules(networks.__path__):
        importlib.import_module(f"{networks.__name__}.{module.name}")


def names() -> list[str]:
    _import_built_ins()
    return sorted(_ENTRIES)


def entry(name: str) -> Entry:
    if ":" in name:
        module, _, attribute = name.partition(":")
        try:
            return Entry(getattr(importlib.import_module(module), attribute), {})
        except (ImportError, AttributeError) as error:
            raise NightcastError(f"Cannot import the model {name!r}: {error}. Is it on PYTHONPATH?") from None
    key = name.lower().replace("_", "-")
    if key not in names():
        raise NightcastError(f"There is no model {name!r}. {suggest(key, names())}")
    return _ENTRIES[key]


def create(name: str, goal: Goal, seed: int = 0, **options: Any) -> Model:
    found = entry(name)
    known = [option.name for option in fields(found.kind.Options)]
    for option in options.keys() - known:
        hint = suggest(option, known) if known else "It takes none."
        raise NightcastError(f"The model {name!r} has no option {option!r}. {hint}")
    settings = {key: tuple(v) if isinstance(v, list) else v for key, v in (found.presets | options).items()}
    return found.kind.recipe(name, goal, found.kind.Options(**settings), seed)


def load(folder: Path) -> Fitted:
    recipe = json.loads((folder / "recipe.json").read_text())
    return create(recipe["name"], Goal(**recipe["goal"]), recipe["seed"], **recipe["options"]).load(folder)
