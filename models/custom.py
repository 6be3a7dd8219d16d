"""A user's own models, named as "module:Class". Only a caller's word imports one; a saved file's never does."""

import hashlib
import importlib
import site
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from nightcast.data_contracts.errors import NightcastError
from nightcast.models.base import Model


class UnnamedModelError(NightcastError):
    """A saved model has a member whose code the caller has not named."""


def is_custom(name: str) -> bool:
    return ":" in name


def import_models(names: Iterable[str]) -> None:
    """Import the modules of the custom models among these names, which must be the caller's own."""
    for name in filter(is_custom, names):
        module, _, attribute = name.partition(":")
        try:
            kind = getattr(importlib.import_module(module), attribute)
        except (ImportError, AttributeError, ValueError) as error:
            raise NightcastError(f"Cannot import the model {name!r}: {error}. Is it on PYTHONPATH?") from None
        if not _is_model(kind):
            raise NightcastError(f"{name!r} is not a subclass of nightcast.models.network.Network.")
        _code_digest(kind)  # Now, while the files are those that were imported.


def imported_class(name: str) -> type:
    module, _, attribute = name.partition(":")
    kind = vars(sys.modules[module]).get(attribute) if module in sys.modules else None  # getattr could import more.
    if not (isinstance(kind, type) and _is_model(kind)):
        raise UnnamedModelError(
            f"The model has a custom member, {name!r}, and a saved model never chooses what is imported. If you trust "
            "that code, name it under `models`, as in --models MODULE:CLASS."
        )
    return kind


def code_digest(name: str) -> str:
    """Changes with any code that a custom model may run; empty for a built-in one."""
    return _code_digest(imported_class(name)) if is_custom(name) else ""


def _is_model(kind: object) -> bool:
    from nightcast.models.network import Network

    return isinstance(kind, type) and issubclass(kind, Network | Model)


@cache
def _code_digest(kind: type) -> str:
    """Covers the modules of the class and its bases, every loaded module that is no installed library, and the
    modules that lie beside any of those, since a function may import one later."""
    libraries = [sys.prefix, sys.base_prefix, *site.getsitepackages(), site.getusersitepackages()]
    ancestors, folders = {base.__module__ for base in kind.__mro__}, set()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str) or name.partition(".")[0] in ("nightcast", "torch"):
            continue
        if name in ancestors or not any(Path(file).is_relative_to(folder) for folder in libraries):
            folders.add(Path(file).parent)
    total = hashlib.sha256()
    for path in sorted(path for folder in folders for path in folder.glob("*.py") if path.is_file()):
        total.update(hashlib.sha256(path.read_bytes()).digest())
    return total.hexdigest()[:20]
